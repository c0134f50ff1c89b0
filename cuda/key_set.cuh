// A set of 64-bit keys in GPU memory, by open addressing, which all threads fill at once.
#pragma once

#include "block.cuh"

namespace sapwood::cuda {

// The slots start as zeros. That marks a free one, so the key 0 has an extra slot at the end.
struct KeySet {
  static constexpr size_t kNoSlot = ~size_t{0};

  Word* slots;
  size_t capacity;  // a power of two; there is one slot more

  __device__ bool holds(size_t slot) const { return slots[slot] != 0; }
  __device__ Word key(size_t slot) const { return slot == capacity ? 0 : slots[slot]; }

  // Returns the key's slot, or kNoSlot if the set is full or gives_up() is true. Just one of the
  // threads that insert a key calls on_new().
  template <class OnNew, class GivesUp>
  __device__ size_t insert(Word key, uint64_t hash, const OnNew& on_new,
                           const GivesUp& gives_up) const {
    const Word stored = key == 0 ? 1 : key;
    for (size_t probe = 0; probe < capacity; ++probe) {
      const size_t slot = key == 0 ? capacity : (hash + probe) & (capacity - 1);
      // A slot is written once, so a cached read is either right or 0. Repeats then cost no atomic.
      Word held = slots[slot];
      if (held == stored) return slot;
      if (held == 0) held = atomicCAS(&slots[slot], Word{0}, stored);
      if (held == 0) on_new();
      if (gives_up()) break;
      if (held == 0 || held == stored) return slot;
    }
    return kNoSlot;
  }
};

}  // namespace sapwood::cuda
