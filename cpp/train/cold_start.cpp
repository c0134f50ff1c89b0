#include "train/cold_start.hpp"

#include <cmath>

#include "base/radix_sort.hpp"
#include "train/residual_table.hpp"

namespace sapwood::train {
namespace {

std::vector<NodeValue> values_at(const Tree& tree, NodeId id) {
  std::vector<NodeValue> values;
  tree.for_each_value(id, [&](uint32_t k, double value) { values.push_back({k, value}); });
  return values;
}

// Appends a copy of the nodes from `first` on. Breadth-first order is kept, since the nodes before
// them are a root and a leaf, or none.
void copy_nodes(const Tree& from, NodeId first, Tree& to) {
  for (NodeId id = first; id < from.nodes().size(); ++id) {
    const Node node = from.nodes()[id];
    to.add_node(node.facts, values_at(from, id));
    if (node.is_leaf()) continue;
    to.branch(node.children, node.unplaced);
    for (const Rule& rule : from.rules(node)) {
      uses_thresholds(rule.kind) ? to.add_rule(rule.feature, rule.kind, from.thresholds(rule))
                                 : to.add_rule(rule.feature, rule.kind, from.level_words(rule));
    }
  }
}

Tree for_known_ids(const Tree& tree, FeatureId is_seen) {
  constexpr double kBetween[] = {0.5};
  const NodeFacts all = tree.nodes()[0].facts;
  Tree longer(tree.first_output(), tree.width());
  longer.add_node({all.rows, all.weight}, values_at(tree, 0));
  longer.branch(2, 0);
  longer.add_rule(is_seen, RuleKind::kThresholds, kBetween);
  longer.add_node({}, std::span<const NodeValue>());
  copy_nodes(tree, 0, longer);
  return longer;
}

}  // namespace

std::vector<double> read_ids(const TrainingSet& set, const RowMask& rows, const Schema& schema,
                             FeatureId feature) {
  const Feature column = schema.feature(feature);
  if (column.kind == ColumnKind::kFreeText || is_time(column.kind))
    fail("id_feature is '", column.name, "', but an id must be a category or a number.");
  std::vector<double> ids;
  if (!set.bins) {
    set.table->read(rows, schema)
        ->scan_on_host({feature, feature + 1}, [&](const TableView& batch) {
          ids.resize(ids.size() + batch.rows);
          read_values(batch.columns[0], {0, batch.rows}, column.origin,
                      ids.data() + ids.size() - batch.rows);
        });
  } else if (!column.splits_by_subset()) {
    fail(
        "id_feature is '", column.name,
        "', whose numbers a Dataset does not keep. Name it in the Dataset's categorical_features.");
  } else {
    const Binning& binning = *set.bins->binning;
    const ColumnId id = column_of(binning, feature);
    const SharedArray<BinId> all =
        id == kNone ? std::vector<BinId>(set.rows()) : bins_of(*set.bins->table, id);
    for (const BinId bin : select(all, rows))
      ids.push_back(bin == kMissingBin ? kNaN : binning.columns[id].levels[bin - 1]);
  }
  if (column.splits_by_subset())
    std::ranges::replace_if(ids, [](double id) { return id < 0; }, kNaN);
  return ids;
}

SeenValues seen_ids(Communicator& workers, FeatureId feature, std::vector<double> ids) {
  std::erase_if(ids, [](double id) { return std::isnan(id); });
  for (double& id : ids) id = comparable(id) + 0.0;
  keep_distinct(ids);
  const SharedArray<double> all = gather<double>(workers, std::move(ids));
  SeenValues seen{{feature}, {all.begin(), all.end()}};
  keep_distinct(seen.values);
  return seen;
}

SeenValues ids_for_warm_start(const Model& earlier, SeenValues seen, size_t cold_start_rounds) {
  for (const SeenValues& known : earlier.derived.all_of_kind<SeenValues>()) {
    if (known.inputs != seen.inputs) continue;
    if (earlier.trees.size() / earlier.trees_per_round() > cold_start_rounds &&
        !std::ranges::includes(known.values, seen.values)) {
      fail("warm_start cannot add ids to column '", earlier.schema.name(seen.inputs.first),
           "', since the model's later rounds are for the ids that it knows. Fit from the start, "
           "or make the first fit with id_feature=None.");
    }
    seen.values.insert(seen.values.end(), known.values.begin(), known.values.end());
    keep_distinct(seen.values);
  }
  return seen;
}

Model with_cold_start(Model model, SeenValues seen, size_t cold_start_rounds) {
  const auto is_seen = static_cast<FeatureId>(model.features());
  model.derived.add(std::move(seen));
  for (size_t index = 0; index < model.trees.size(); ++index) {
    if (index / model.trees_per_round() >= cold_start_rounds)
      model.trees[index] = for_known_ids(model.trees[index], is_seen);
  }
  return model;
}

Model without_cold_start(Model model) {
  const auto all = model.derived.transforms();
  if (all.empty() || !std::holds_alternative<SeenValues>(all.back())) return model;
  DerivedColumns rest;
  for (const Transform& transform : all.first(all.size() - 1)) rest.add(transform);
  model.derived = std::move(rest);
  model.known_calibration = {};
  for (Tree& tree : model.trees) {
    if (tree.rules().size() == 0 || tree.rules()[0].feature != model.features()) continue;
    if (!tree.is_plain_binary() || !tree.nodes()[1].is_leaf())
      fail("warm_start cannot go on from trees of this kind.");
    Tree shorter(tree.first_output(), tree.width());
    copy_nodes(tree, 2, shorter);
    tree = std::move(shorter);
  }
  return model;
}

}  // namespace sapwood::train
