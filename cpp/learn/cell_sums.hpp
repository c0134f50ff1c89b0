// The arithmetic of target statistics, which the CPU and the GPU share.
//
// Rows are summed by *slot*, which is one fold of one cell. A cell's values, and the out-of-fold
// values of its rows, follow from the sums of its slots.
#pragma once

#include "base/maths.hpp"
#include "base/random.hpp"
#include "data/binning.hpp"
#include "learn/targets.hpp"
#include "model/target_statistics.hpp"

namespace sapwood {

inline constexpr size_t kStatisticFolds = 5;

// Rows in a cell this many times as large as a row, or as the largest group of related rows, get
// the cell's overall values. A row or a group leaks little there, and values that vary by fold
// would only stop trees from telling the cell from others.
inline constexpr float kLargeCell = 100;

// Keys order as their cells do: the first column's level code is in the high 32 bits.
SAPWOOD_INLINE uint64_t cell_key(double first, double second) {
  return uint64_t{level_code(first)} << 32 | level_code(second);
}

SAPWOOD_INLINE uint32_t cell_with_key(const TargetStatistics::Evaluator& cells, uint64_t key) {
  return cells.cell_of(static_cast<uint32_t>(key >> 32), static_cast<uint32_t>(key));
}

// What a row adds to its slot: 1, or its weight, or its weighted distance from a target's mean.
struct RowTerm {
  const float* weights = nullptr;
  const double* targets = nullptr;
  double label = -1;  // if it is not negative, the target is whether a row has this class
  double mean = 0;

  SAPWOOD_INLINE double operator()(size_t row) const {
    const double weight = weights ? weights[row] : 1.0;
    if (!targets) return weight;
    return weight * ((label < 0 ? targets[row] : targets[row] == label) - mean);
  }
};

SAPWOOD_INLINE double cell_total(const double* by_slot, size_t cell, size_t without = kNone) {
  double sum = 0;
  for (size_t slot = cell * kStatisticFolds; slot < (cell + 1) * kStatisticFolds; ++slot)
    sum += slot == without ? 0 : by_slot[slot];
  return sum;
}

// In each function, `count` is the number of rows in the cell.
struct StatisticFolds {
  RandomKey key;
  RowId first_row;         // of this worker
  const uint8_t* related;  // each row's fold, or null if the folds come from hashed row numbers
  float large_cell;
  double count_scale;  // from the rows in the other folds, to those that a new group will meet

  SAPWOOD_INLINE size_t slot(size_t cell, size_t row) const {
    return cell * kStatisticFolds +
           (related ? related[row] : key.draw_below(RowId(first_row + row), kStatisticFolds));
  }

  // The slot that a row's means leave out.
  SAPWOOD_INLINE size_t left_out(size_t cell, size_t row, float count) const {
    return count >= large_cell ? size_t{kNone} : slot(cell, row);
  }

  // The count that a row is given. `counts` is by slot.
  SAPWOOD_INLINE float count_of(const double* counts, size_t cell, size_t row, float count) const {
    if (count >= large_cell) return count;
    if (!related) return count - 1;
    return static_cast<float>(cell_total(counts, cell, slot(cell, row)) * count_scale);
  }
};

// One target's smoothed means. The cell numbered `cells` is the unseen one.
struct CellMeans {
  const double* weights;  // by slot
  const double* sums;
  size_t cells;
  double prior;  // the weight of `overall` in each mean
  double overall;

  SAPWOOD_INLINE float of(size_t cell, size_t without = kNone) const {
    constexpr double kLargestValue = 1e38;
    const double lift = cell == cells ? 0
                                      : cell_total(sums, cell, without) /
                                            (cell_total(weights, cell, without) + prior);
    return static_cast<float>(clamped(overall + lift, -kLargestValue, kLargestValue));
  }
};

// The targets whose means are taken: one for each class if there are more than two.
struct StatisticTargets {
  const Targets& rows;
  bool by_class;
  RandomKey key;                           // of the folds
  std::vector<double> means = {};          // by target
  std::vector<double> largest_terms = {};  // the greatest magnitude of each target's RowTerm

  size_t width() const { return 1 + means.size(); }

  // `related` is rows.related_folds().of_row, on the host or the device.
  StatisticFolds folds(const uint8_t* related) const {
    const RelatedFolds& own = rows.related_folds();
    return {key, rows.first_row(), own.count > 0 ? related : nullptr,
            kLargeCell * static_cast<float>(own.largest_group),
            own.count > 1 ? double(own.count) / double(own.count - 1) : 1};
  }

  // `values` and `weights` are those of `rows`, on the host or the device. Weights may be null.
  RowTerm term(size_t k, const double* values, const float* weights) const {
    return {weights, values + k * rows.stride(), by_class ? double(k) : -1, means[k]};
  }

  CellMeans cell_means(size_t k, size_t cells, const double* weights, const double* sums) const {
    return {weights, sums, cells, rows.total_weight() / double(rows.total_rows()), means[k]};
  }
};

}  // namespace sapwood
