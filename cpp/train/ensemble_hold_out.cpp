#include "train/ensemble_hold_out.hpp"

#include "base/exact_sum.hpp"
#include "ensemble/ensemble.hpp"
#include "train/ensembles.hpp"
#include "train/folds.hpp"
#include "train/related_rows.hpp"
#include "train/setting_text.hpp"

namespace sapwood::train {
namespace {

constexpr size_t kPeriods = 4;

// A bootstrap leaves a row out of about 3 trees in 8, so a second forest gives it as many.
size_t trees_left_out(size_t trees) { return ceil_div(3 * trees, size_t{8}); }

// Each fold becomes two, which hold out its rows in one half of the time and learn from the other.
// They learn from both halves only if they would otherwise have no rows.
std::vector<Fold> halved_in_time(std::span<const Fold> folds, std::span<const uint32_t> half_of) {
  std::vector<Fold> halves;
  for (const Fold& whole : folds) {
    for (const uint32_t half : {0u, 1u}) {
      Fold fold = whole;
      std::erase_if(fold.held_out, [&](RowId row) { return half_of[row] != half; });
      std::erase_if(fold.training, [&](RowId row) { return half_of[row] == half; });
      if (fold.training.empty()) fold.training = whole.training;
      if (!fold.held_out.empty()) halves.push_back(std::move(fold));
    }
  }
  return halves;
}

// Out-of-bag results need the same rows in every fit of a warm start, so one search serves all.
bool found_independent(const Model* earlier) {
  return earlier && is_word(value_of(earlier->settings, kValidationSetting), "auto") &&
         is_word(value_of(earlier->findings, "validation"), "out of bag") &&
         !earlier->findings.contains("groups");
}

size_t width_of(const TreeData& data, size_t target) {
  return data.classes.empty() ? 1 : data.classes[target].labels.size();
}

double weight_of(const CodedTargets& targets, size_t row) {
  return targets.weights.empty() ? 1 : targets.weights[row];
}

// Each target's weighted mean, or the shares of its classes, by output.
std::vector<double> constant_prediction(const TreeData& data) {
  const CodedTargets& targets = data.targets;
  const size_t rows = targets.rows();
  const double total = exact_sum(rows, [&](size_t row) { return weight_of(targets, row); });
  std::vector<double> means;
  for (size_t target = 0; target < targets.count; ++target) {
    const size_t first = means.size();
    means.resize(first + width_of(data, target));
    for (size_t row = 0; row < rows; ++row) {
      const double y = targets.values[row * targets.count + target];
      const double share = weight_of(targets, row) / total;
      data.classes.empty() ? means[first] += share * y : means[first + size_t(y)] += share;
    }
  }
  return means;
}

}  // namespace

std::vector<Fold> cross_prediction_folds(Context& context, const TrainingSet& set,
                                         const RowMask& rows, size_t count, uint64_t seed) {
  const RowNumbers numbers = cross_fitting_folds(context, set, rows, count, seed);
  require_folds(set, numbers.count > 1);
  std::vector<Fold> folds(numbers.count);
  for (uint32_t index = 0; index < folds.size(); ++index) {
    const bool is_late = 2 * index < folds.size();
    for (RowId row = 0; row < numbers.of_row.size(); ++row) {
      if (const uint32_t own = numbers.of_row[row]; own == index) {
        folds[index].held_out.push_back(row);
      } else if (set.groups || (own > index) == is_late) {
        folds[index].training.push_back(row);
      }
    }
  }
  if (!set.groups || !set.time) return folds;
  TrainingSet by_time = set;
  by_time.groups.reset();
  return halved_in_time(folds, cross_fitting_folds(context, by_time, rows, 2, seed).of_row);
}

EnsembleHoldOut::EnsembleHoldOut(Context& context, const Job& job, const TreeData& data,
                                 const ensemble::Settings& settings, bool has_results)
    : set_(job.training) {
  if (settings.boosts) return;
  model_draws_groups_ = set_.groups.has_value();
  const bool is_given = set_.groups || set_.time;
  const bool is_auto = data.validation_mode == ValidationMode::kAuto;
  if (has_results && is_auto && (is_given || !found_independent(job.earlier.get()))) {
    set_ = with_related_rows(context, std::move(set_), data.rows, settings.seed, findings, nullptr,
                             &data.schema);
  }
  if (set_.groups) {
    RowNumbers groups = group_numbers(context.communicator(), set_, data.rows);
    require_folds(set_, groups.count > 1);
    groups_ = std::move(groups.of_row);
    findings.try_emplace("groups", "given");
    findings["group_count"] = static_cast<int64_t>(groups.count);
  }
  if (!has_results) return;

  const bool has_splitter = data.validation_mode == ValidationMode::kSplitter;
  if (has_splitter) {
    folds_ = data.extras.folds;
    std::erase_if(folds_, [](const Fold& fold) { return fold.training.empty(); });
    if (folds_.empty()) fail("validation gave no fold with rows to learn from.");
  } else if (set_.time) {
    TrainingSet by_time = set_;
    by_time.groups.reset();  // which the bags keep apart
    folds_ = cross_prediction_folds(context, by_time, data.rows, kPeriods, settings.seed);
  } else if (set_.groups && settings.folds > 0) {
    folds_ = cross_prediction_folds(context, set_, data.rows, settings.folds, settings.seed);
  }
  if (set_.weights_are_counts) counts_ = select(set_.weights, data.rows);
  second_draws_groups_ = set_.groups && !has_splitter;
  has_second_forest_ =
      has_splitter || set_.time || (set_.groups && !model_draws_groups_ && folds_.empty());

  const size_t folds = folds_.empty() ? settings.folds : folds_.size();
  if (folds > 0) findings["folds"] = static_cast<int64_t>(folds);
  findings["validation"] = folds > 0 || set_.weights_are_counts
                               ? validation_name(set_, data.validation_mode)
                               : "out of bag";
}

ensemble::Settings EnsembleHoldOut::for_model(ensemble::Settings settings) const {
  if (model_draws_groups_) settings.groups = groups_;
  if (!has_second_forest_) settings.given_folds = folds_;
  settings.counts = counts_;
  return settings;
}

std::optional<ensemble::Settings> EnsembleHoldOut::for_second_forest(
    ensemble::Settings settings) const {
  if (!has_second_forest_) return {};
  settings.rows.replaces = true;
  settings.groups = second_draws_groups_ ? groups_ : std::span<const uint32_t>();
  settings.given_folds = folds_;
  if (folds_.empty()) return settings;
  settings.trees =
      folds_.size() * (second_draws_groups_ ? settings.trees : trees_left_out(settings.trees));
  return settings;
}

size_t EnsembleHoldOut::all_trees(const ensemble::Settings& settings) const {
  const auto second = for_second_forest(settings);
  return settings.trees + (second ? second->trees : 0);
}

void EnsembleHoldOut::with_forest(Context& context, const Job& job, const Problem& problem,
                                  const ensemble::Settings& settings, const Model& model,
                                  Progress& progress, Use use) const {
  const auto second = for_second_forest(settings);
  if (!second) return use(settings, model);
  Model forest = ensemble::empty_model(problem, *second);
  grow_trees(context, job, problem, *second, forest, progress);
  use(*second, forest);
}

double held_out_score(std::span<const double> predictions, const TreeData& data, size_t target) {
  const CodedTargets& targets = data.targets;
  const size_t outputs = predictions.size() / targets.rows();
  size_t first = 0;
  for (size_t before = 0; before < target; ++before) first += width_of(data, before);
  std::vector<double> terms, weights;
  for (size_t row = 0; row < targets.rows(); ++row) {
    const auto own = predictions.subspan(row * outputs + first, width_of(data, target));
    if (std::isnan(own[0])) continue;
    const double y = targets.values[row * targets.count + target], error = own[0] - y;
    const bool is_right = double(std::ranges::max_element(own) - own.begin()) == y;
    weights.push_back(weight_of(targets, row));
    terms.push_back((data.classes.empty() ? -(error * error) : double(is_right)) * weights.back());
  }
  if (terms.empty()) return 0;
  return exact_sum(terms.size(), [&](size_t i) { return terms[i]; }) /
         exact_sum(weights.size(), [&](size_t i) { return weights[i]; });
}

void record_scores(std::span<const double> predictions, const TreeData& data,
                   Parameters& findings) {
  const std::vector<double> constant = constant_prediction(data);
  std::vector<double> constants(predictions.size(), kNaN);
  int64_t rows = 0;
  for (size_t at = 0; at < predictions.size(); at += constant.size()) {
    if (!std::isnan(predictions[at])) std::ranges::copy(constant, &constants[at]), ++rows;
  }
  if (rows == 0) return;
  const bool classifies = !data.classes.empty();
  const auto metric_of = [&](std::span<const double> predicted) {
    double total = 0;
    for (size_t target = 0; target < data.targets.count; ++target) {
      const double score = held_out_score(predicted, data, target);
      total += classifies ? score : std::sqrt(std::abs(score));
    }
    return total / static_cast<double>(data.targets.count);
  };
  findings["held_out_rows"] = rows;
  findings["metric"] = std::string(classifies ? "accuracy" : "root_mean_squared_error");
  findings["score"] = metric_of(predictions);
  findings["constant_score"] = metric_of(constants);
}

}  // namespace sapwood::train
