// Sums a node's cases by their rank in a column, for one target.
#pragma once

#include "classic/cart_targets.hpp"

namespace sapwood::cart {

// The weights of two classes, or a weight and a weighted sum.
using Pair = double __attribute__((vector_size(16)));

inline Pair pair_of(std::span<const double> sums, size_t pair) {
  return Pair{sums[2 * pair], 2 * pair + 1 < sums.size() ? sums[2 * pair + 1] : 0};
}

// One column's sums at a node.
struct Histogram {
  size_t pairs = 1;  // in a rank's cell
  Pair* cells = nullptr;
  uint32_t* rows = nullptr;      // by rank, if they are counted
  std::span<Rank> present = {};  // ascending

  Pair* cell(size_t rank) const { return cells + rank * pairs; }

  // The counter needs this before it counts again.
  void clear() const;
};

// For one thread. The problem must outlive it.
class HistogramBuilder {
 public:
  static constexpr size_t kMaxRanks = 4096, kMaxClasses = 64, kMaxBatch = 6;

  // No column that it counts has more than `ranks`.
  HistogramBuilder(const Problem& problem, size_t ranks, bool counts_rows);

  // Optional, before counting several columns of one node: fetches their ranks in one go.
  void fetch(const NodeTargets& node, std::span<const FeatureId> features);

  // `position` is the feature's among those fetched, or kNone.
  Histogram build(const NodeTargets& node, FeatureId feature, size_t position);

  // A quicker way, for columns that `can_batch`: one pass counts them all, and then each is
  // taken.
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
  std::vector<uint8_t> fetched_;  // by place and case
  bool has_fetched_ = false;

  const NodeTargets* node_ = nullptr;
  size_t pairs_ = 1;
  bool marks_ranks_ = false;  // which spares a small node a look at every cell
  // By rank, and then for any further columns. They are all 0 between counts.
  std::vector<Pair> cells_;
  std::vector<uint32_t> rows_;
  uint64_t marks_[kMaxRanks / 64] = {};
  std::vector<Rank> present_;
};

}  // namespace sapwood::cart
