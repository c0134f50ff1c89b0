// Integer totals over all rows: histograms with any number of entries, and fixed-point sums.
#pragma once

#include "base/fixed_sum.hpp"
#include "block.cuh"

namespace sapwood::cuda {

// A pass with enough blocks to fill a GPU, and so few that their final atomics cost little.
inline RowPass summing_pass(size_t rows, size_t layers = 1) {
  constexpr size_t kBlocks = 1024, kLeastRun = 2 * RowPass::kThreads;
  const size_t run = ceil_div(rows, ceil_div(kBlocks, layers));
  return {rows, layers, static_cast<uint32_t>(round_up(larger<size_t>(run, 1), kLeastRun))};
}

// Adds to totals in global memory through a cache in shared memory, so that the totals which most
// rows add to cost one global atomic a block. A slot belongs to the first total that asks for it.
class CachedTotals {
  static constexpr uint32_t kSlots = 2048;

 public:
  static constexpr size_t kSharedBytes =
      SharedTotals::bytes_for(kSlots) + kSlots * sizeof(uint32_t);

  // Every thread of the block must call this, and flush.
  __device__ explicit CachedTotals(int64_t* totals)
      : totals_(totals), owners_(cleared_owners()), cached_(kSlots) {}

  __device__ void add(uint32_t index, int64_t term) const {
    // The odd step keeps totals that are a power of two apart out of each other's slots.
    const uint32_t slot = (index + index / kSlots * 277) % kSlots;
    const uint32_t owner = atomicCAS(owners_ + slot, kNone, index);
    if (owner == kNone || owner == index) return cached_.add(slot, term);
    atomic_add(totals_ + index, term);
  }

  __device__ void flush() const {
    __syncthreads();
    for (uint32_t slot = threadIdx.x; slot < kSlots; slot += blockDim.x) {
      if (owners_[slot] != kNone) atomic_add(totals_ + owners_[slot], cached_[slot]);
    }
  }

 private:
  // SharedTotals' constructor has the barrier.
  __device__ static uint32_t* cleared_owners() {
    uint32_t* owners = shared<uint32_t>() + SharedTotals::bytes_for(kSlots) / sizeof(uint32_t);
    for (uint32_t slot = threadIdx.x; slot < kSlots; slot += blockDim.x) owners[slot] = kNone;
    return owners;
  }

  int64_t* totals_;
  uint32_t* owners_;
  SharedTotals cached_;
};

// The functions below take `terms`, whose terms(layer, row, add) calls add(term, group) for each of
// the row's terms. Unless Terms::kGrouped, the group is 0. Each layer has its own scale.

// Non-negative doubles order as their bits do.
template <class Terms>
__global__ void find_largest_term(RowPass pass, Terms terms, Word* largest) {
  Word own = 0;
  const auto add = [&](double term, uint32_t) {
    own = larger(own, bits_as<Word>(magnitude(term)));
  };
  pass.for_each([&](RowId row) { terms(pass.layer(), row, add); });
  own = warp_reduce(own, [](Word a, Word b) { return larger(a, b); });
  if (lane() == 0) atomicMax(largest + pass.layer(), own);
}

template <class Terms>
__global__ void sum_fixed_terms(RowPass pass, Terms terms, const Word* largest, uint32_t groups,
                                int64_t* all_halves) {
  const auto bound = bits_as<double>(largest[pass.layer()]);
  if (!(bound < kInfinity)) return;
  const FixedPoint fixed(bound);
  int64_t* halves = all_halves + size_t{2} * groups * pass.layer();
  if constexpr (Terms::kGrouped) {
    const CachedTotals totals(halves);
    const auto add = [&](double term, uint32_t group) {
      const FixedPoint::Halves own = fixed.split(term);
      totals.add(2 * group, own.high), totals.add(2 * group + 1, own.low);
    };
    pass.for_each([&](RowId row) { terms(pass.layer(), row, add); });
    totals.flush();
  } else {
    int64_t high = 0, low = 0;
    const auto add = [&](double term, uint32_t) {
      const FixedPoint::Halves own = fixed.split(term);
      high += own.high, low += own.low;
    };
    pass.for_each([&](RowId row) { terms(pass.layer(), row, add); });
    high = warp_sum(high), low = warp_sum(low);
    if (lane() == 0) atomic_add(halves, high), atomic_add(halves + 1, low);
  }
}

// As base/fixed_sum.hpp's largest_magnitude, of layer 0.
template <class Terms>
double largest_term(size_t rows, const Terms& terms) {
  const RowPass pass = summing_pass(rows);
  Word* largest = stage_zeros<Word>(1);
  launch(find_largest_term<Terms>, pass.grid(), pass, terms, largest);
  return bits_as<double>(fetch(largest, 1)[0]);
}

// As base/fixed_sum.hpp's fixed_sums, by layer and then group, with one wait.
template <class Terms>
std::vector<double> sums_of_terms(size_t rows, size_t layers, const Terms& terms,
                                  size_t groups = 1) {
  const RowPass pass = summing_pass(rows, layers);
  const size_t words = layers * (1 + 2 * groups);
  int64_t* results = stage_zeros<int64_t>(words);  // each layer's largest term, and then the halves
  Word* largest = reinterpret_cast<Word*>(results);
  launch(find_largest_term<Terms>, pass.grid(), pass, terms, largest);
  launch(sum_fixed_terms<Terms>, pass.grid(Terms::kGrouped ? CachedTotals::kSharedBytes : 0), pass,
         terms, largest, static_cast<uint32_t>(groups), results + layers);
  const std::vector<int64_t> found = fetch(results, words);

  std::vector<double> sums(layers * groups, kInfinity);
  for (size_t i = 0; i < sums.size(); ++i) {
    const auto bound = bits_as<double>(found[i / groups]);
    const int64_t* halves = &found[layers + 2 * i];
    if (bound < kInfinity) sums[i] = FixedPoint(bound).join({halves[0], halves[1]});
  }
  return sums;
}

}  // namespace sapwood::cuda
