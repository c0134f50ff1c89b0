#include "serve/shap_block.hpp"

#include <algorithm>

#include "base/radix_sort.hpp"
#include "serve/features.hpp"
#include "serve/tree_output.hpp"

namespace sapwood {
namespace {

// A binary search of a level list for one row takes as long as scanning this many of its words.
constexpr size_t kWordsPerSearch = 32;

}  // namespace

ShapBlock::ShapBlock(const ShapPlan& plan, size_t capacity)
    : plan_(plan),
      stride_(stride_for(capacity)),
      values_(plan.inputs.size() * stride_),
      levels_(plan.features.size() * stride_) {}

void ShapBlock::read(const TableView& table, Range rows) {
  size_ = rows.size();
  const Model& model = plan_.model;
  FeatureRun run(model, table, rows);
  for (size_t input = 0; input < plan_.inputs.size(); ++input) {
    const FeatureId id = plan_.inputs[input];
    const size_t first = input * stride_;
    run.read(id, &values_[first]);
    if (model.is_derived(id) || !is_categorical(model.schema.features[id].kind)) continue;
    for (size_t i = first; i < first + size_; ++i) levels_[i] = level_of(values_[i], kNone);
  }
}

RowMask ShapRouter::place_rows(const Tree& tree, const Rule& rule, ShapColumns block,
                               RowMask rows) {
  const size_t first = plan_.input_of_feature[rule.feature] * block.stride;
  RowMask left_over = rows;
  const auto send = [&](uint32_t branch, RowMask some) {
    by_branch_[branch] |= some;
    left_over &= ~some;
  };
  if (rule.kind != RuleKind::kListedLevels ||
      rule.count > kWordsPerSearch * static_cast<size_t>(std::popcount(rows))) {
    for (; rows != 0; rows &= rows - 1) {
      const uint32_t branch = branch_for(tree, rule, block.values[first + std::countr_zero(rows)]);
      if (branch != kNone) send(branch, rows & -rows);
    }
    return left_over;
  }
  // One pass along the list serves all the rows.
  const ListedLevels listed{tree.level_words(rule)};
  const size_t end = listed.levels().empty() ? 0 : listed.levels().back() + 1;
  const auto slot = [&](size_t i) { return std::min<size_t>(block.levels[first + i], end); };
  by_level_.resize(std::max(by_level_.size(), end + 1));
  RowMask present = 0;
  for (size_t i = 0; i < block.rows; ++i) {
    by_level_[slot(i)] |= RowMask{1} << i;
    present |= RowMask{block.levels[first + i] != kNone} << i;
  }
  for (size_t i = 0; i < listed.levels().size(); ++i) {
    send(listed.branches()[i], by_level_[listed.levels()[i]] & rows);
  }
  if (rule.count % 2 == 1) send(listed.words.back(), left_over & present);
  for (size_t i = 0; i < block.rows; ++i) by_level_[slot(i)] = 0;
  return left_over;
}

Routes ShapRouter::route(size_t index, const ShapBlock& block) {
  const Tree& tree = plan_.model.trees[index];
  const TreePlan& plan = plan_.trees[index];
  whole_.resize(plan_.most_edges);
  kernel_.route(plan.plain_splits.data(), plan.plain_splits.size(), plan.edges.data(),
                block.columns(), whole_.data());
  shared_.clear();
  for (const auto [id, first_edge] : plan.other_splits) {
    const Node node = tree.nodes()[id];
    by_branch_.assign(node.children + (node.unplaced == kStopHere), 0);
    RowMask unplaced = ~RowMask{0} >> (kShapRows - block.size());
    for (const Rule& rule : tree.rules(node)) {
      if (unplaced != 0) unplaced = place_rows(tree, rule, block.columns(), unplaced);
    }
    const RowMask shared = node.unplaced == kShareOut ? unplaced : 0;
    if (shared == 0 && unplaced != 0)
      by_branch_[std::min(node.unplaced, node.children)] |= unplaced;
    if (shared != 0) shared_.resize(plan.edges.size());
    uint32_t edge = first_edge;
    for (const RowMask rows : by_branch_) {
      whole_[edge] = rows;
      if (shared != 0) shared_[edge] = shared;
      edge = plan.edges[edge].end;
    }
  }
  return {whole_.data(), shared_.empty() ? nullptr : shared_.data()};
}

HybridRoutes ShapRouter::route_hybrid(size_t index, const ShapBlock& block, const ShapBlock& others,
                                      size_t other) {
  const TreePlan& plan = plan_.trees[index];
  const size_t stride = stride_for(block.size());
  hybrid_values_.resize(plan.joint_features.size() * stride);
  for (const bool keeps_second : {false, true}) {
    double* out = hybrid_values_.data();
    for (const FeatureId feature : plan.joint_features) {
      const InputColumns inputs = plan_.model.input_columns(feature);
      const double taken = others.row(other)(keeps_second ? inputs.first : inputs.second);
      plan_.model.derived_column(feature).with_function([&](auto value_of) {
        for (size_t i = 0; i < block.size(); ++i) {
          out[i] = keeps_second ? value_of(taken, block.row(i)(inputs.second))
                                : value_of(block.row(i)(inputs.first), taken);
        }
      });
      out += stride;
    }
    hybrid_[keeps_second].resize(plan_.most_edges);
    kernel_.route(plan.joint_splits.data(), plan.joint_splits.size(), plan.edges.data(),
                  {hybrid_values_.data(), nullptr, block.size(), stride},
                  hybrid_[keeps_second].data());
  }
  return {hybrid_[0].data(), hybrid_[1].data()};
}

VoteCorrection ShapRouter::vote_correction(size_t index, const ShapBlock& block, size_t row) const {
  const std::vector<Edge>& edges = plan_.trees[index].edges;
  VoteCorrection correction;
  for (uint32_t edge = 1; edge < edges.size();) {
    const bool is_shared = (shared_[edge] >> row & 1) && edges[edge].share > 0;
    if (is_shared) correction.columns.push_back(edges[edge].column);
    edge = is_shared || (whole_[edge] >> row & 1) ? edge + 1 : edges[edge].end;
  }
  if (correction.columns.empty()) return correction;
  keep_distinct(correction.columns);

  const Tree& tree = plan_.model.trees[index];
  const double scale = plan_.tree_scales[index];
  TreeOutput tree_output(plan_.model);
  correction.by_output.resize(plan_.model.outputs());
  tree_output.add(tree, 0, block.row(row),
                  [&](uint32_t k, double) { correction.by_output[k] += scale; });
  walk(tree, 0, block.row(row), [&](NodeId end, double share) {
    tree_output.add_at(tree, end,
                       [&](uint32_t k, double) { correction.by_output[k] -= scale * share; });
  });
  return correction;
}

}  // namespace sapwood
