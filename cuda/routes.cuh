// Splits as tests on the device's bins, for sending rows from a node to its children.
#pragma once

#include "bins.cuh"
#include "kernels/partition.hpp"

namespace sapwood::cuda {

// A Route in 16 bytes, since the rows of a warp are at many different nodes.
struct alignas(16) PackedRoute {
  uint8_t* column = nullptr;
  uint32_t left = kNone;   // kNone if the node is not split
  uint32_t test : 29 = 0;  // the last bin that goes left, or the first word of a subset
  uint32_t wide : 1 = 0;
  uint32_t missing_left : 1 = 0;
  uint32_t categorical : 1 = 0;
};

struct DeviceRoutes {
  const PackedRoute* nodes;
  const uint32_t* subsets;

  __device__ PackedRoute operator[](uint32_t node) const {
    return bits_as<PackedRoute>(__ldg(reinterpret_cast<const uint4*>(nodes) + node));
  }

  __device__ static uint32_t bin_of(const PackedRoute& packed, RowId row) {
    return ColumnBins{packed.column, Bins::stride(packed.wide), packed.wide != 0}[row];
  }

  __device__ uint32_t child(const PackedRoute& packed, uint32_t bin) const {
    const Route route{.missing_left = packed.missing_left != 0,
                      .last_left = static_cast<BinId>(packed.test),
                      .against_missing = packed.categorical ? subsets + packed.test : nullptr};
    return packed.left +
           !(packed.categorical ? route.subset_sends_left(bin) : route.cut_sends_left(bin));
  }

  __device__ uint32_t leaf_below(uint32_t node, RowId row) const {
    for (PackedRoute route = (*this)[node]; route.left != kNone; route = (*this)[node])
      node = child(route, bin_of(route, row));
    return node;
  }
};

// The splits of some nodes, which are numbered as a tree's nodes or as partitions.
class Routes {
 public:
  Routes(const Bins& bins, size_t nodes) : bins_(&bins), nodes_(nodes) {}
  Routes(const Bins& bins, const GrownTree& tree);

  // The right child is `left` + 1.
  void set(uint32_t node, const Split& split, uint32_t left);

  // Valid until the next wait().
  DeviceRoutes staged() const { return {stage(nodes_), stage(subsets_)}; }

 private:
  const Bins* bins_;
  std::vector<PackedRoute> nodes_;
  std::vector<uint32_t> subsets_;
};

}  // namespace sapwood::cuda
