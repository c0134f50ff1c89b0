#include "routes.cuh"

namespace sapwood::cuda {

Routes::Routes(const Bins& bins, const GrownTree& tree) : Routes(bins, tree.size()) {
  for (NodeId id = 0; id < tree.size(); ++id) {
    if (!tree[id].is_leaf()) set(id, tree[id].split, tree[id].left);
  }
}

void Routes::set(uint32_t node, const Split& split, uint32_t left) {
  constexpr size_t kLargestTest = (1 << 29) - 1;
  const ColumnBins column = bins_->column(split.column);
  const bool categorical = bins_->binning().columns[split.column].categorical;
  const size_t test = categorical ? subsets_.size() : split.last_left;
  if (test > kLargestTest) fail("a tree has too many categorical splits for device='cuda'.");
  nodes_[node] = {
      column.first,       left,       static_cast<uint32_t>(test & kLargestTest), column.wide,
      split.missing_left, categorical};
  const auto words = split.against_missing().words();
  subsets_.insert(subsets_.end(), words.begin(), words.end());
}

}  // namespace sapwood::cuda
