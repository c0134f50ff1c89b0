// A loop for scattered stores, whose addresses are themselves loaded from memory.
//
// Where speculative store bypass is disabled, as on many virtual machines, a load waits until the
// address of every earlier store is known. Loading several addresses at a time pays that wait once.
#pragma once

#include "base/types.hpp"

namespace sapwood {

// Calls visit(i, places[i]) in order.
template <class Place, class Visit>
SAPWOOD_INLINE void for_each_read_ahead(const Place* places, size_t count, const Visit& visit) {
  constexpr size_t kGroup = 8;
  size_t i = 0;
  for (; i + kGroup <= count; i += kGroup) {
    Place group[kGroup];
#pragma GCC unroll 8
    for (size_t k = 0; k < kGroup; ++k) group[k] = places[i + k];
    asm volatile("" ::: "memory");  // stops the compiler moving each load back to its store
#pragma GCC unroll 8
    for (size_t k = 0; k < kGroup; ++k) visit(i + k, group[k]);
  }
  for (; i < count; ++i) visit(i, places[i]);
}

}  // namespace sapwood
