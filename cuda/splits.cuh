// The best split of each of a batch of nodes, from their histograms. It is the split that
// grow/split_search.cpp finds, by the same arithmetic and with the same order on ties.
#pragma once

#include "histograms.cuh"

namespace sapwood::cuda {

// In place of a column's monotone sign: the node may not split on it.
inline constexpr std::int8_t kNotAllowed = 2;

// Appends the sign of each of the columns.
void append_signs(const NodeConstraints& constraints, std::span<const ColumnId> columns,
                  std::vector<std::int8_t>& signs);

// The words in a bit set that could hold any categorical column's bins.
uint32_t subset_words_for(const Binning& binning);

// A node's histograms, and what its rules have that other nodes' do not.
struct ScannedNode {
  int64_t* slot;
  Interval bounds;
  SplitNoise split_noise;

  ScannedNode(int64_t* histograms, const NodeConstraints& constraints)
      : slot(histograms),
        bounds{constraints.rules.lower, constraints.rules.upper},
        split_noise(constraints.rules.split_noise) {}

  // As NodeConstraints::rules_for.
  __device__ SplitRules own_rules(SplitRules rules, ColumnId id, int sign) const {
    rules.lower = bounds.lower, rules.upper = bounds.upper;
    rules.split_noise = split_noise.of(id);
    rules.sign = sign;
    return rules;
  }
};

struct FoundCut {
  AssessedCut cut;
  ColumnId column = kNone;

  // The halves of `sides` are a categorical split's left bins and its right ones.
  Split split(const Binning& binning, std::span<const uint32_t> sides) const;
};

class SplitFinder {
 public:
  explicit SplitFinder(const Binning& binning)
      : binning_(binning), subset_words_(subset_words_for(binning)) {}

  // Waits for the device once, however many nodes there are.
  std::vector<BestSplits> find(std::span<const NodeSearch> searches, const Histograms& histograms);

 private:
  const Binning& binning_;
  const uint32_t subset_words_;
  DeviceArray<FoundCut> by_column_;
  DeviceArray<FoundCut> best_;
  DeviceArray<uint32_t> subsets_;
};

}  // namespace sapwood::cuda
