// Builds CART's histograms for one target: the sums over a node's cases at each rank of a column.
#pragma once

#include "classic/cart_targets.hpp"

namespace sapwood::cart {

// A two-lane vector: the weights of two classes, or for regression a weight and a weighted sum.
using Pair = double __attribute__((vector_size(16)));

inline Pair pair_of(std::span<const double> sums, size_t pair) {
  return Pair{sums[2 * pair], 2 * pair + 1 < sums.size() ? sums[2 * pair + 1] : 0};
}

// One column's histogram at a node, with a cell for each rank. It points into its builder.
struct Histogram {
  size_t pairs = 1;  // how many Pairs make up a cell
  Pair* cells = nullptr;
  uint32_t* rows = nullptr;      // the number of cases at each rank, or null if not counted
  std::span<Rank> present = {};  // the ranks that occur, ascending

  Pair* cell(size_t rank) const { return cells + rank * pairs; }

  // Zeroes the cells. Call it before the builder builds another histogram.
  void clear() const;
};

// Each thread needs its own. The problem must outlive it.
class HistogramBuilder {
 public:
  static constexpr size_t kMaxRanks = 4096, kMaxClasses = 64, kMaxBatch = 6;

  // `ranks` is the largest number of ranks in any column that it will be given.
  HistogramBuilder(const Problem& problem, size_t ranks, bool counts_rows);

  // Optional, before `build` is called on several columns of one node: gathers their ranks in one
  // pass over the row-major table.
  void fetch(const NodeTargets& node, std::span<const FeatureId> features);

  // `position` is the feature's index among those fetched, or kNone.
  Histogram build(const NodeTargets& node, FeatureId feature, size_t position);

  // A faster path for columns that `can_batch` accepts: `build_batch` builds up to kMaxBatch
  // histograms in one pass over the cases, and `batch_result` returns each one.
  bool can_batch(const RankedColumn& column) const {
    return column.codes.index() == 0 && column.majority_rank == kNone &&
           problem_.outputs() <= kMaxBatchClasses;
  }
  void build_batch(const NodeTargets& node, std::span<const FeatureId> features);
  Histogram batch_result(FeatureId feature, size_t position);

 private:
  static constexpr size_t kByteRanks = 256, kMaxBatchClasses = 16;

  void begin(const NodeTargets& node, size_t ranks);
  template <class Ranks>
  size_t accumulate(const Ranks& rank_of, Rank skipped);
  template <size_t Columns, class Amount>
  void build_batch(std::span<const FeatureId> features, const Amount& amount_of);
  Histogram list(size_t first, size_t ranks);
  void fill_by_subtraction(const Histogram& histogram, Rank rank, size_t rows) const;

  const Problem& problem_;
  std::vector<uint8_t> fetched_;  // ranks, indexed by [fetched column][case]
  bool has_fetched_ = false;

  const NodeTargets* node_ = nullptr;
  size_t pairs_ = 1;
  // Whether `marks_` records the ranks that occur, so that a small node need not scan every cell.
  bool marks_ranks_ = false;
  // Indexed by rank. In a batch, column k starts at k * kByteRanks. All are 0 between builds.
  std::vector<Pair> cells_;
  std::vector<uint32_t> rows_;
  uint64_t marks_[kMaxRanks / 64] = {};
  std::vector<Rank> present_;
};

}  // namespace sapwood::cart
