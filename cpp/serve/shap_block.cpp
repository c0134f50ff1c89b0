#include "serve/shap_block.hpp"

#include <algorithm>

#include "serve/blend.hpp"

namespace sapwood {

ShapBlock::ShapBlock(const ShapPlan& plan, size_t capacity)
    : plan_(plan),
      stride_(stride_for(capacity)),
      values_(plan.features.size() * stride_),
      levels_(values_.size()) {}

void ShapBlock::read(const TableView& table, Range rows) {
  size_ = rows.size();
  for (size_t column = 0; column < plan_.features.size(); ++column) {
    const FeatureId id = plan_.features[column];
    const Feature& feature = plan_.model.schema.features[id];
    const size_t first = column * stride_;
    read_values(table.columns[id], rows, feature.origin, &values_[first]);
    if (!is_categorical(feature.kind)) continue;
    for (size_t i = first; i < first + size_; ++i) levels_[i] = level_of(values_[i], kNone);
  }
}

Routes ShapRouter::route(size_t index, const ShapBlock& block) {
  const Tree& tree = plan_.model.trees[index];
  const TreePlan& plan = plan_.trees[index];
  whole_.resize(plan_.most_edges);
  kernels_.route(plan.plain_splits.data(), plan.plain_splits.size(), plan.edges.data(),
                 block.columns(), whole_.data());
  shared_.clear();
  for (const auto [id, first_edge] : plan.other_splits) {
    const Node node = tree.nodes()[id];
    by_branch_.assign(node.children + (node.unplaced == kStopHere), 0);
    RowMask shared = 0;
    for (size_t i = 0; i < block.size(); ++i) {
      const uint32_t branch = branch_taken(tree, node, block.row(i));
      RowMask& rows = branch == kShareOut ? shared : by_branch_[std::min(branch, node.children)];
      rows |= RowMask{1} << i;
    }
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

VoteGap ShapRouter::vote_gap(size_t index, const ShapBlock& block, size_t row) const {
  const std::vector<Edge>& edges = plan_.trees[index].edges;
  VoteGap gap;
  for (uint32_t edge = 1; edge < edges.size();) {
    const bool is_shared = (shared_[edge] >> row & 1) && edges[edge].share > 0;
    if (is_shared) gap.columns.push_back(edges[edge].column);
    edge = is_shared || (whole_[edge] >> row & 1) ? edge + 1 : edges[edge].end;
  }
  if (gap.columns.empty()) return gap;
  std::ranges::sort(gap.columns);
  gap.columns.erase(std::ranges::unique(gap.columns).begin(), gap.columns.end());

  const Tree& tree = plan_.model.trees[index];
  const double scale = plan_.tree_scales[index];
  Ballot ballot(plan_.model);
  gap.by_output.resize(plan_.model.outputs());
  ballot.cast(tree, 0, block.row(row), [&](uint32_t k, double) { gap.by_output[k] += scale; });
  walk(tree, 0, block.row(row), [&](NodeId end, double share) {
    ballot.cast_at(tree, end, [&](uint32_t k, double) { gap.by_output[k] -= scale * share; });
  });
  return gap;
}

}  // namespace sapwood
