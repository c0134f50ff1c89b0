// The best split of each of a batch of nodes, from their histograms. It is the split that
// grow/split_search.cpp finds, by the same arithmetic and with the same order on ties.
#pragma once

#include "histograms.cuh"

namespace sapwood::cuda {

class SplitFinder {
 public:
  explicit SplitFinder(const Binning& binning);

  // Waits for the device once, however many nodes there are.
  std::vector<BestSplits> find(std::span<const NodeSearch> searches, const Histograms& histograms);

  struct Candidate {
    AssessedCut cut;
    ColumnId column = kNone;
  };

  struct Node {
    size_t offset;  // of its slot
    Interval bounds;
    SplitNoise split_noise;
  };

 private:
  const Binning& binning_;
  uint32_t subset_words_ = 0;  // enough for any categorical column's bins
  DeviceArray<Node> nodes_;
  DeviceArray<std::int8_t> signs_;  // by node and column, if any node is constrained
  DeviceArray<Candidate> by_column_;
  DeviceArray<Candidate> best_;
  DeviceArray<uint32_t> subsets_;  // for each node, the left bins and then the right
};

}  // namespace sapwood::cuda
