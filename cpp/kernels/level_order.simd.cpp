#include "kernels/level_order.hpp"

#include "base/read_ahead.hpp"

namespace sapwood {
namespace {

LevelTotals add_up(Histogram levels) {
  int64_t g = 0, h = 0, rows = 0, count = 0, common_rows = 0, roots = 0;
  for (size_t bin = 1; bin < levels.bins; ++bin) {
    const LevelTotals own = LevelTotals::of(levels.at(bin));
    g += own.sums.g, h += own.sums.h, rows += own.sums.rows;
    count += own.levels, common_rows += own.common_rows, roots += own.roots;
  }
  return {{g, h, rows}, count, common_rows, roots};
}

// The ratio of empty sums is the one that rare levels get.
uint8_t put_in_buckets(Histogram levels, LevelOrder order, double* __restrict ratios,
                       uint8_t* __restrict ranks) {
  constexpr size_t kLanes = Histogram::kBinMultiple;
  using Lanes = double __attribute__((vector_size(16), aligned(8)));
  const int64_t* rows = levels.rows();
  int64_t any_rare = 0;
  for (size_t bin = 1; bin < levels.bins; ++bin) {
    const double ratio = order.ratio(levels.at(bin));
    ratios[bin] = rows[bin] > 0 ? ratio : kNaN;
    any_rare |= (rows[bin] > 0) & (rows[bin] < kRareRows) ? -1 : 0;
  }
  ratios[0] = kNaN;
  Lanes lows[kLanes / 2], highs[kLanes / 2];
  for (size_t k = 0; k < kLanes / 2; ++k) lows[k] = Lanes{} + kInfinity, highs[k] = -lows[k];
  for (size_t bin = 0; bin < levels.bins; bin += kLanes) {
#pragma GCC unroll 4
    for (size_t k = 0; k < kLanes / 2; ++k) {
      const Lanes own = *reinterpret_cast<const Lanes*>(ratios + bin + 2 * k);
      lows[k] = own < lows[k] ? own : lows[k];
      highs[k] = own > highs[k] ? own : highs[k];
    }
  }
  double low = kInfinity, high = -kInfinity;
  for (size_t k = 0; k < kLanes; ++k)
    low = smaller(low, lows[k / 2][k % 2]), high = larger(high, highs[k / 2][k % 2]);
  order.span(low, high);
  for (size_t bin = 0; bin < levels.bins; ++bin) {
    const BinId bucket = order.bucket(larger(ratios[bin], low));
    ranks[bin] = static_cast<uint8_t>(ratios[bin] >= low ? bucket : 0);
  }
  return any_rare ? static_cast<uint8_t>(order.bucket(order.ratio({}))) : 0;
}

// Repeated adds to one bin would each wait for the last store, so the levels of `crowded_rank` are
// summed apart, in vectors.
void add_by_rank(Histogram levels, const uint8_t* ranks, uint8_t crowded_rank, Histogram ranked) {
  constexpr size_t kRun = 512;
  for (size_t first = 0; first < levels.bins; first += kRun) {
    const size_t end = smaller(first + kRun, levels.bins);
    uint32_t others[kRun];  // bin << 8 | rank
    size_t count = 0;
#pragma GCC unroll 8
    for (size_t bin = first; bin < end; ++bin) {
      others[count] = static_cast<uint32_t>(bin << 8) | ranks[bin];
      count += (ranks[bin] != 0) & (ranks[bin] != crowded_rank);
    }
    for_each_read_ahead(others, count,
                        [&](size_t, size_t item) { ranked.add(item & 255, levels.at(item >> 8)); });
  }
  if (crowded_rank == 0) return;
  int64_t g = 0, h = 0, rows = 0;
  for (size_t bin = 0; bin < levels.bins; ++bin) {
    const int64_t mask = ranks[bin] == crowded_rank ? -1 : 0;
    g += levels.g()[bin] & mask, h += levels.h()[bin] & mask, rows += levels.rows()[bin] & mask;
  }
  ranked.add(crowded_rank, {g, h, rows});
}

}  // namespace

template <Isa>
LevelOrderKernels LevelOrderKernels::compiled() {
  return {sapwood::add_up, sapwood::put_in_buckets, sapwood::add_by_rank};
}
template LevelOrderKernels LevelOrderKernels::compiled<kCompiledIsa>();

}  // namespace sapwood
