#include "serve/sweep.hpp"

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
constexpr size_t kVectors = kVectorBytes == 64 ? 4 : 8;  // of labels, held in registers
typedef int8_t Bytes __attribute__((vector_size(kVectorBytes), aligned(1), may_alias));

SAPWOOD_INLINE Bytes relabel(Bytes labels, Bytes bytes, const SweepStep& step) {
  const Bytes tested = bytes & step.test.mask;
  const auto from = static_cast<int8_t>(step.from), to = static_cast<int8_t>(step.to);
#ifdef __AVX512BW__
  const auto old = reinterpret_cast<__m512i>(labels);
  const __mmask64 moved =
      _mm512_mask_cmpeq_epi8_mask(_mm512_cmpgt_epi8_mask(reinterpret_cast<__m512i>(tested),
                                                         _mm512_set1_epi8(step.test.threshold)),
                                  old, _mm512_set1_epi8(from));
  return reinterpret_cast<Bytes>(_mm512_mask_mov_epi8(old, moved, _mm512_set1_epi8(to)));
#else
  const auto change = static_cast<int8_t>(from ^ to);
  return labels ^ ((labels == from) & ((tested > step.test.threshold) & change));
#endif
}

void sweep(const SweepStep* steps, size_t count, const int8_t* planes, uint8_t* out) {
  for (size_t first = 0; first < kPlaneRows; first += kVectors * kVectorBytes) {
    Bytes labels[kVectors] = {};
    for (const SweepStep* step = steps; step != steps + count; ++step) {
      const auto* bytes =
          reinterpret_cast<const Bytes*>(planes + step->test.plane * kPlaneRows + first);
#pragma GCC unroll 8
      for (size_t v = 0; v < kVectors; ++v) labels[v] = relabel(labels[v], bytes[v], *step);
    }
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) reinterpret_cast<Bytes*>(out + first)[v] = labels[v];
  }
}

// The rows take a few steps side by side, so that their waits for memory overlap, and those that
// are not yet at a leaf then close ranks. A group is loaded before any of it is stored.
template <bool kMasks>
void hop(const HopNode* nodes, const int8_t* planes, size_t rows, NodeId* __restrict leaves) {
  constexpr size_t kGroup = 4, kSteps = 3;
  uint32_t moving[kPlaneRows + kGroup];  // a row, with its node above it
  for (uint32_t row = 0; row < rows; ++row) moving[row] = leaves[row] << 8 | row;
  for (size_t count = rows; count > 0;) {
    for (size_t i = 0; i < kGroup; ++i) moving[count + i] = moving[0];
    for (size_t step = 0; step < kSteps; ++step) {
      for (size_t first = 0; first < count; first += kGroup) {
#pragma GCC unroll 4
        for (size_t i = first; i < first + kGroup; ++i) {
          const size_t row = moving[i] & 255;
          const HopNode& node = nodes[moving[i] >> 8];
          const int byte =
              kMasks ? planes[row + (node.place & ~255u)] & static_cast<int8_t>(node.place)
                     : planes[row + node.place - 255];
          moving[i] = ((node.next + byte) & ~255u) | static_cast<uint32_t>(row);
        }
      }
    }
    uint8_t moves[kPlaneRows + kGroup];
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

void hop(const HopNode* nodes, bool masks, const int8_t* planes, size_t rows, NodeId* leaves) {
  (masks ? hop<true> : hop<false>)(nodes, planes, rows, leaves);
}

void test_bits(const PlaneTest* tests, size_t count, const int8_t* planes,
               uint16_t* __restrict bits) {
  alignas(64) uint8_t halves[2][kPlaneRows] = {};
  for (size_t k = 0; k < count; ++k) {
    const PlaneTest test = tests[k];
    const auto* bytes = reinterpret_cast<const Bytes*>(planes + test.plane * kPlaneRows);
    auto* half = reinterpret_cast<Bytes*>(halves[k / 8]);
    const auto bit = static_cast<int8_t>(1 << k % 8);
    for (size_t v = 0; v < kPlaneRows / kVectorBytes; ++v)
      half[v] |= ((bytes[v] & test.mask) > test.threshold) & bit;
  }
  for (size_t row = 0; row < kPlaneRows; ++row)
    bits[row] = static_cast<uint16_t>(halves[0][row] | halves[1][row] << 8);
}

template <class Label>
void add_values(const double* values, const Label* labels, double* __restrict scores) {
  typedef double Pair __attribute__((vector_size(16), aligned(8), may_alias));
  constexpr size_t kBits = 8 * sizeof(Label), kInWord = 32 / kBits;
#pragma GCC unroll 4
  for (size_t row = 0; row < kPlaneRows; row += kInWord) {
    uint32_t word;
    __builtin_memcpy(&word, labels + row, sizeof word);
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
SweepKernels SweepKernels::compiled() {
  return {sapwood::sweep,
          sapwood::hop,
          sapwood::add_values<uint8_t>,
          sapwood::test_bits,
          sapwood::add_values<uint16_t>,
          sapwood::link_logistic};
}
template SweepKernels SweepKernels::compiled<kCompiledIsa>();

}  // namespace sapwood
