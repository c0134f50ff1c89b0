#include "serve/bitvector.hpp"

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

// An 8x8 bit transpose at each byte position: bit j of vector k swaps with bit k of vector j.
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

// `digits` are the bit planes of a 4-bit number for each row. at_least[n] becomes the set of rows
// whose number is at least n, for n from 0 to 16.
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

// A bin column stays in registers for all its tests. If it has many tests, each is instead combined
// from precomputed comparisons of the bin's high and low nibbles.
void make_tests(const BinTest* tests, size_t count, const int8_t* bin_columns, RowBits* passed) {
  for (size_t first = 0; first < sizeof(RowBits); first += kVectorBytes) {
    const auto outcome = [&](size_t i) -> Bits& {
      return *reinterpret_cast<Bits*>(passed[i].bytes + first);
    };
    for (size_t i = 0; i < count;) {
      const BinTest lead = tests[i];
      const auto is_alike = [&](size_t other) {
        return other < count && tests[other].bin_column == lead.bin_column &&
               tests[other].mask == lead.mask;
      };
      const int8_t* bin_column = bin_columns + lead.bin_column * kTraversalRows + first;
      Bytes bytes[8];
#pragma GCC unroll 8
      for (size_t bit = 0; bit < 8; ++bit)
        bytes[bit] =
            *reinterpret_cast<const Bytes*>(bin_column + bit * sizeof(RowBits)) & lead.mask;
      if (!is_alike(i + BitvectorModel::kMostComparedTests)) {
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

// ORs set i, for i from 0 to 7, into the bit planes of the bits that are set in i. Returns the
// union of the sets.
template <class SetOf>
SAPWOOD_INLINE Bits add_digits(Bits* digits, const SetOf& set_of) {
  const Bits third = set_of(2) | set_of(3), last = set_of(6) | set_of(7);
  const Bits upper = set_of(4) | set_of(5) | last;
  digits[0] |= set_of(1) | set_of(3) | set_of(5) | set_of(7);
  digits[1] |= third | last;
  digits[2] |= upper;
  return set_of(0) | set_of(1) | third | upper;
}

// Sets are stored at consecutive addresses, so no load has to wait for a store's address.
void traverse(const BitvectorSplit* steps, size_t count, const uint16_t* set_of_slot,
              const RowBits* passed, uint8_t* slots) {
  static_assert(BitvectorTree::kSlotsAtOnce == 8 && kMaxMaskedLeaves == 256);
  alignas(64) Bits sets[BitvectorTree::kEmptySet + 1];
  sets[0] = ~Bits{}, sets[BitvectorTree::kEmptySet] = Bits{};
  for (size_t first = 0; first < sizeof(RowBits); first += kVectorBytes) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) {
      const Bits all = sets[steps[i].set];
      const Bits right = all & *reinterpret_cast<const Bits*>(passed[steps[i].test].bytes + first);
      sets[2 * i + 1] = all ^ right;
      sets[2 * i + 2] = right;
    }
    Bits digits[8] = {};  // bit planes of the slot numbers
    for (size_t high = 0; 64 * high <= count; ++high) {
      Bits eights[8] = {};
      for (size_t k = 0; k < 8 && 64 * high + 8 * k <= count; ++k) {
        const uint16_t* own = set_of_slot + 64 * high + 8 * k;
        eights[k] = add_digits(digits, [&](size_t i) -> Bits { return sets[own[i]]; });
      }
      const Bits all = add_digits(digits + 3, [&](size_t i) -> Bits { return eights[i]; });
      if (high & 1) digits[6] |= all;
      if (high & 2) digits[7] |= all;
    }
    transpose(digits);
#pragma GCC unroll 8
    for (size_t k = 0; k < 8; ++k)
      *reinterpret_cast<Bits*>(slots + k * sizeof(RowBits) + first) = digits[k];
  }
}

}  // namespace

template <Isa>
BitvectorKernels BitvectorKernels::compiled() {
  return {sapwood::make_tests, sapwood::traverse};
}
template BitvectorKernels BitvectorKernels::compiled<kCompiledIsa>();

}  // namespace sapwood
