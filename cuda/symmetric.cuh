// The level search of symmetric (oblivious) trees on the GPU. It finds the split that
// grow/host_level_search.cpp finds, by the same arithmetic, and waits once for each level.
#pragma once

#include "grow/level_search.hpp"
#include "kernels/levels.hpp"
#include "splits.cuh"

namespace sapwood::cuda {

class DeviceLevelSearch final : public LevelSearch {
 public:
  DeviceLevelSearch(const Binning& binning, Histograms& histograms, RowPartitioner& partitioner);

  // Builds every column, since one alone takes nearly as long.
  void build(std::span<const NodeSearch> searches, ColumnId) override {
    histograms_.build(searches, partitioner_);
  }
  void add_gains(const NodeConstraints& level, std::span<const LevelNode> nodes) override;
  ColumnId choose(const NodeConstraints& level, std::span<const LevelNode> nodes) override;
  void set_splits(std::span<const LevelNode> nodes) override;

  // What is known of one column, by ColumnId.
  struct Column {
    uint32_t first_cut;  // in a node's gains
    uint32_t cuts;       // its padded bins or, for a categorical column, its padded ranks
    Discount discount = {};
    AssessedCut best = {};  // over the nodes so far. Its score is its merit
  };
  struct Level;

 private:
  Level describe(std::span<const LevelNode> nodes) const;

  const Binning& binning_;
  Histograms& histograms_;
  RowPartitioner& partitioner_;
  const uint32_t subset_words_;
  size_t cuts_ = 0;  // of all the columns
  DeviceArray<Column> columns_;
  DeviceArray<uint8_t> ranks_;  // of each bin of a slot, for the categorical columns
  DeviceArray<double> node_gains_, level_gains_;
  DeviceArray<uint8_t> has_missing_;  // by node and column
  DeviceArray<FoundCut> found_;
  DeviceArray<uint32_t> subsets_;

  bool has_gains_ = false;  // of this level
  SplitRules rules_;
  std::vector<std::int8_t> signs_;  // by the tree's columns
  uint32_t depth_ = 0;
  ColumnId chosen_ = kNone;
};

}  // namespace sapwood::cuda
