// Vector types for the TreeSHAP kernels. They differ by instruction set, so only *.simd.cpp files
// include this, and everything in it has internal linkage.
#pragma once

#include "base/intrinsics.hpp"
#include "serve/shap_kernels.hpp"

namespace sapwood {
namespace {

#if defined(__AVX512F__)
constexpr size_t kWidth = 8;
#elif defined(__AVX2__)
constexpr size_t kWidth = 4;
#else
constexpr size_t kWidth = 2;
#endif
static_assert(kShapLanes % kWidth == 0 && QuadraturePoints::kMost == 8);

using Vector = double __attribute__((vector_size(8 * kWidth)));
// Clang lowers the alignment of a typedef, but not that of an alias.
typedef double Unaligned __attribute__((vector_size(8 * kWidth), aligned(8), may_alias));

SAPWOOD_INLINE Vector splat(double x) { return x - Vector{}; }
SAPWOOD_INLINE Vector load(const double* x) { return *reinterpret_cast<const Unaligned*>(x); }
SAPWOOD_INLINE void add_to(double* x, Vector y) { *reinterpret_cast<Unaligned*>(x) += y; }

// The part of a RowMask that covers one vector of rows.
struct LaneMask {
#ifdef __AVX512F__
  __mmask8 set;

  SAPWOOD_INLINE LaneMask(RowMask rows, size_t first) : set(static_cast<__mmask8>(rows >> first)) {}
  SAPWOOD_INLINE Vector pick(Vector yes, Vector no) const {
    return _mm512_mask_mov_pd(no, set, yes);
  }
#else
  using Words = int32_t __attribute__((vector_size(8 * kWidth)));
  Words set;

  SAPWOOD_INLINE LaneMask(RowMask rows, size_t first) {
    Words bits = {};
    for (size_t i = 0; i < 2 * kWidth; ++i) bits[i] = 1 << i / 2;
    set = (bits & static_cast<int32_t>(rows >> first)) == bits;
  }
  SAPWOOD_INLINE Vector pick(Vector yes, Vector no) const {
#ifdef __AVX2__
    return _mm256_blendv_pd(no, yes, reinterpret_cast<__m256d>(set));
#else
    return reinterpret_cast<Vector>((reinterpret_cast<Words>(yes) & set) |
                                    (reinterpret_cast<Words>(no) & ~set));
#endif
  }
#endif
};

// A function of t, evaluated at each quadrature point.
struct AtPoints {
  static constexpr size_t kParts = QuadraturePoints::kMost / kWidth;
  Vector parts[kParts];

  template <class Part>
  SAPWOOD_INLINE static AtPoints of(const Part& part) {
    AtPoints result;
#pragma GCC unroll 4
    for (size_t i = 0; i < kParts; ++i) result.parts[i] = part(i);
    return result;
  }
  SAPWOOD_INLINE static AtPoints flat(double x) {
    return of([&](size_t) { return splat(x); });
  }
  SAPWOOD_INLINE static AtPoints read(const double* x) {
    return of([&](size_t i) { return load(x + i * kWidth); });
  }

  SAPWOOD_INLINE double operator[](size_t q) const { return parts[q / kWidth][q % kWidth]; }

  SAPWOOD_INLINE double sum() const {
    const Vector x = sum_of<kParts>(parts);
#if defined(__AVX512F__)
    const __m256d four = _mm512_castpd512_pd256(x) + _mm512_extractf64x4_pd(x, 1);
#elif defined(__AVX2__)
    const __m256d four = x;
#endif
#ifdef __AVX2__
    const __m128d two = _mm256_castpd256_pd128(four) + _mm256_extractf128_pd(four, 1);
    return two[0] + two[1];
#else
    return x[0] + x[1];
#endif
  }
};

SAPWOOD_INLINE AtPoints operator+(const AtPoints& x, const AtPoints& y) {
  return AtPoints::of([&](size_t i) { return x.parts[i] + y.parts[i]; });
}
SAPWOOD_INLINE AtPoints operator-(const AtPoints& x, const AtPoints& y) {
  return AtPoints::of([&](size_t i) { return x.parts[i] - y.parts[i]; });
}
SAPWOOD_INLINE AtPoints operator*(const AtPoints& x, const AtPoints& y) {
  return AtPoints::of([&](size_t i) { return x.parts[i] * y.parts[i]; });
}
SAPWOOD_INLINE AtPoints operator*(const AtPoints& x, double y) { return x * AtPoints::flat(y); }
SAPWOOD_INLINE AtPoints reciprocal(const AtPoints& x) {
  return AtPoints::of([&](size_t i) { return 1 / x.parts[i]; });
}

}  // namespace
}  // namespace sapwood
