// Takes a row through flat trees, several at a time so that their loads overlap.
//
// Each thread has one row, and reads no other thread's keys, so there are no barriers.
#pragma once

#include "block.cuh"
#include "features.cuh"
#include "model/flat_trees.hpp"

namespace sapwood::cuda {

inline constexpr uint32_t kWalkThreads = 256;
inline constexpr uint32_t kTreesInFlight = 4;

// What a kernel needs to take a table's rows through the trees.
struct Walk {
  FeatureReader features;
  RowId rows;
  const KeySource* sources;
  const double* thresholds;
  const FlatTree* trees;
  const FlatNode* nodes;
  const uint32_t* words;
  uint32_t slots;
  uint32_t shared_slots;  // the keys of these first slots are in shared memory
  uint32_t* other_keys;   // by block, slot and thread

  // There may be fewer threads than rows, so that the memory for each block stays bounded.
  template <class Visit>
  __device__ void for_each_row(const Visit& visit) const {
    const RowId stride = gridDim.x * kWalkThreads;
    for (RowId row = blockIdx.x * kWalkThreads + threadIdx.x; row < rows; row += stride) visit(row);
  }
};

// kCompact is for the usual booster: every split is a threshold, and every key fits 16 bits and has
// a place in shared memory.
template <bool kCompact>
class Walker {
 public:
  using Key = std::conditional_t<kCompact, uint16_t, uint32_t>;

  __device__ explicit Walker(const Walk& walk)
      : walk_(walk),
        keys_(shared<Key>() + place_in_slot()),
        first_other_(size_t{blockIdx.x} * (walk.slots - walk.shared_slots) * kWalkThreads +
                     threadIdx.x) {}

  // The shared memory after the keys.
  __device__ double* spare_memory() const {
    return reinterpret_cast<double*>(shared<Key>() + walk_.shared_slots * kWalkThreads);
  }

  __device__ void read(RowId row) const {
    for (uint32_t slot = 0; slot < walk_.slots; ++slot) {
      const KeySource source = walk_.sources[slot];
      const uint32_t key = key_of_value(source, walk_.features.value_of(source.feature, row));
      if (is_shared(slot)) {
        keys_[slot * kWalkThreads] = static_cast<Key>(key);
      } else {
        other_key(slot) = key;
      }
    }
  }

  // Calls arrive(index, tree, load(node)) for each tree in order, with the last node that the row
  // reaches undivided. A group's loads all start before the first is needed.
  template <class Load, class Arrive>
  __device__ void descend(uint32_t begin, uint32_t end, const Load& load,
                          const Arrive& arrive) const {
    for (uint32_t first = begin; first < end; first += kTreesInFlight) {
      FlatTree trees[kTreesInFlight];
      uint32_t at[kTreesInFlight], depth = 0;
      for_each_in_flight([&](uint32_t i) {
        trees[i] = walk_.trees[smaller(first + i, end - 1)];
        at[i] = trees[i].root;
        depth = larger(depth, trees[i].depth);
      });
      for (uint32_t steps = 1; depth > 0 && steps != 0; --depth) {
        FlatNode nodes[kTreesInFlight];
        steps = 0;
        for_each_in_flight([&](uint32_t i) { nodes[i] = walk_.nodes[at[i]]; });
        for_each_in_flight([&](uint32_t i) { at[i] += advance(nodes[i]), steps |= nodes[i].step; });
      }
      decltype(load(0u)) loaded[kTreesInFlight];
      for_each_in_flight([&](uint32_t i) { loaded[i] = load(at[i]); });
      for_each_in_flight([&](uint32_t i) {
        if (first + i < end) arrive(first + i, trees[i], loaded[i]);
      });
    }
  }

 private:
  // Unrolled, so that the arrays which it indexes stay in registers.
  template <uint32_t kIndex = 0, class Visit>
  __device__ static void for_each_in_flight(const Visit& visit) {
    visit(kIndex);
    if constexpr (kIndex + 1 < kTreesInFlight) for_each_in_flight<kIndex + 1>(visit);
  }

  // Each lane keeps to one bank, whichever slot it reads. So the two 16-bit keys in a word belong
  // to different warps.
  __device__ static uint32_t place_in_slot() {
    if (!kCompact) return threadIdx.x;
    return threadIdx.x / (2 * kWarp) * (2 * kWarp) + 2 * lane() + threadIdx.x / kWarp % 2;
  }

  __device__ uint32_t key_of_value(const KeySource& source, double value) const {
    if (!kCompact && source.thresholds == 0) return level_code(value);
    const double* thresholds = walk_.thresholds + source.first_threshold;
    const uint32_t key = key_of_rank(count_below(thresholds, source.thresholds, value));
    return value == value ? key : 0;
  }

  __device__ bool is_shared(uint32_t slot) const { return kCompact || slot < walk_.shared_slots; }

  __device__ uint32_t& other_key(uint32_t slot) const {
    return walk_.other_keys[first_other_ + size_t{slot - walk_.shared_slots} * kWalkThreads];
  }

  __device__ uint32_t key(uint32_t slot) const {
    if (is_shared(slot)) return keys_[slot * kWalkThreads];
    return other_key(slot);
  }

  // The distance to the row's next node, or 0 if it stops here.
  __device__ uint32_t advance(FlatNode node) const {
    if (kCompact || !node.has_words()) return node.distance() + node.branch(key(node.slot()));
    const uint32_t* words = walk_.words + (node.test - FlatNode::kInWords);
    if (node.distance() == 0) return advance_by_rules(words);  // such a node has no slot
    const LevelId level = key(node.slot()) - 1;
    const bool listed = level / 32 < words[0] && (words[3 + level / 32] >> level % 32 & 1);
    return node.distance() + words[listed ? 1 : 2];
  }

  __device__ uint32_t advance_by_rules(const uint32_t* words) const {
    const uint32_t* rule = words + 3;
    for (uint32_t left = words[2]; left > 0; --left) {
      const uint32_t count = rule[1], *tops = rule + 2, *branches = tops + count;
      const uint32_t branch = branches[count_below(tops, count, key(rule[0]))];
      if (branch != kNone) return words[0] + branch;
      rule = branches + count + 1;
    }
    return words[1] < kStopHere ? words[0] + words[1] : 0;
  }

  const Walk& walk_;
  Key* keys_;
  size_t first_other_;
};

}  // namespace sapwood::cuda
