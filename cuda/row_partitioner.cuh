// Tracks which rows are in which node, on the GPU.
//
// A partition is a range of one of two buffers. Applying a split writes its rows to the same range
// of the other buffer. Sums are exact, so the order of a partition's rows need not be preserved.
#pragma once

#include "bins.cuh"
#include "block.cuh"

namespace sapwood::cuda {

// Writes the sampled rows to `out`, and returns their number. `counters` is scratch space.
size_t list_rows(RowSample sample, size_t rows, RowId* out, DeviceArray<uint32_t>& counters);

struct RowList {
  RowId* rows;
  uint32_t count;
};

// Several lists, cut into chunks so that one launch can give a block to each.
struct Chunks {
  struct List : RowList {
    uint32_t first_chunk;
  };
  struct Chunk : RowList {
    uint32_t list;
  };

  const List* lists;
  uint32_t list_count;
  uint32_t chunk_rows;
  uint32_t count;

  Chunks(std::span<const RowList> some, uint32_t rows_each, DeviceArray<List>& storage);

  __device__ Chunk operator[](uint32_t index) const {
    uint32_t low = 0;  // the last list that starts at or before the chunk
    for (uint32_t high = list_count - 1; low < high;) {
      const uint32_t middle = (low + high + 1) / 2;
      lists[middle].first_chunk <= index ? low = middle : high = middle - 1;
    }
    const uint32_t skipped = (index - lists[low].first_chunk) * chunk_rows;
    return {{lists[low].rows + skipped, smaller(chunk_rows, lists[low].count - skipped)}, low};
  }
};

class RowPartitioner {
 public:
  explicit RowPartitioner(const Bins& bins) : bins_(bins), lists_(2 * bins.rows()) {}

  // Puts the sampled rows in partition 0, and returns their number.
  size_t reset(RowSample sample);

  void apply_splits(std::span<const NodeSplit> node_splits);

  RowList operator[](PartitionId partition) const { return partitions_[partition]; }

  // Where the two sides of a split go.
  struct Destination {
    RowId* left;
    RowId* right;
  };

 private:
  const Bins& bins_;
  DeviceArray<RowId> lists_;
  std::vector<RowList> partitions_;

  Routes routes_;
  DeviceArray<Chunks::List> sources_;
  DeviceArray<Destination> destinations_;
  DeviceArray<uint32_t> counters_;
};

}  // namespace sapwood::cuda
