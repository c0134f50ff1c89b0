#include "train/tree_data.hpp"

#include "train/families.hpp"
#include "train/list_settings.hpp"
#include "train/setting_text.hpp"

namespace sapwood::train {
namespace {

void refuse_boosting_inputs(Context& context, const Job& job) {
  const TrainingSet& set = job.training;
  if (context.communicator().size() > 1)
    fail(job.family, " cannot train across several workers. Only gradient_boosting can.");
  if (job.validation || set.queries || !set.offsets.empty() || set.bins)
    fail("only gradient_boosting takes validation rows, queries, offsets or a Dataset.");
}

Classes in_declared_order(const Target& target) {
  Classes classes = target.classes;
  for (size_t i = 0; i < target.declared_order.size(); ++i)
    classes.labels.at(i) = target.classes.labels.at(target.declared_order[i]);
  return classes;
}

// By default they are the ordered features.
std::vector<FeatureId> ordinal_features(const Value& given, const std::string& name,
                                        const Schema& schema) {
  std::vector<FeatureId> ids;
  for (FeatureId id = 0; id < schema.features.size(); ++id) {
    if (schema.features[id].ordered) ids.push_back(id);
  }
  if (!is_none(given)) ids = to_columns(parse_list(name, given), name, schema.input_count());
  std::erase_if(ids, [&](FeatureId id) { return schema.features[id].levels.empty(); });
  return ids;
}

void take_ordinal(Job& job, const std::string& prefix, const std::set<size_t>& declared,
                  TreeData& data) {
  const std::string name = prefix + "ordinal_features";
  const Value given = take(job.settings, name);
  std::vector<FeatureId>& ordinal = data.extras.ordinal;
  ordinal = ordinal_features(given, name, data.schema);
  if (job.earlier) {
    const Value before = value_of(job.earlier->settings, "ordinal_features");
    if (std::exchange(ordinal, ordinal_features(before, name, data.schema)) != ordinal &&
        !is_none(given)) {
      fail(name, " cannot change under warm_start.");
    }
  }
  for (const FeatureId id : ordinal) {
    if (job.earlier || declared.contains(id) || data.schema.features[id].kind != ColumnKind::kText)
      continue;
    fail(name, " has ", column_title(data.schema, id, job.training),
         ", but plain text has no order. Give the column a type that lists its levels in order.");
  }
  data.recorded["ordinal_features"] = format_integers(ordinal);
}

void require_no_missing(const TreeData& data, const TrainingSet& set) {
  std::vector<double> values;
  for (size_t id = 0; id < data.schema.features.size(); ++id) {
    const Feature& feature = data.schema.features[id];
    if (!is_categorical(feature.kind)) continue;  // which the learner refuses
    scan_checked(*data.source, {id, id + 1}, [&](const TableView& batch, size_t first_row) {
      values.resize(batch.rows);
      read_values(batch.columns[0], {0, batch.rows}, 0, values.data());
      for (size_t i = 0; i < values.size(); ++i) {
        if (values[i] >= 0) continue;
        fail(column_title(data.schema, id, set), " is missing (NaN) in row ",
             selected_rows(data.rows, set.rows())[first_row + i],
             ", and ID3 has no rule for that. Use C4.5, or give the gaps a category of their own.");
      }
    });
  }
}

// In the numbering of the rows that have weight.
std::vector<Fold> renumbered(std::vector<Fold> folds, const RowMask& mask, size_t rows) {
  std::vector<RowId> numbers(folds.empty() ? 0 : rows);
  for (RowId row = 0, next = 0; row < numbers.size(); ++row)
    numbers[row] = selects(mask, row) ? next++ : kNone;
  for (Fold& fold : folds) {
    for (std::vector<RowId>* side : {&fold.training, &fold.held_out}) {
      for (RowId& row : *side) row = numbers.at(row);
      std::erase(*side, kNone);
    }
  }
  return folds;
}

}  // namespace

TreeData::TreeData(Context& context, Job& job, const TreeFamily& family, const std::string& prefix,
                   bool separates_class_weights) {
  refuse_boosting_inputs(context, job);
  if (find_family(job.family).holds_out_rows) validation_mode = take_validation_mode(job, recorded);
  Communicator& workers = context.communicator();
  const Model* earlier = job.earlier.get();
  if (is_word(value_of(job.settings, prefix + "criterion"), "poisson"))
    require_range(context, job.training, 0, kInfinity, "0 or more under the Poisson criterion");
  for (const std::string& warning : many_class_warnings(workers, job.training)) {
    if (!earlier) job.warn(warning);
  }

  // A class counts even if only rows of weight 0 have it.
  for (const Target& target : job.training.targets) {
    if (!job.training.classifies()) break;
    classes.push_back(family.keeps_declared_order ? in_declared_order(target) : target.classes);
    extras.declared_classes = std::max(target.declared_classes, target.classes.labels.size());
  }
  if (earlier) classes = earlier->classes;
  require_targets_of(job.training, classes);

  ClassWeights class_weights = ClassWeighting(job, prefix, recorded).weights(workers, job.training);
  if (separates_class_weights || family.separates_class_weights) {
    extras.class_weights = class_weights.by_output(classes);
    class_weights = class_weights.zeros();
  }
  const bool is_one_tree = job.family == family.name;
  transforms = {context,
                job.training,
                {.settings = take_transform_settings(job.settings, !is_one_tree),
                 .class_weights = class_weights,
                 .monotonic_cst = value_of(job.settings, prefix + "monotonic_cst"),
                 .for_one_tree = is_one_tree,
                 .refusal = family.takes_numbers ? "" : std::string(family.name),
                 .finds_dates = family.takes_numbers,
                 .earlier = earlier,
                 .warn = job.warn}};
  const TrainingSet set = class_weights.apply(job.training);
  rows = weighted_rows(workers, set);
  targets = code_targets(set, rows, classes);
  extras.folds = renumbered(std::move(job.folds), rows, set.rows());

  std::set<size_t> declared;
  schema = transforms.schema();
  if (family.keeps_declared_order && !earlier) {
    SchemaBuilder builder(set.table->columns(), SchemaBuilder::Mode::kDeclared, set.name);
    set.table->summarize(rows, builder);
    InferredSchema inferred = std::move(builder).finish(workers);
    schema = set.table->widen(std::move(inferred.schema)), declared = std::move(inferred.declared);
  }
  if (family.column_setting == "monotonic_cst")
    extras.monotone = take_monotone(job.settings, prefix, schema.input_count(), recorded);
  transforms.extend_signs(extras.monotone);
  if (family.column_setting == "ordinal_features") take_ordinal(job, prefix, declared, *this);
  for (const size_t id : declared) {  // such a learner has its own rules for ordered levels
    if (family.keeps_declared_order) schema.features.edit(id).ordered = false;
  }
  source = set.table->read(rows, schema);
  if (!family.takes_missing_values && !earlier) require_no_missing(*this, set);
}

std::string column_title(const Schema& schema, size_t id, const TrainingSet& set) {
  return text("column ", schema.named ? text("'", schema.name(id), "'") : text(id), " of ",
              set.name);
}

}  // namespace sapwood::train
