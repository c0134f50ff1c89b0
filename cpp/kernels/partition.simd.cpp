#include "kernels/partition.hpp"

#include "base/intrinsics.hpp"
#include "base/read_ahead.hpp"

namespace sapwood {
namespace {

// Branchless partitioning: each row is written to both sides, and only its own side advances.
struct Sides {
  LocalRow* left;
  LocalRow* right;

  SAPWOOD_INLINE void put(LocalRow row, bool goes_left) {
    *left = row;
    *right = row;
    left += goes_left;
    right += !goes_left;
  }

  SAPWOOD_INLINE size_t join(LocalRow* rows, const LocalRow* scratch) const {
    __builtin_memcpy(left, scratch, static_cast<size_t>(right - scratch) * sizeof(LocalRow));
    return static_cast<size_t>(left - rows);
  }
};

size_t list_rows(RowSample sample, RowId first, size_t count, LocalRow* rows, LocalRow* scratch) {
  if (sample.keeps_all()) {
    for (size_t i = 0; i < count; ++i) rows[i] = static_cast<LocalRow>(i);
    return count;
  }
  constexpr uint32_t kRunRows = 256;
  Sides sides{rows, scratch};
  for (uint32_t start = 0; start < count; start += kRunRows) {
    bool kept[kRunRows];
    const auto length = static_cast<uint32_t>(smaller<size_t>(kRunRows, count - start));
    if (sample.factors) {
      for (uint32_t i = 0; i < length; ++i) kept[i] = sample.keeps(first + start + i);
    } else {
      for (uint32_t i = 0; i < kRunRows; ++i) kept[i] = sample.draws(first + start + i);
    }
    for (size_t i = 0; i < length; ++i) sides.put(static_cast<LocalRow>(start + i), kept[i]);
  }
  return sides.join(rows, scratch);
}

template <class Bin, bool Subset>
struct Test {
  static constexpr size_t kLine = 64 / sizeof(Bin);

  Route route;

  SAPWOOD_INLINE const Bin* bins() const { return reinterpret_cast<const Bin*>(route.column); }

  SAPWOOD_INLINE bool sends_left(LocalRow row) const {
    return Subset ? route.subset_sends_left(bins()[row]) : route.cut_sends_left(bins()[row]);
  }

  // For up to 256 rows: 255 for each that goes left, and otherwise 0.
  SAPWOOD_INLINE void sends_left(const LocalRow* rows, size_t count,
                                 uint8_t* __restrict out) const {
    Bin own[256];
#pragma GCC unroll 8
    for (size_t i = 0; i < count; ++i) own[i] = bins()[rows[i]];
    const Bin first = !route.missing_left;
    const auto last = static_cast<Bin>(smaller<uint32_t>(route.last_left, Bin(-1)) - first);
    for (size_t i = 0; i < count; ++i) {
      out[i] = (Subset ? route.subset_sends_left(own[i]) : static_cast<Bin>(own[i] - first) <= last)
                   ? 255
                   : 0;
    }
  }

  // Prefetches all the cache lines that these ascending rows will read.
  SAPWOOD_INLINE void fetch(const LocalRow* rows, size_t count) const {
    if (count == 0) return;
    if (count * kLine < size_t{rows[count - 1]} - rows[0]) {
      for (size_t i = 0; i < count; ++i) __builtin_prefetch(bins() + rows[i], 0, 2);
    } else {
      for (size_t row = rows[0]; row <= rows[count - 1]; row += kLine) {
        __builtin_prefetch(bins() + row, 0, 2);
      }
    }
  }

#ifdef __AVX512F__
  SAPWOOD_INLINE __mmask16 sends_left(__m512i bin) const {
    if constexpr (Subset) {
      const __m512i word =
          _mm512_i32gather_epi32(_mm512_srli_epi32(bin, 5), route.against_missing, 4);
      const __mmask16 against =
          _mm512_test_epi32_mask(_mm512_rorv_epi32(word, bin), _mm512_set1_epi32(1));
      return against ^ (route.missing_left ? 0xffff : 0);
    } else {
      const int first_left = !route.missing_left;
      return _mm512_cmple_epu32_mask(_mm512_sub_epi32(bin, _mm512_set1_epi32(first_left)),
                                     _mm512_set1_epi32(route.last_left - first_left));
    }
  }
#endif
};

template <class Use>
SAPWOOD_INLINE void with_test(const Route& route, const Use& use) {
  if (route.against_missing == nullptr) {
    route.wide ? use(Test<uint16_t, false>{route}) : use(Test<uint8_t, false>{route});
  } else {
    route.wide ? use(Test<uint16_t, true>{route}) : use(Test<uint8_t, true>{route});
  }
}

#ifdef __AVX512F__
// Stores a whole vector. On the left side that overwrites only rows that have already been loaded.
SAPWOOD_INLINE void put_some(LocalRow*& side, __m512i rows, __mmask16 chosen) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(side),
                      _mm512_cvtepi32_epi16(_mm512_mask_compress_epi32(rows, chosen, rows)));
  side += __builtin_popcount(chosen);
}
#elif defined(__AVX2__)
// For each choice among eight rows, the shuffle that brings the chosen ones to the front.
struct Shuffles {
  alignas(16) uint16_t of[256][8] = {};

