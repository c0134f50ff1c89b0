// Quantized gradients, and the packed accumulators (*cells*) that sum them.
//
// Each row's gradient and Hessian become integers by stochastic rounding, on power-of-two scales.
// From there on every sum is exact, so any division of the rows gives the same totals. A cell packs
// its sums into one or two words, so that adding a row is one instruction. It is flushed to 64-bit
// totals before a field can overflow.
#pragma once

#include "base/maths.hpp"
#include "base/random.hpp"

namespace sapwood {

struct Gradient {
  float g;
  float h;
};

struct Sums {
  int64_t g = 0;
  int64_t h = 0;
  int64_t rows = 0;

  SAPWOOD_INLINE Sums operator+(Sums other) const {
    return {g + other.g, h + other.h, rows + other.rows};
  }
  SAPWOOD_INLINE Sums operator-(Sums other) const {
    return {g - other.g, h - other.h, rows - other.rows};
  }
};

enum class CellFormat {
  kNarrow,       // one word: gradient | Hessian | rows
  kUnitHessian,  // one word: gradient | rows, for losses whose Hessian is 1
  kWide,         // two words: gradient, and Hessian | rows
};

inline constexpr int kRowField = 12;
inline constexpr int kNarrowHessianField = 25;
inline constexpr int kNarrowGradientField = 64 - kNarrowHessianField - kRowField;
inline constexpr int64_t kRowsPerFlush = (1 << kRowField) - 1;

// A row's quantized value is at most 2^bits in magnitude.
inline constexpr int kNarrowGradientBits = 14;
inline constexpr int kNarrowHessianBits = 13;
inline constexpr int kWideBits = 39;

static_assert(kRowsPerFlush << kNarrowGradientBits < int64_t{1} << (kNarrowGradientField - 1));
static_assert(kRowsPerFlush << kNarrowHessianBits < int64_t{1} << kNarrowHessianField);
static_assert(kRowsPerFlush << kWideBits < int64_t{1} << (63 - kRowField));
static_assert(kMaxRows << kNarrowGradientBits < uint64_t{1} << kExactIntegerBits);

SAPWOOD_INLINE constexpr size_t words_in(CellFormat format) {
  return format == CellFormat::kWide ? 2 : 1;
}

template <CellFormat Format>
SAPWOOD_INLINE void pack(Sums sums, uint64_t* cell) {
  const auto g = static_cast<uint64_t>(sums.g), h = static_cast<uint64_t>(sums.h),
             rows = static_cast<uint64_t>(sums.rows);
  if constexpr (Format == CellFormat::kNarrow) {
    cell[0] = g << (kNarrowHessianField + kRowField) | h << kRowField | rows;
  } else if constexpr (Format == CellFormat::kUnitHessian) {
    cell[0] = g << kRowField | rows;
  } else {
    cell[0] = h << kRowField | rows;
    cell[1] = g;
  }
}

template <CellFormat Format>
SAPWOOD_INLINE Sums unpack(const uint64_t* cell) {
  const auto word = static_cast<int64_t>(cell[0]);
  const int64_t rows = word & kRowsPerFlush;
  if constexpr (Format == CellFormat::kNarrow) {
    return {word >> (kNarrowHessianField + kRowField),
            word >> kRowField & ((int64_t{1} << kNarrowHessianField) - 1), rows};
  } else if constexpr (Format == CellFormat::kUnitHessian) {
    return {word >> kRowField, rows, rows};
  } else {
    return {static_cast<int64_t>(cell[1]), static_cast<int64_t>(cell[0] >> kRowField), rows};
  }
}

// Multipliers, both powers of two, that turn a gradient and a Hessian into fixed point.
struct Scales {
  double g = 1;
  double h = 1;
};

// Statistics of a tree's quantized gradients, for judging the format and the noise. The fields add
// across rows and workers.
struct GradientProfile {
  int64_t flattened = 0;  // rows with a non-zero value below one quantization step
  int64_t squares = 0;    // the sum of squared gradients, on Quantizer::square_scale
  int64_t hessians = 0;   // the sum of the rounded Hessians

  SAPWOOD_INLINE GradientProfile operator+(GradientProfile other) const {
    return {flattened + other.flattened, squares + other.squares, hessians + other.hessians};
  }
};

struct Quantizer {
  CellFormat format = CellFormat::kWide;
  Scales scales;
  double square_scale = 1;
  RandomKey key;

  // Stochastic rounding: rounds up with a probability equal to the fraction, so sums are unbiased.
  SAPWOOD_INLINE Sums round(Gradient gradient, RowId row) const {
    const uint32_t draw = key.draw(row);
    const double g_dither = (static_cast<int32_t>(draw >> 16) - 32767.5) * 0x1p-16;
    const double h_dither = (static_cast<int32_t>(draw & 0xffff) - 32767.5) * 0x1p-16;
    return {nearest_integer(gradient.g * scales.g + g_dither),
            nearest_integer(gradient.h * scales.h + h_dither), 1};
  }

  // Writes one row's cell, and returns its share of the profile.
  template <CellFormat Format>
  SAPWOOD_INLINE GradientProfile write(Gradient gradient, RowId row, uint64_t* cell) const {
    const Sums sums = round(gradient, row);
    pack<Format>(sums, cell);
    return {Format == CellFormat::kNarrow ? flattens(gradient) : 0, square(gradient),
            Format == CellFormat::kUnitHessian ? 1 : sums.h};
  }

  SAPWOOD_INLINE int64_t flattens(Gradient gradient) const {
    const double g = magnitude(gradient.g * scales.g), h = gradient.h * scales.h;
    return ((g < 1) & (g > 0)) | ((h < 1) & (h + g > 0)) ? 1 : 0;
  }

  SAPWOOD_INLINE int64_t square(Gradient gradient) const {
    const double g = gradient.g;
    return nearest_integer(g * g * square_scale);
  }
};

// One column's histogram: three arrays of `bins` totals, one after another.
struct Histogram {
  static constexpr size_t kBinMultiple = 8;  // `bins` is padded to this, with empty bins

  int64_t* totals = nullptr;
  size_t bins = 0;

  SAPWOOD_INLINE int64_t* g() const { return totals; }
  SAPWOOD_INLINE int64_t* h() const { return totals + bins; }
  SAPWOOD_INLINE int64_t* rows() const { return totals + 2 * bins; }
  SAPWOOD_INLINE size_t words() const { return 3 * bins; }

  SAPWOOD_INLINE Sums at(size_t bin) const { return {g()[bin], h()[bin], rows()[bin]}; }
  SAPWOOD_INLINE void set(size_t bin, Sums sums) const {
    g()[bin] = sums.g;
    h()[bin] = sums.h;
    rows()[bin] = sums.rows;
  }
  SAPWOOD_INLINE void add(size_t bin, Sums sums) const {
    g()[bin] += sums.g;
    h()[bin] += sums.h;
    rows()[bin] += sums.rows;
  }
};

}  // namespace sapwood
