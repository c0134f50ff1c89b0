// Loops that store at addresses which they load.
//
// Where speculative store bypass is disabled, as on many virtual machines, a load waits until the
// address of every earlier store is known. Loading several addresses at a time shares that wait.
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
    asm volatile("" ::: "memory");  // or the compiler would put each load back beside its store
#pragma GCC unroll 8
    for (size_t k = 0; k < kGroup; ++k) visit(i + k, group[k]);
  }
  for (; i < count; ++i) visit(i, places[i]);
}

}  // namespace sapwood
