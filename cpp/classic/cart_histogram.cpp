#include "classic/cart_histogram.hpp"

#include <utility>

namespace sapwood::cart {
namespace {

// Adds amount(position) to *cell(rank, position) for each item. It computes several addresses
// before it stores to any, for the reason in base/read_ahead.hpp.
template <class Cell, class Amount>
void add_in_groups(std::span<const uint32_t> items, const Cell& cell, const Amount& amount) {
  constexpr size_t kGroup = 6;
  size_t i = 0;
  for (; i + kGroup <= items.size(); i += kGroup) {
    decltype(cell(0, 0)) cells[kGroup];
    decltype(amount(0)) amounts[kGroup];
    for (size_t k = 0; k < kGroup; ++k) {
      cells[k] = cell(items[i + k] & 0xffff, items[i + k] >> 16);
      amounts[k] = amount(items[i + k] >> 16);
    }
    for (size_t k = 0; k < kGroup; ++k) *cells[k] += amounts[k];
  }
  for (const uint32_t item : items.subspan(i))
    *cell(item & 0xffff, item >> 16) += amount(item >> 16);
}

// Writes the indices of the set bits to `next`, and clears them. It always takes four steps at a
// time, because a mispredicted loop exit costs more than a few wasted steps.
Rank* list_marked(std::span<uint64_t> marks, Rank* next) {
  for (size_t index = 0; index < marks.size(); ++index) {
    uint64_t word = std::exchange(marks[index], 0);
    do {
      for (int step = 0; step < 4; ++step, word &= word - 1) {
        *next = static_cast<Rank>(index * 64 + size_t(__builtin_ctzll(word | uint64_t{1} << 63)));
        next += word != 0;
      }
    } while (word != 0);
  }
  return next;
}

// Writes the ranks of the non-empty cells to `next`. Every case has a positive weight, so a cell is
// empty only if all its bits are 0.
SAPWOOD_INLINE Rank* list_filled(const Pair* cells, size_t pairs, size_t ranks, Rank* next) {
#pragma GCC unroll 4
  for (Rank rank = 0; rank < ranks; ++rank) {
    uint64_t bits = 0;
    for (size_t pair = 0; pair < pairs; ++pair, ++cells)
      bits |= bits_as<uint64_t>((*cells)[0]) | bits_as<uint64_t>((*cells)[1]);
    *next = rank;
    next += bits != 0;
  }
  return next;
}

}  // namespace

void Histogram::clear() const {
  if (present.empty()) return;
  if (const size_t span = present.back() - present[0] + 1; span < 2 * present.size() && span > 32) {
    std::fill_n(cell(present[0]), span * pairs, Pair{});
  } else {
    for (size_t pair = 0, step = pairs; pair < step; ++pair) {
      Pair* const own = cells + pair;
#pragma GCC unroll 4
      for (const size_t rank : present) own[rank * step] = Pair{};
    }
  }
  if (!rows) return;
  for (const Rank rank : present) rows[rank] = 0;
}

HistogramBuilder::HistogramBuilder(const Problem& problem, size_t ranks, bool counts_rows)
    : problem_(problem), present_(ranks + 4) {
  if (ranks > 0 && problem.outputs() <= kMaxBatchClasses)
    ranks = std::max(ranks, kMaxBatch * kByteRanks);
  cells_.resize(ranks * ceil_div(std::min<size_t>(problem.outputs(), kMaxClasses), 2));
  rows_.resize(counts_rows ? ranks : 0);
}

void HistogramBuilder::fetch(const NodeTargets& node, std::span<const FeatureId> features) {
  constexpr size_t kAhead = 6;
  const size_t count = node.cases.size(), width = problem_.width();
  const uint8_t* const table = problem_.table.row_major.data();
  has_fetched_ = problem_.table.reads_row_major(count);
  if (!has_fetched_) return;
  if (fetched_.size() < features.size() * count) fetched_.resize(2 * features.size() * count);
  uint8_t* const fetched = fetched_.data();
  const bool prefetches = width <= 64 * features.size();
  for (size_t i = 0; i < count; ++i) {
    if (prefetches && i + kAhead < count) {
      const uint8_t* later = table + node.cases[i + kAhead].row * width;
      for (size_t line = 0; line < width; line += 64) __builtin_prefetch(later + line);
    }
    const uint8_t* row = table + node.cases[i].row * width;
    for (size_t k = 0; k < features.size(); ++k) fetched[k * count + i] = row[features[k]];
  }
}

void HistogramBuilder::begin(const NodeTargets& node, size_t ranks) {
  node_ = &node;
  pairs_ = ceil_div(node.total.sums.size(), 2);
  marks_ranks_ = 2 * node.cases.size() < ranks * pairs_;
}

Histogram HistogramBuilder::build(const NodeTargets& node, FeatureId feature, size_t position) {
  const RankedColumn& column = problem_.table.columns[feature];
  const size_t ranks = column.missing + 1, rows = node.cases.size();
  // With a majority rank most cases are skipped, so marking ranks pays at larger nodes too.
  begin(node, column.majority_rank == kNone ? ranks : 4 * ranks);
  size_t counted = 0;
  if (position != kNone && has_fetched_ && column.codes.index() == 0) {
    counted = accumulate([own = &fetched_[position * rows]](size_t i) { return own[i]; },
                         column.majority_rank);
  } else {
    problem_.table.with_codes(feature, rows, [&](auto codes) {
      const auto rank_of = [codes, cases = node.cases](size_t i) { return codes[cases[i].row]; };
      counted = accumulate(rank_of, column.majority_rank);
    });
  }
  if (counted == 0) return {};
  if (counted == rows) return list(0, ranks);
  cells_[column.majority_rank * pairs_][0] = 1;  // a placeholder, so that `list` includes it
  marks_[column.majority_rank / 64] |= uint64_t{marks_ranks_} << column.majority_rank % 64;
  const Histogram histogram = list(0, ranks);
  fill_by_subtraction(histogram, column.majority_rank, rows - counted);
  return histogram;
}

// Adds up the cases whose rank is not `skipped`, and returns how many there were. It loads the
// ranks of a whole run before it adds any, so that the cache misses overlap.
template <class Ranks>
size_t HistogramBuilder::accumulate(const Ranks& rank_of, Rank skipped) {
  constexpr size_t kRun = 512;
  double* const weights = reinterpret_cast<double*>(cells_.data());
  const uint32_t* const slots = node_->slot_of_output.data();
  const size_t stride = 2 * pairs_;
  size_t counted = 0;
  for (size_t begin = 0; begin < node_->cases.size(); begin += kRun) {
    const Case* const cases = &node_->cases[begin];
    const size_t length = std::min(kRun, node_->cases.size() - begin);
    uint32_t items[kRun];  // low 16 bits: the rank; high 16 bits: the index in the run
    size_t count = 0;
    if (skipped == kNone) {
      for (; count < length; ++count) items[count] = rank_of(begin + count) | uint32_t(count) << 16;
    } else {
#pragma GCC unroll 4
      for (uint32_t i = 0; i < length; ++i) {
        const Rank rank = rank_of(begin + i);
        items[count] = rank | i << 16;
        count += rank != skipped;
      }
    }
    counted += count;
    const auto for_each = [&](const auto& visit) {
      for (const uint32_t item : std::span(items, count)) visit(size_t{item & 0xffff}, item >> 16);
    };
    if (problem_.classifies) {
      add_in_groups(
          std::span(items, count),
          [=](size_t rank, size_t i) { return weights + rank * stride + slots[cases[i].label]; },
          [=](size_t i) { return cases[i].weight; });
    } else {
      add_in_groups(
          std::span(items, count),
          [cells = cells_.data()](size_t rank, size_t) { return cells + rank; },
          [=, y = &node_->y[begin]](size_t i) { return Pair{1, y[i]} * cases[i].weight; });
    }
    if (marks_ranks_)
      for_each([&](size_t rank, size_t) { marks_[rank / 64] |= uint64_t{1} << rank % 64; });
    if (!rows_.empty()) for_each([&](size_t rank, size_t) { ++rows_[rank]; });
  }
  return counted;
}

void HistogramBuilder::build_batch(const NodeTargets& node, std::span<const FeatureId> features) {
  begin(node, kByteRanks);
  const Case* const cases = node.cases.data();
  if (!problem_.classifies) {
    return build_batch<kMaxBatch>(features, [=, y = node.y.data()](size_t i) {
      return std::pair(size_t{0}, Pair{1, y[i]} * cases[i].weight);
    });
  }
  static constexpr Pair kOneHot[] = {{1, 0}, {0, 1}};
  build_batch<kMaxBatch>(features, [=, slots = node.slot_of_output.data()](size_t i) {
    const size_t slot = slots[cases[i].label];
    return std::pair(slot / 2, kOneHot[slot % 2] * cases[i].weight);
  });
}

// amount_of(position) returns which Pair of a cell the case adds to, and the amount. `Columns` is a
// template argument so that the loops over columns are unrolled.
template <size_t Columns, class Amount>
void HistogramBuilder::build_batch(std::span<const FeatureId> features, const Amount& amount_of) {
  if constexpr (Columns > 1) {
    if (features.size() < Columns) return build_batch<Columns - 1>(features, amount_of);
  }
  constexpr size_t kRun = 256;
  const std::span<const Case> cases = node_->cases;
  const uint8_t* codes[Columns];
  for (size_t k = 0; k < Columns; ++k)
    codes[k] = problem_.table.byte_codes(features[k], cases.size()).first;
  const size_t step = problem_.table.byte_codes(features[0], cases.size()).step, pairs = pairs_;
  Pair* const cells = cells_.data();
  for (size_t begin = 0; begin < cases.size(); begin += kRun) {
    const size_t length = std::min(kRun, cases.size() - begin);
    uint64_t ranks[kRun + 1];  // a byte for each column; the top byte is the Pair's index
    Pair amounts[kRun];
    ranks[0] = ranks[length] = 0;
    for (size_t i = 0; i < length; ++i) {
      const size_t at = cases[begin + i].row * step;
      const auto [pair, amount] = amount_of(begin + i);
      uint64_t own = pair << 56;
      for (size_t k = 0; k < Columns; ++k) own |= uint64_t{codes[k][at]} << 8 * k;
      ranks[i] = own, amounts[i] = amount;
    }
    // Each case's ranks are read a step early, for the reason in base/read_ahead.hpp.
    const auto for_each = [&](const auto& visit) {
      uint64_t next = ranks[0];
      for (size_t i = 0; i < length; ++i) {
        const uint64_t own = std::exchange(next, ranks[i + 1]);
        const Pair amount = amounts[i];
        for (size_t k = 0; k < Columns; ++k)
          visit(k * kByteRanks, own >> 8 * k & 255, own >> 56, amount);
      }
    };
    if (pairs == 1) {
      for_each(
          [=](size_t first, size_t rank, size_t, Pair amount) { (cells + first)[rank] += amount; });
    } else {
      for_each([=](size_t first, size_t rank, size_t pair, Pair amount) {
        cells[(first + rank) * pairs + pair] += amount;
      });
    }
    if (marks_ranks_) {
      for_each([marks = marks_](size_t first, size_t rank, size_t, Pair) {
        (marks + first / 64)[rank / 64] |= uint64_t{1} << rank % 64;
      });
    }
    if (!rows_.empty())
      for_each([rows = rows_.data()](size_t first, size_t rank, size_t, Pair) {
        ++(rows + first)[rank];
      });
  }
}

Histogram HistogramBuilder::batch_result(FeatureId feature, size_t position) {
  return list(position * kByteRanks, problem_.table.columns[feature].missing + 1);
}

// Returns the histogram whose cells start at index `first`, with its list of present ranks.
Histogram HistogramBuilder::list(size_t first, size_t ranks) {
  Pair* const cells = &cells_[first * pairs_];
  Rank* const begin = present_.data();
  Rank* const end = marks_ranks_  ? list_marked({marks_ + first / 64, ceil_div(ranks, 64)}, begin)
                    : pairs_ == 1 ? list_filled(cells, 1, ranks, begin)
                                  : list_filled(cells, pairs_, ranks, begin);
  return {pairs_, cells, rows_.empty() ? nullptr : &rows_[first], {begin, end}};
}

// Histogram subtraction: the skipped rank's cell is the node's total minus all the other cells.
void HistogramBuilder::fill_by_subtraction(const Histogram& histogram, Rank rank,
                                           size_t rows) const {
  const std::vector<double>& sums = node_->total.sums;
  *histogram.cell(rank) = Pair{};
  for (size_t pair = 0; pair < pairs_; ++pair) {
    Pair rest = problem_.classifies ? pair_of(sums, pair) : Pair{node_->total.weight, sums[0]};
    for (const Rank other : histogram.present) rest -= histogram.cell(other)[pair];
    histogram.cell(rank)[pair] = rest;
  }
  if (histogram.rows) histogram.rows[rank] = static_cast<uint32_t>(rows);
}

}  // namespace sapwood::cart
