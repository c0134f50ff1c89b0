#include "support/models.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/bit_set.hpp"
#include "support/rng.hpp"
#include "support/training.hpp"

namespace sapwood::test {
namespace {

constexpr uint32_t kOutputs = 3, kStatisticsWidth = 2;

double grid_value(Rng& rng) {
  if (rng.chance(0.02)) return rng.chance(0.5) ? kInfinity : -kInfinity;
  return static_cast<double>(rng.between(-400, 400)) / 8;
}

void add_thresholds(Tree& tree, FeatureId feature, uint32_t children, bool general, Rng& rng) {
  std::vector<double> cuts;
  while (cuts.size() + 1 < children) {
    const double cut = grid_value(rng);
    if (std::count(cuts.begin(), cuts.end(), cut) == 0) cuts.push_back(cut);
  }
  std::sort(cuts.begin(), cuts.end());
  const bool reversed = general && rng.chance(0.3);
  tree.add_rule(feature, reversed ? RuleKind::kReversedThresholds : RuleKind::kThresholds, cuts);
}

void add_rule(Tree& tree, const Schema& schema, uint32_t children, bool general, Rng& rng) {
  const auto feature = static_cast<FeatureId>(rng.below(schema.features.size()));
  const size_t levels = schema.features[feature].levels.size();
  if (levels == 0) return add_thresholds(tree, feature, children, general, rng);
  const size_t listed = 1 + rng.below(levels);
  if (general && rng.chance(0.5)) {
    std::vector<uint32_t> words;
    for (LevelId level = 0; level < listed; ++level) {
      if (rng.chance(0.8)) words.push_back(level);
    }
    for (size_t branches = words.size() + rng.below(2); branches > 0; --branches) {
      words.push_back(uint32_t(rng.below(children)));
    }
    return tree.add_rule(feature, RuleKind::kListedLevels, words);
  }
  BitSet members;
  for (size_t level = 0; level < listed; ++level) {
    if (rng.chance(0.6)) members.insert(level);
  }
  tree.add_rule(feature, rng.chance(0.5) ? RuleKind::kLeftSubset : RuleKind::kRightSubset,
                members.words());
}

Tree random_tree(const Schema& schema, TreeShape shape, Rng& rng) {
  Tree tree(static_cast<uint32_t>(rng.below(kOutputs - shape.width + 1)), shape.width);
  for (size_t waiting = 1; waiting-- > 0;) {
    const bool splits = shape.splits > 0 && (waiting == 0 || rng.chance(0.7));
    std::vector<double> values(shape.width);
    for (double& value : values) value = rng.chance(0.2) ? 0 : rng.bell();
    tree.add_node({uint32_t(rng.below(100'000)), 0.1 + rng.uniform(), splits ? rng.uniform() : 0},
                  values);
    if (!splits) continue;
    --shape.splits;
    const auto children = static_cast<uint32_t>(shape.general ? 2 + rng.below(3) : 2);
    const uint32_t ways[] = {static_cast<uint32_t>(rng.below(children)), kShareOut, kStopHere};
    tree.branch(children, ways[shape.general ? rng.below(3) : 0]);
    for (size_t rules = shape.general ? 1 + rng.below(3) : 1; rules > 0; --rules) {
      add_rule(tree, schema, children, shape.general, rng);
    }
    waiting += children;
  }
  if (shape.general) {
    tree.node_notes["impurity"] = NarrowReals(std::vector(tree.nodes().size(), 0.25));
    tree.rule_notes[kAdjustedAgreement] = NarrowReals(std::vector(tree.rules().size(), 0.5));
  }
  return tree;
}

// About a fifth of the cells are left out.
TargetStatistics random_statistics(const Schema& schema, FeatureId first, FeatureId second,
                                   Rng& rng) {
  const auto codes = [&](FeatureId id) {
    return id == kNone ? 1 : schema.features[id].levels.size() + 1;
  };
  TargetStatistics own{{first, second}, {0}};
  for (size_t code = 0; code < codes(first); ++code) {
    for (uint32_t other = 0; other < codes(second); ++other) {
      if (rng.chance(0.8)) own.second_codes.push_back(other);
    }
    own.starts.push_back(static_cast<uint32_t>(own.cells()));
  }
  own.values.resize((own.cells() + 1) * kStatisticsWidth);
  for (float& value : own.values) value = static_cast<float>(rng.between(-400, 400)) / 8;
  return own;
}

}  // namespace

Model random_model(const std::vector<TreeShape>& trees, uint64_t seed) {
  Rng rng(seed);
  Model model{.family = "random",
              .settings = {{"a", {}}, {"b", true}, {"c", -3}, {"d", 0.1}, {"e", "text"}},
              .schema = random_table({1, 3, {4, 37}}, seed).schema,
              .classes = {numbered_classes(kOutputs)},
              .link = Link::kSoftmax,
              .base_scores = {0.5, -1, 2},
              .trees = {},
              .history = {{"loss", {2, 1.5}}}};
  model.schema.named = true;
  model.schema.features.edit(1) = {"年龄", ColumnKind::kTimestamp, 8};
  for (const TreeShape shape : trees) model.trees.push_back(random_tree(model.schema, shape, rng));
  return model;
}

Model random_model_with_statistics(const std::vector<TreeShape>& trees, uint64_t seed) {
  Rng rng(seed);
  Model model = random_model({}, seed);
  model.schema = random_table({1, 1, {3, 6, 4, 37}}, seed).schema;
  // A tree may use the two lone columns, and either the next two pairs or the last two.
  const FeatureId columns[][2] = {{2, kNone}, {3, kNone}, {1, 2}, {3, 4}, {1, 4}, {2, 3}};
  Schema usable;
  for (const auto& [first, second] : columns) {
    model.derived.add(random_statistics(model.schema, first, second, rng));
    if (model.derived.transforms().size() == 4) usable = model.derived.appended_to(model.schema);
  }
  for (const TreeShape shape : trees) {
    std::vector<FeatureId> numbers(usable.features.size());
    std::iota(numbers.begin(), numbers.end(), 0);
    for (FeatureId& number : std::span(numbers).last(2 * kStatisticsWidth)) {
      if (model.trees.size() % 2 == 1) number += 2 * kStatisticsWidth;
    }
    model.trees.emplace_back(random_tree(usable, shape, rng)).renumber_features(numbers);
  }
  return model;
}

std::vector<double> plain_features(const Model& model, std::vector<double> row) {
  for (size_t j = 0; j < row.size(); ++j) row[j] -= model.schema.features[j].origin;
  const auto code = [&](FeatureId id) { return id != kNone && row[id] >= 0 ? row[id] + 1 : 0; };
  for (const Transform& transform : model.derived.transforms()) {
    const auto& own = std::get<TargetStatistics>(transform);
    size_t found = own.cells();
    for (uint32_t first = 0; first + 1 < own.starts.size(); ++first) {
      if (first != code(own.inputs.first)) continue;
      for (size_t cell = own.starts[first]; cell < own.starts[first + 1]; ++cell) {
        if (own.second_codes[cell] == code(own.inputs.second)) found = cell;
      }
    }
    for (size_t place = 0; place < own.width(); ++place) {
      row.push_back(own.values[found * own.width() + place]);
    }
  }
  return row;
}

Table random_rows(const Schema& schema, size_t rows, uint64_t seed) {
  Rng rng(seed);
  Table table{schema, {}};
  for (const Feature& feature : schema.features) {
    for (double& value : table.columns.emplace_back(rows)) {
      value = is_categorical(feature.kind) ? double(rng.between(-1, std::ssize(feature.levels)))
                                           : grid_value(rng);
      if (feature.levels.empty() && rng.chance(0.3)) value = std::nextafter(value, 99 * rng.bell());
      if (rng.chance(0.15)) value = kNaN;
    }
  }
  return table;
}

}  // namespace sapwood::test
