// Types, constants and range helpers that every layer uses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

// Marks a function that is compiled into vector kernels and device code. It is always inlined, so
// the linker can never hand one instruction set's copy to a caller built for another.
#ifdef __CUDACC__
#define SAPWOOD_INLINE __host__ __device__ __forceinline__
#else
#define SAPWOOD_INLINE [[gnu::always_inline]] inline
#endif

namespace sapwood {

using std::int32_t;
using std::int64_t;
using std::size_t;
using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;
__extension__ using Int128 = __int128;

using FeatureId = uint32_t;  // a column of the schema
using LevelId = uint32_t;    // a category of one column
using BinId = uint16_t;
using NodeId = uint32_t;
using RowId = uint32_t;
using LocalRow = uint16_t;  // a row's index within its block

inline constexpr size_t kMaxRows = (size_t{1} << 31) - 1;
inline constexpr uint32_t kNone = ~uint32_t{0};
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// The half-open interval [begin, end).
struct Range {
  size_t begin = 0;
  size_t end = 0;

  SAPWOOD_INLINE size_t size() const { return end - begin; }
};

SAPWOOD_INLINE constexpr size_t ceil_div(size_t a, size_t b) { return (a + b - 1) / b; }
SAPWOOD_INLINE constexpr size_t round_up(size_t a, size_t b) { return ceil_div(a, b) * b; }

// The `index`th of `parts` nearly equal pieces of `whole`.
inline Range piece(Range whole, size_t index, size_t parts) {
  return {whole.begin + whole.size() * index / parts,
          whole.begin + whole.size() * (index + 1) / parts};
}

// The `index`th run of `length` items out of `total`; the last run may be shorter.
inline Range run(size_t index, size_t length, size_t total) {
  const size_t end = (index + 1) * length;
  return {index * length, end < total ? end : total};
}

}  // namespace sapwood