  constexpr Shuffles() {
    for (size_t chosen = 0; chosen < 256; ++chosen) {
      for (size_t lane = 0, count = 0; lane < 8; ++lane) {
        if (chosen >> lane & 1) of[chosen][count++] = static_cast<uint16_t>(lane * 0x202 + 0x100);
      }
    }
  }
};
constexpr Shuffles kShuffles;

SAPWOOD_INLINE __m128i chosen_of(__m128i rows, uint8_t chosen) {
  return _mm_shuffle_epi8(rows,
                          _mm_load_si128(reinterpret_cast<const __m128i*>(kShuffles.of[chosen])));
}
#endif

size_t partition(const Route& route, LocalRow* rows, size_t count, LocalRow* scratch) {
  Sides sides{rows, scratch};
  with_test(route, [&](const auto test) {
    test.fetch(rows, count);
    size_t i = 0;
#ifdef __AVX512F__
    // Plain loads fetch the bins, since a gather instruction takes several times as long.
    for (alignas(64) uint32_t bins[256]; count - i >= 16;) {
      const size_t run = smaller<size_t>(256, (count - i) & ~size_t{15});
#pragma GCC unroll 16
      for (size_t j = 0; j < run; ++j) bins[j] = test.bins()[rows[i + j]];
      for (size_t j = 0; j < run; j += 16, i += 16) {
        const __m512i some =
            _mm512_cvtepu16_epi32(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(rows + i)));
        const __mmask16 left = test.sends_left(_mm512_load_si512(bins + j));
        put_some(sides.left, some, left);
        put_some(sides.right, some, static_cast<__mmask16>(~left));
      }
    }
#elif defined(__AVX2__)
    // Each step reads all that it needs before it writes, so that no load waits on a store.
    for (alignas(32) uint8_t goes_left[256]; count - i >= 16;) {
      const size_t run = smaller<size_t>(256, (count - i) & ~size_t{15});
      test.sends_left(rows + i, run, goes_left);
      for (size_t j = 0; j < run; j += 16, i += 16) {
        const int left = _mm_movemask_epi8(_mm_load_si128(reinterpret_cast<const __m128i*>(goes_left + j)));
        __m128i chosen[2][2];
        for (int half = 0; half < 2; ++half) {
          const __m128i some = _mm_loadu_si128(reinterpret_cast<const __m128i*>(rows + i) + half);
          chosen[half][0] = chosen_of(some, static_cast<uint8_t>(left >> 8 * half));
          chosen[half][1] = chosen_of(some, static_cast<uint8_t>(~left >> 8 * half));
        }
        for (int half = 0; half < 2; ++half) {
          const int lefts = __builtin_popcount(left >> 8 * half & 255);
          _mm_storeu_si128(reinterpret_cast<__m128i*>(sides.left), chosen[half][0]);
          _mm_storeu_si128(reinterpret_cast<__m128i*>(sides.right), chosen[half][1]);
          sides.left += lefts, sides.right += 8 - lefts;
        }
      }
    }
#endif
#pragma GCC unroll 4
    for (; i < count; ++i) sides.put(rows[i], test.sends_left(rows[i]));
  });
  return sides.join(rows, scratch);
}

void label(const Route& route, const LocalRow* rows, size_t count, NodeId left,
           NodeId* __restrict leaves) {
  with_test(route, [&](const auto test) {
    test.fetch(rows, count);
    for (size_t first = 0; first < count; first += 256) {
      alignas(32) uint8_t goes_left[256];
      const size_t run = smaller<size_t>(256, count - first);
      test.sends_left(rows + first, run, goes_left);
      for_each_read_ahead(rows + first, run, [&](size_t i, size_t row) {
        leaves[row] = left + 1 + static_cast<std::int8_t>(goes_left[i]);
      });
    }
  });
}

}  // namespace

template <Isa>
PartitionKernels PartitionKernels::compiled() {
  return {sapwood::list_rows, sapwood::partition, sapwood::label};
}
template PartitionKernels PartitionKernels::compiled<kCompiledIsa>();

}  // namespace sapwood
