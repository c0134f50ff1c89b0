// Gradient histograms on the GPU, built for a batch of nodes at a time.
//
// The rows to be summed are divided evenly among as many blocks as run at once. A block sums in
// shared memory, and flushes to a slot's 64-bit totals once for each node that it meets.
#pragma once

#include "gradients.cuh"
#include "row_partitioner.cuh"

namespace sapwood::cuda {

struct HistogramColumn {
  ColumnId id = kNone;
  uint32_t first_word = 0;  // in a slot
  uint32_t bins = 0;        // padded, as a Histogram's are
  bool categorical = false;

  // It holds each bin's own sums, and not prefix sums.
  __device__ Histogram in(int64_t* slot) const { return {slot + first_word, bins}; }
};

__device__ inline void atomic_add(Histogram histogram, uint32_t bin, Sums sums) {
  atomic_add(histogram.g() + bin, sums.g);
  atomic_add(histogram.h() + bin, sums.h);
  atomic_add(histogram.rows() + bin, sums.rows);
}

class Histograms {
 public:
  // The pool takes a share of the free GPU memory, so construct this last.
  Histograms(const Bins& bins, size_t most_slots);

  // In bytes, with as few slots as a tree can be grown in.
  static size_t least_memory(const Binning& binning);

  size_t slots() const { return slots_; }
  size_t slot_words() const { return slot_words_; }
  int64_t* slot(SlotId id) const { return pool_.data() + id * slot_words_; }

  // Only `columns`, in ascending order, will be summed.
  void start_tree(std::span<const ColumnId> columns, const QuantizedGradients& gradients);
  std::span<const ColumnId> column_ids() const { return used_ids_; }
  const DeviceArray<HistogramColumn>& columns() const { return used_columns_; }

  // Fills each search's slot from its rows, and its sibling's by histogram subtraction.
  void build(std::span<const NodeSearch> searches, RowPartitioner& partitioner);

  struct Group {
    const uint8_t* rows;
    HistogramColumn columns[Bins::kGroupColumns];  // one that is not summed has no bins
  };
  struct WideColumn : HistogramColumn {
    ColumnBins rows;
  };

 private:
  const Bins& bins_;
  const size_t multiprocessors_ = multiprocessors();
  size_t slot_words_ = 0;
  size_t slots_ = 0;
  std::vector<HistogramColumn> columns_;
  DeviceArray<int64_t> pool_;

  QuantizedGradients gradients_{};
  std::vector<ColumnId> used_ids_;
  DeviceArray<HistogramColumn> used_columns_;
  DeviceArray<WideColumn> used_wide_columns_;
  DeviceArray<Group> used_groups_;
};

}  // namespace sapwood::cuda
