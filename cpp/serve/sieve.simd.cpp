#include "serve/sieve.hpp"

namespace sapwood {
namespace {

using std::int8_t;

#ifdef __AVX2__
constexpr size_t kVectorBytes = sizeof(RowBits);
#else
constexpr size_t kVectorBytes = 16;
#endif
typedef int8_t Bytes __attribute__((vector_size(kVectorBytes), aligned(1), may_alias));
typedef uint64_t Bits __attribute__((vector_size(kVectorBytes), aligned(1), may_alias));

// In each byte's place, bit j of vector k changes with bit k of vector j.
SAPWOOD_INLINE void transpose(Bits* vectors) {
#pragma GCC unroll 3
  for (int level = 0; level < 3; ++level) {
    const int step = 1 << level;
    const uint64_t low = ~uint64_t{0} / ((uint64_t{1} << step) + 1);
#pragma GCC unroll 8
    for (int k = 0; k < 8; ++k) {
      if (k & step) continue;
      const Bits change = (vectors[k] >> step ^ vectors[k + step]) & low;
      vectors[k] ^= change << step;
      vectors[k + step] ^= change;
    }
  }
}

SAPWOOD_INLINE Bits compare(const Bytes* bytes, int8_t threshold) {
  Bytes bits = {};
#pragma GCC unroll 8
  for (size_t bit = 0; bit < 8; ++bit) {
    const auto own = static_cast<int8_t>(1 << bit);
    bits |= (bytes[bit] > threshold) & own;
  }
  return reinterpret_cast<Bits>(bits);
}

// From four binary digits of each row: at_least[n] is the rows whose number is n or more, to 16.
SAPWOOD_INLINE void tabulate(const Bits* digits, Bits* at_least) {
  at_least[0] = ~Bits{}, at_least[16] = Bits{};
#pragma GCC unroll 16
  for (int n = 1; n < 16; ++n) {
    Bits rows = ~Bits{};
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) rows = n >> k & 1 ? rows & digits[k] : rows | digits[k];
    at_least[n] = rows;
  }
}

// A plane stays in registers for all its tests. If they are many, each is instead put together from
// the outcomes for the two halves of a byte.
void make_tests(const PlaneTest* tests, size_t count, const int8_t* planes, RowBits* passed) {
  for (size_t first = 0; first < sizeof(RowBits); first += kVectorBytes) {
    const auto outcome = [&](size_t i) -> Bits& {
      return *reinterpret_cast<Bits*>(passed[i].bytes + first);
    };
    for (size_t i = 0; i < count;) {
      const PlaneTest lead = tests[i];
      const auto is_alike = [&](size_t other) {
        return other < count && tests[other].plane == lead.plane && tests[other].mask == lead.mask;
      };
      const int8_t* plane = planes + lead.plane * kPlaneRows + first;
      Bytes bytes[8];
#pragma GCC unroll 8
      for (size_t bit = 0; bit < 8; ++bit)
        bytes[bit] = *reinterpret_cast<const Bytes*>(plane + bit * sizeof(RowBits)) & lead.mask;
      if (!is_alike(i + Sieve::kMostComparedTests)) {
        for (; is_alike(i); ++i) outcome(i) = compare(bytes, tests[i].threshold);
        continue;
      }
      Bits digits[8], low[17], high[17];
#pragma GCC unroll 8
      for (size_t bit = 0; bit < 8; ++bit) digits[bit] = reinterpret_cast<Bits>(bytes[bit]);
      transpose(digits);
      digits[7] = ~digits[7];  // signed bytes then order as unsigned ones
      tabulate(digits, low), tabulate(digits + 4, high);
      for (; is_alike(i); ++i) {
        const auto limit = static_cast<size_t>(tests[i].threshold + 128);
        outcome(i) = high[limit / 16 + 1] | (high[limit / 16] & low[limit % 16 + 1]);
      }
    }
  }
}

// Adds each of eight sets to the digits that its number has. Returns their union.
template <class SetOf>
SAPWOOD_INLINE Bits add_digits(Bits* digits, const SetOf& set_of) {
  const Bits third = set_of(2) | set_of(3), last = set_of(6) | set_of(7);
  const Bits upper = set_of(4) | set_of(5) | last;
  digits[0] |= set_of(1) | set_of(3) | set_of(5) | set_of(7);
  digits[1] |= third | last;
  digits[2] |= upper;
  return set_of(0) | set_of(1) | third | upper;
}

// Sets are written in order, so no load waits to learn where a store will go.
void sift(const SieveStep* steps, size_t count, const uint16_t* set_of_label, const RowBits* passed,
          uint8_t* labels) {
  static_assert(SievedTree::kLabelsAtOnce == 8 && kMaxSweptLeaves == 256);
  alignas(64) Bits sets[SievedTree::kEmptySet + 1];
  sets[0] = ~Bits{}, sets[SievedTree::kEmptySet] = Bits{};
  for (size_t first = 0; first < sizeof(RowBits); first += kVectorBytes) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) {
      const Bits all = sets[steps[i].set];
      const Bits right = all & *reinterpret_cast<const Bits*>(passed[steps[i].test].bytes + first);
      sets[2 * i + 1] = all ^ right;
      sets[2 * i + 2] = right;
    }
    Bits digits[8] = {};  // for each bit of a label, the rows that have it
    for (size_t high = 0; 64 * high <= count; ++high) {
      Bits eights[8] = {};
      for (size_t k = 0; k < 8 && 64 * high + 8 * k <= count; ++k) {
        const uint16_t* own = set_of_label + 64 * high + 8 * k;
        eights[k] = add_digits(digits, [&](size_t i) -> Bits { return sets[own[i]]; });
      }
      const Bits all = add_digits(digits + 3, [&](size_t i) -> Bits { return eights[i]; });
      if (high & 1) digits[6] |= all;
      if (high & 2) digits[7] |= all;
    }
    transpose(digits);
#pragma GCC unroll 8
    for (size_t k = 0; k < 8; ++k)
      *reinterpret_cast<Bits*>(labels + k * sizeof(RowBits) + first) = digits[k];
  }
}

}  // namespace

template <Isa>
SieveKernels SieveKernels::compiled() {
  return {sapwood::make_tests, sapwood::sift};
}
template SieveKernels SieveKernels::compiled<kCompiledIsa>();

}  // namespace sapwood
