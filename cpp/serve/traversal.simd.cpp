#include "serve/traversal.hpp"

#include "base/intrinsics.hpp"
#include "model/link.hpp"

namespace sapwood {
namespace {

using std::int8_t;

#if defined(__AVX512BW__)
constexpr size_t kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr size_t kVectorBytes = 32;
#else
constexpr size_t kVectorBytes = 16;
#endif
constexpr size_t kVectors = kVectorBytes == 64 ? 4 : 8;  // of slots, held in registers
typedef int8_t Bytes __attribute__((vector_size(kVectorBytes), aligned(1), may_alias));

SAPWOOD_INLINE Bytes move_slots(Bytes slots, Bytes bytes, const MaskedSplit& step) {
  const Bytes tested = bytes & step.test.mask;
  const auto from = static_cast<int8_t>(step.from), to = static_cast<int8_t>(step.to);
#ifdef __AVX512BW__
  const auto old = reinterpret_cast<__m512i>(slots);
  const __mmask64 moved =
      _mm512_mask_cmpeq_epi8_mask(_mm512_cmpgt_epi8_mask(reinterpret_cast<__m512i>(tested),
                                                         _mm512_set1_epi8(step.test.threshold)),
                                  old, _mm512_set1_epi8(from));
  return reinterpret_cast<Bytes>(_mm512_mask_mov_epi8(old, moved, _mm512_set1_epi8(to)));
#else
  const auto change = static_cast<int8_t>(from ^ to);
  return slots ^ ((slots == from) & ((tested > step.test.threshold) & change));
#endif
}

void traverse_masked(const MaskedSplit* steps, size_t count, const int8_t* bin_columns,
                     uint8_t* out) {
  for (size_t first = 0; first < kTraversalRows; first += kVectors * kVectorBytes) {
    Bytes slots[kVectors] = {};
    for (const MaskedSplit* step = steps; step != steps + count; ++step) {
      const auto* bytes = reinterpret_cast<const Bytes*>(
          bin_columns + step->test.bin_column * kTraversalRows + first);
#pragma GCC unroll 8
      for (size_t v = 0; v < kVectors; ++v) slots[v] = move_slots(slots[v], bytes[v], *step);
    }
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) reinterpret_cast<Bytes*>(out + first)[v] = slots[v];
  }
}

// The rows advance a few levels in lockstep, so that their cache misses overlap, and then those not
// yet at a leaf are compacted. A whole group is loaded before any of it is stored.
template <bool kMasks>
void traverse_interleaved(const InterleavedNode* nodes, const int8_t* bin_columns, size_t rows,
                          NodeId* __restrict leaves) {
  constexpr size_t kGroup = 4, kSteps = 3;
  uint32_t moving[kTraversalRows + kGroup];  // node << 8 | row
  for (uint32_t row = 0; row < rows; ++row) moving[row] = leaves[row] << 8 | row;
  for (size_t count = rows; count > 0;) {
    for (size_t i = 0; i < kGroup; ++i) moving[count + i] = moving[0];
    for (size_t step = 0; step < kSteps; ++step) {
      for (size_t first = 0; first < count; first += kGroup) {
#pragma GCC unroll 4
        for (size_t i = first; i < first + kGroup; ++i) {
          const size_t row = moving[i] & 255;
          const InterleavedNode& node = nodes[moving[i] >> 8];
          const int byte =
              kMasks ? bin_columns[row + (node.place & ~255u)] & static_cast<int8_t>(node.place)
                     : bin_columns[row + node.place - 255];
          moving[i] = ((node.next + byte) & ~255u) | static_cast<uint32_t>(row);
        }
      }
    }
    uint8_t moves[kTraversalRows + kGroup];
    for (size_t i = 0; i < count; ++i) moves[i] = nodes[moving[i] >> 8].next > (moving[i] | 255);
    for (size_t i = 0; i < kGroup; ++i) moves[count + i] = 0;
    size_t kept = 0;
    for (size_t first = 0; first < count; first += kGroup) {
      uint32_t own[kGroup], stays[kGroup];
      for (size_t i = 0; i < kGroup; ++i) own[i] = moving[first + i], stays[i] = moves[first + i];
      for (size_t i = 0; i < kGroup; ++i) {
        leaves[own[i] & 255] = (moving[kept] = own[i]) >> 8;
        kept += stays[i];
      }
    }
    count = kept;
  }
}

void traverse_interleaved(const InterleavedNode* nodes, bool masks, const int8_t* bin_columns,
                          size_t rows, NodeId* leaves) {
  (masks ? traverse_interleaved<true> : traverse_interleaved<false>)(nodes, bin_columns, rows,
                                                                     leaves);
}

void test_bits(const BinTest* tests, size_t count, const int8_t* bin_columns,
               uint16_t* __restrict bits) {
  alignas(64) uint8_t halves[2][kTraversalRows] = {};
  for (size_t k = 0; k < count; ++k) {
    const BinTest test = tests[k];
    const auto* bytes =
        reinterpret_cast<const Bytes*>(bin_columns + test.bin_column * kTraversalRows);
    auto* half = reinterpret_cast<Bytes*>(halves[k / 8]);
    const auto bit = static_cast<int8_t>(1 << k % 8);
    for (size_t v = 0; v < kTraversalRows / kVectorBytes; ++v)
      half[v] |= ((bytes[v] & test.mask) > test.threshold) & bit;
  }
  for (size_t row = 0; row < kTraversalRows; ++row)
    bits[row] = static_cast<uint16_t>(halves[0][row] | halves[1][row] << 8);
}

template <class Label>
void add_values(const double* values, const Label* slots, double* __restrict scores) {
  typedef double Pair __attribute__((vector_size(16), aligned(8), may_alias));
  constexpr size_t kBits = 8 * sizeof(Label), kInWord = 32 / kBits;
#pragma GCC unroll 4
  for (size_t row = 0; row < kTraversalRows; row += kInWord) {
    uint32_t word;
    __builtin_memcpy(&word, slots + row, sizeof word);
    const auto value = [&](size_t k) { return values[static_cast<Label>(word >> k * kBits)]; };
#pragma GCC unroll 2
    for (size_t k = 0; k < kInWord; k += 2)
      *reinterpret_cast<Pair*>(scores + row + k) += Pair{value(k), value(k + 1)};
  }
}

void link_logistic(const double* scores, size_t rows, double* __restrict pairs) {
  for (size_t row = 0; row < rows; ++row) {
    pairs[2 * row] = scores[row];
    apply_link(Link::kLogistic, pairs + 2 * row, 2);
  }
}

}  // namespace

template <Isa>
TraversalKernels TraversalKernels::compiled() {
  return {sapwood::traverse_masked, sapwood::traverse_interleaved, sapwood::add_values<uint8_t>,
          sapwood::test_bits,       sapwood::add_values<uint16_t>, sapwood::link_logistic};
}
template TraversalKernels TraversalKernels::compiled<kCompiledIsa>();

}  // namespace sapwood
