// The level search on the CPU. One thread takes all the nodes of a column.
#pragma once

#include "grow/histogram_search.hpp"
#include "grow/level_search.hpp"

namespace sapwood {

class HostLevelSearch final : public LevelSearch {
 public:
  HostLevelSearch(Context& context, const Binning& binning, HistogramSearch& histograms);

  void build(std::span<const NodeSearch> searches, ColumnId only) override {
    histograms_.build(searches, only);
  }
  void add_gains(const NodeConstraints& level, std::span<const LevelNode> nodes) override;
  ColumnId choose(const NodeConstraints& level, std::span<const LevelNode> nodes) override;
  void set_splits(std::span<const LevelNode> nodes) override;

 private:
  // One column's gains at each cut: of the nodes that have no missing values, and of the others.
  struct ColumnGains {
    LevelRanking ranking;
    std::vector<double> without_missing, missing_right, missing_left;
  };

  void read(std::span<const LevelNode> nodes, ColumnId only, HistogramVisit visit);
  Histogram cumulated(ColumnId id, Histogram histogram, size_t thread);
  Cut best_cut(ColumnGains& gains, SplitNoise split_noise) const;

  const Binning& binning_;
  HistogramSearch& histograms_;
  const ScanKernels kernels_;
  std::vector<SplitSearch> searches_;  // by thread
  std::vector<ColumnGains> gains_;
  Split chosen_;
};

}  // namespace sapwood
