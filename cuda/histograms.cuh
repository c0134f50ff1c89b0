// Gradient histograms on the GPU, built for a batch of nodes at a time.
//
// Columns of one-byte bins also have a row-major copy, in feature groups of 32. A block sums a
// chunk of rows for one group in shared memory, laid out bin-major. Each column then has a bank to
// itself, so a warp's atomics never conflict, whatever the data. Columns of two-byte bins are
// summed straight into global memory.
#pragma once

#include "kernels/histogram.hpp"
#include "row_partitioner.cuh"

namespace sapwood::cuda {

// One column's totals, in a slot or in shared memory.
struct Totals {
  int64_t* first;
  uint32_t bins;
  uint32_t bin_stride;
  uint32_t field_stride;  // from the gradients to the Hessians, and on to the rows

  SAPWOOD_INLINE Sums at(uint32_t bin) const {
    const int64_t* g = first + bin * bin_stride;
    return {g[0], g[field_stride], g[2 * field_stride]};
  }
  __device__ void add(uint32_t bin, Sums sums) const {
    int64_t* g = first + bin * bin_stride;
    atomic_add(g, sums.g);
    atomic_add(g + field_stride, sums.h);
    atomic_add(g + 2 * field_stride, sums.rows);
  }
};

struct HistogramColumn {
  ColumnId id;
  bool categorical;
  const uint8_t* bins;
  Totals totals;  // in slot 0

  __device__ Totals in(size_t slot_offset) const {
    return {totals.first + slot_offset, totals.bins, totals.bin_stride, totals.field_stride};
  }
};

class Histograms {
 public:
  // The pool takes a share of the free GPU memory, so construct this last.
  explicit Histograms(const Bins& bins);

  size_t slots() const { return slots_; }
  size_t offset_of(SlotId slot) const { return slot * slot_words_; }

  // Only `columns`, in ascending order, will be summed.
  void start_tree(std::span<const ColumnId> columns, RowCells cells);
  const DeviceArray<HistogramColumn>& columns() const { return used_columns_; }

  // Fills each search's slot from its rows, and its sibling's by histogram subtraction.
  void build(std::span<const NodeSearch> searches, const RowPartitioner& partitioner);

  // See Backend. Each slot is copied to the host.
  void read(std::span<const SlotId> slots, ColumnId only, HistogramVisit visit) const;

  // The ids of columns().
  std::span<const ColumnId> column_ids() const { return used_ids_; }

  struct UsedGroup {
    const uint32_t* rows;  // eight words each
    int64_t* totals;       // in slot 0
    uint32_t columns;      // a bit for each that is used
  };
  struct Slots {
    size_t own;  // as offsets
    size_t sibling;
    bool has_sibling;
  };

 private:
  size_t rows_;
  size_t slot_words_ = 0;
  size_t slots_ = 0;
  std::vector<HistogramColumn> columns_;
  std::vector<size_t> place_of_column_;  // index among the one-byte columns, or kNone
  DeviceArray<uint32_t> groups_;
  DeviceArray<int64_t> pool_;

  RowCells cells_{};
  std::vector<ColumnId> used_ids_;
  DeviceArray<HistogramColumn> used_columns_;
  DeviceArray<HistogramColumn> used_wide_columns_;
  DeviceArray<UsedGroup> used_groups_;
  DeviceArray<Chunks::List> lists_;
  DeviceArray<Slots> targets_;
};

}  // namespace sapwood::cuda
