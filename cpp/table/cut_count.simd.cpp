#include "table/cut_count.hpp"

namespace sapwood {
namespace {

constexpr size_t kLanes = kCompiledIsa == Isa::kAvx512 ? 8 : kCompiledIsa == Isa::kAvx2 ? 4 : 2;
constexpr size_t kVectors = 4, kRun = kVectors * kLanes;

using Reals = double __attribute__((vector_size(8 * kLanes)));
using Integers = int64_t __attribute__((vector_size(8 * kLanes)));

void rank(const double* cuts, size_t cut_count, const double* values, size_t count,
          uint8_t* __restrict ranks) {
  size_t first = 0;
  for (; first + kRun <= count; first += kRun) {
    Reals own[kVectors];
    Integers below[kVectors];
    for (size_t k = 0; k < kVectors; ++k) {
      __builtin_memcpy(own + k, values + first + k * kLanes, sizeof(Reals));
      below[k] = -(own[k] == own[k]);
    }
    for (size_t cut = 0; cut < cut_count; ++cut) {
      for (size_t k = 0; k < kVectors; ++k) below[k] -= cuts[cut] < own[k];
    }
    int64_t found[kRun];
    __builtin_memcpy(found, below, sizeof found);
    for (size_t i = 0; i < kRun; ++i) ranks[first + i] = static_cast<uint8_t>(found[i]);
  }
  for (; first < count; ++first) {
    size_t below = values[first] == values[first];
    for (size_t cut = 0; cut < cut_count; ++cut) below += cuts[cut] < values[first];
    ranks[first] = static_cast<uint8_t>(below);
  }
}

}  // namespace

template <Isa>
CutCountKernels CutCountKernels::compiled() {
  return {4 * kLanes, sapwood::rank};
}
template CutCountKernels CutCountKernels::compiled<kCompiledIsa>();

}  // namespace sapwood
