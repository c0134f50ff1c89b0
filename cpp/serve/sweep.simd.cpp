#include "serve/sweep.hpp"

#include "base/intrinsics.hpp"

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
using Bytes = int8_t __attribute__((vector_size(kVectorBytes), aligned(1), may_alias));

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

// A group's rows take a few steps in registers, side by side, and those that are not yet at a leaf
// then close ranks. Each group is loaded before any of it is stored, so no load waits on a store.
void hop(const HopNode* nodes, const int8_t* planes, size_t rows, NodeId* __restrict leaves) {
  constexpr size_t kLanes = 8, kSteps = 3;
  uint32_t moving[kPlaneRows + kLanes];
  NodeId at[kPlaneRows + kLanes];
  for (uint32_t row = 0; row < rows; ++row) moving[row] = row, at[row] = leaves[row];
  for (size_t count = rows; count > 0;) {
    for (size_t i = count; i < count + kLanes; ++i) moving[i] = moving[0], at[i] = at[0];
    for (size_t first = 0; first < count; first += kLanes) {
      NodeId ids[kLanes];
      for (size_t lane = 0; lane < kLanes; ++lane) ids[lane] = at[first + lane];
      for (size_t step = 0; step < kSteps; ++step) {
#pragma GCC unroll 8
        for (size_t lane = 0; lane < kLanes; ++lane) {
          const HopNode& node = nodes[ids[lane]];
          const int8_t byte = planes[node.test.plane * kPlaneRows + moving[first + lane]];
          ids[lane] = node.left + ((byte & node.test.mask) > node.test.threshold);
        }
      }
      for (size_t lane = 0; lane < kLanes; ++lane) at[first + lane] = ids[lane];
    }
    size_t kept = 0;
    for (size_t first = 0; first < count; first += kLanes) {
      uint32_t row[kLanes], id[kLanes], moves[kLanes];
#pragma GCC unroll 8
      for (size_t lane = 0; lane < kLanes; ++lane) {
        row[lane] = moving[first + lane], id[lane] = at[first + lane];
        moves[lane] = (nodes[id[lane]].left != id[lane]) & (first + lane < count);
      }
#pragma GCC unroll 8
      for (size_t lane = 0; lane < kLanes; ++lane) {
        leaves[moving[kept] = row[lane]] = at[kept] = id[lane];
        kept += moves[lane];
      }
    }
    count = kept;
  }
}

void add_values(const double* values, const uint8_t* labels, double* __restrict scores) {
#pragma GCC unroll 8
  for (size_t row = 0; row < kPlaneRows; ++row) scores[row] += values[labels[row]];
}

}  // namespace

template <Isa>
SweepKernels SweepKernels::compiled() {
  return {sapwood::sweep, sapwood::hop, sapwood::add_values};
}
template SweepKernels SweepKernels::compiled<kCompiledIsa>();

}  // namespace sapwood
