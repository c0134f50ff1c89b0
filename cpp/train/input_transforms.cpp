#include "train/input_transforms.hpp"

#include <numeric>

#include "train/date_transforms.hpp"
#include "train/detected_kinds.hpp"
#include "train/list_settings.hpp"
#include "train/setting_text.hpp"
#include "train/text_fit.hpp"
#include "train/widened_table.hpp"

namespace sapwood::train {
namespace {

using Request = InputTransforms::Request;

// A Dataset has no seed, and must give the model that its table would.
constexpr uint64_t kTextSeed = 0;

// With the origins of the schema, or with origins of 0 if it is null.
DerivedColumns with_origins(std::span<const Transform> transforms, const Schema* schema) {
  const auto set_origins = [&](auto& kind) {
    if constexpr (requires { kind.origins; }) {
      kind.origins.clear();
      for (const FeatureId id : kind.inputs.list())
        kind.origins.push_back(schema ? schema->features[id].origin : 0);
    }
  };
  DerivedColumns derived;
  for (Transform transform : transforms) {
    std::visit(set_origins, transform);
    derived.add(std::move(transform));
  }
  return derived;
}

// The monotone sign that a transform's outputs need, so that its inputs keep theirs. There is none
// if no sign would do.
std::optional<int> sign_for(const Transform& transform, std::span<const int> signs) {
  const InputColumns inputs = inputs_of(transform);
  const int first = signs.empty() ? 0 : signs[inputs.first];
  const int second = signs.empty() || !inputs.is_pair() ? 0 : signs[inputs.second];
  if (first == 0 && second == 0) return 0;
  if (!std::holds_alternative<DateDifference>(transform) || first == second) return {};
  return second != 0 ? second : -first;
}

// Those that the learner can use.
std::vector<Transform> usable(std::span<const Transform> transforms, const Schema& schema,
                              const Request& request) {
  Parameters given{{"monotonic_cst", request.monotonic_cst}}, unused;
  const std::vector<int> signs = take_monotone(given, "", schema.input_count(), unused);
  for (size_t id = 0; id < signs.size(); ++id) {
    if (signs[id] != 0 && schema.features[id].kind == ColumnKind::kFreeText)
      fail("monotonic_cst constrains column '", schema.name(id), "', whose text has no order.");
  }
  std::vector<Transform> kept;
  for (const Transform& each : transforms) {
    const auto overlaps = [&](const Transform& other) {
      const InputColumns a = inputs_of(each), b = inputs_of(other);
      return a.is_pair() && b.is_pair() && (a.overlaps(b) || b.overlaps(a));
    };
    if (sign_for(each, signs) && !(request.for_one_tree && std::ranges::any_of(kept, overlaps)))
      kept.push_back(each);
  }
  return kept;
}

Parameters settings_for(const Request& request) {
  Parameters settings = request.settings;
  if (request.refusal.empty()) return settings;
  for (auto& [name, value] : settings) {
    if (value != Value(false) && !is_word(value, "auto"))
      fail(name, " lists columns, but ", request.refusal, " cannot use derived columns.");
    value = false;
  }
  return settings;
}

// The columns that one of the two settings asks for, which it then lists. It stays "auto" if the
// table has none.
std::vector<FeatureId> chosen_columns(Parameters& settings, const char* name, const Schema& schema,
                                      bool (&suits)(ColumnKind), const char* if_unsuited) {
  std::vector<FeatureId> ids;
  for (const size_t id : listed_columns(settings, name, schema.features.size())) {
    if (!suits(schema.features[id].kind))
      fail(name, " has column '", schema.name(id), "', which ", if_unsuited);
    ids.push_back(static_cast<FeatureId>(id));
  }
  const size_t searched = is_word(settings[name], "auto") ? schema.features.size() : 0;
  for (FeatureId id = 0; id < searched; ++id) {
    if (suits(schema.features[id].kind)) ids.push_back(id);
  }
  if (!ids.empty()) settings[name] = listing(ids);
  return ids;
}

bool is_free_text_kind(ColumnKind kind) { return kind == ColumnKind::kFreeText; }

// The set without the classes whose weight is 0.
TrainingSet counted(const TrainingSet& set, const Request& request) {
  return request.class_weights.zeros().apply(set);
}

std::optional<TextFit> fit_column(Context& context, const TrainingSet& set, const RowMask& rows,
                                  const Schema& schema, FeatureId column) {
  return fit_text(context, set, rows, *set.table->read(rows, schema), column, kTextSeed);
}

OutOfFold out_of_fold(TextFit fit, const RowMask& rows) {
  std::vector<uint8_t> folds(rows.size(), UINT8_MAX);
  for (size_t row = 0, place = 0; row < rows.size(); ++row) {
    if (rows[row]) folds[row] = fit.folds[place++];
  }
  return {{std::move_iterator(fit.by_fold.begin()), std::move_iterator(fit.by_fold.end())},
          rows.empty() ? std::move(fit.folds) : std::move(folds)};
}

// Moves the features that follow the derived ones, such as a deep forest's class vectors, before
// them. Any that the schema lacks, as it does target statistics, keep their numbers.
void put_derived_last(Model& model) {
  const Schema& schema = model.schema;
  const size_t first = schema.derived.first, end = schema.features.size();
  const size_t later = end - first - schema.derived.size();
  if (later == 0) return;
  std::vector<FeatureId> numbers(model.features());
  std::iota(numbers.begin(), numbers.end(), 0);
  std::rotate(numbers.data() + first, numbers.data() + first + later, numbers.data() + end);
  for (Tree& tree : model.trees) tree.renumber_features(numbers);
}

}  // namespace

InputTransforms::InputTransforms(Context& context, TrainingSet& set, const Request& request) {
  if (request.earlier) {
    keep_earlier(context, set, request);
  } else if (set.bins) {
    keep_binned(set, request);
  } else {
    fit(context, set, request);
  }
}

InputTransforms::InputTransforms(const Model& model) {
  const auto all = model.derived.transforms();
  derived_ =
      with_origins({all.begin(), std::ranges::find_if_not(all, is_input_transform)}, nullptr);
  schema_ = derived_.widen(model.schema);
}

void InputTransforms::fit(Context& context, TrainingSet& set, const Request& request) {
  recorded_ = settings_for(request);
  Detection detection = detection_for(recorded_, set.table->columns().features.size());
  const bool is_asked = !request.for_one_tree || recorded_[kCalendarSetting] != Value(false);
  detection.dates.any = request.finds_dates && is_asked;
  TrainingSet own = counted(set, request);
  schema_ = detect_kinds(context.communicator(), own, detection);
  set.table = own.table;
  const auto dates = chosen_columns(recorded_, kCalendarSetting, schema_, is_timestamp,
                                    "does not hold dates. Convert it to dates, or leave it out.");
  const auto texts = chosen_columns(
      recorded_, kTextSetting, schema_, is_free_text_kind,
      "does not hold plain text. Convert it to text, and leave it out of categorical_features.");
  if (dates.empty() && texts.empty()) return;

  const RowMask rows = weighted_rows(context.communicator(), own);
  const std::vector<Transform> of_dates = fit_dates(context, *own.table, rows, schema_, dates);
  derived_ = with_origins(usable(of_dates, schema_, request), nullptr);
  std::map<size_t, OutOfFold> by_transform;
  for (const FeatureId id : texts) {
    std::optional<TextFit> found = fit_column(context, own, rows, schema_, id);
    if (!found) continue;
    derived_.add(std::move(found->features));
    by_transform[derived_.transforms().size() - 1] = out_of_fold(std::move(*found), rows);
  }
  schema_ = derived_.widen(std::move(schema_));
  set.table = widened_table(context, set.table, derived_, std::move(by_transform));
}

// A text's scores are out of fold again if these rows give the transform that the model has.
void InputTransforms::keep_earlier(Context& context, TrainingSet& set, const Request& request) {
  const Model& earlier = *request.earlier;
  *this = InputTransforms(earlier);
  recorded_ = settled_transform_settings(request.settings, earlier.settings,
                                         earlier.schema.features.size(), "the earlier model");
  if (set.bins) {
    const Schema& binned = set.bins->binning->schema;
    const bool has_columns = binned.input_count() == schema_.input_count();
    if (has_columns) set.bins = with_transforms(set.bins, for_schema(binned));
    if (set.bins) return;
    fail(
        "warm_start cannot go on with this Dataset: its derived columns are not the model's. Pass "
        "the table itself, or give the Dataset the first one as its reference.");
  }
  std::map<size_t, OutOfFold> by_transform;
  for (size_t index = 0; index < derived_.transforms().size(); ++index) {
    const auto* known = std::get_if<TextFeatures>(&derived_.transforms()[index]);
    if (!known) continue;
    const TrainingSet own = counted(set, request);
    const RowMask rows = weighted_rows(context.communicator(), own);
    const Schema schema = infer_schema(context.communicator(), own, rows, &earlier.schema);
    std::optional<TextFit> found = fit_column(context, own, rows, schema, known->inputs.first);
    if (found && found->features == *known) {
      by_transform[index] = out_of_fold(std::move(*found), rows);
    } else {
      request.warn(text("warm_start has other rows than those that the model's scores of column '",
                        schema.name(known->inputs.first),
                        "' came from. Any old rows among them will see their own targets, and "
                        "overfit."));
    }
  }
  set.table = widened_table(context, set.table, derived_, std::move(by_transform));
}

void InputTransforms::keep_binned(TrainingSet& set, const Request& request) {
  const Schema& binned = set.bins->binning->schema;
  recorded_ = settled_transform_settings(request.settings, set.bins->transform_settings,
                                         binned.input_count(), "the Dataset");
  derived_ = with_origins(usable(set.bins->derived.transforms(), binned, request), nullptr);
  set.bins = with_transforms(set.bins, for_schema(binned));
  schema_ = set.bins->binning->schema;
}

// The booster refuses a Dataset that is not binned as the training rows are.
void InputTransforms::widen(Context& context, TrainingSet& other) const {
  if (!other.bins) {
    other.table = widened_table(context, other.table, derived_);
  } else if (const Schema& binned = other.bins->binning->schema;
             binned.input_count() == schema_.input_count()) {
    if (auto fewer = with_transforms(other.bins, for_schema(binned))) other.bins = std::move(fewer);
  }
}

Model InputTransforms::widen(Model model) const {
  const DerivedColumns all = std::exchange(model.derived, {});
  const size_t own = derived_.transforms().size();
  if (all.transforms().size() < own) fail("the model to go on from lacks these derived columns.");
  for (const Transform& later : all.transforms().subspan(own)) model.derived.add(later);
  model.schema = derived_.widen(std::move(model.schema));
  return model;
}

Model InputTransforms::narrow(Model model) const {
  if (model.schema.derived.empty()) return model;
  put_derived_last(model);
  model.schema = without_derived(std::move(model.schema));
  const DerivedColumns later = std::exchange(model.derived, for_schema(model.schema));
  for (const Transform& transform : later.transforms()) model.derived.add(transform);
  return model;
}

Calibration InputTransforms::narrow(Calibration calibration) const {
  if (calibration.scale) calibration.scale = freeze(narrow(*calibration.scale));
  return calibration;
}

void InputTransforms::extend_signs(std::vector<int>& signs) const {
  if (signs.empty()) return;
  for (const Transform& transform : derived_.transforms()) {
    const std::optional<int> sign = sign_for(transform, signs);
    if (!sign)
      fail("warm_start cannot add or change monotonic_cst: the earlier trees would not obey it.");
    signs.insert(signs.end(), width_of(transform), *sign);
  }
}

DerivedColumns InputTransforms::for_schema(const Schema& schema) const {
  return with_origins(derived_.transforms(), &schema);
}

}  // namespace sapwood::train
