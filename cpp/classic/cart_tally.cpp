#include "classic/cart_tally.hpp"

#include <utility>

namespace sapwood::cart {
namespace {

// Adds amount(place) to *cell(rank, place) for each item. A few cells are found before any is
// written, since on some machines a load waits until the address of every earlier store is known.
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

}  // namespace

Tally::Tally(const Problem& problem, const Settings& settings, const Limits& limits)
    : problem_(problem),
      limits_(limits),
      random_(settings.random_splits),
      limited_(limits.leaf_rows > 1 || limits.leaf_weight > 0),
      most_by_row_(problem.table.rows / 32) {
  const bool is_variance =
      settings.criterion == Criterion::kGini || settings.criterion == Criterion::kSquares;
  const bool applies = is_variance && problem.targets == 1 && settings.max_surrogates == 0;
  size_t ranks = 0;
  for (const RankedColumn& column : problem.table.columns) {
    const bool is_free =
        problem.extras.monotone.empty() || !problem.extras.monotone[usable_.size()];
    usable_.push_back(applies && is_free && column.is_coded() && column.missing < kMostRanks &&
                      (!column.categorical || (problem.outputs() <= 2 && !random_)));
    if (usable_.back()) ranks = std::max<size_t>(ranks, column.missing + 1);
  }
  cells_.resize(ranks * ceil_div(std::min<size_t>(problem.outputs(), kMostClasses), 2));
  rows_.resize(ranks);
  room_.resize(ranks + 4);
  gains_.resize(ranks);
}

void Tally::fetch(const NodeTargets& node, std::span<const FeatureId> features) {
  constexpr size_t kAhead = 6;
  const size_t count = node.cases.size(), width = problem_.width();
  const uint8_t* const table = problem_.table.by_row.data();
  has_fetched_ = table && count <= most_by_row_;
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

std::optional<Split> Tally::search(const NodeTargets& node, FeatureId feature, size_t place,
                                   RandomKey key) {
  const RankedColumn& column = problem_.table.columns[feature];
  const size_t ranks = column.missing + 1, rows = node.cases.size();
  node_ = &node;
  pairs_ = ceil_div(node.total.sums.size(), 2);
  const bool marks = rows < 2 * ranks * pairs_;
  size_t counted = 0;
  if (place != kNone && has_fetched_ && column.codes.index() == 0) {
    const auto rank_of = [own = &fetched_[place * rows]](size_t i) { return own[i]; };
    counted = count(rank_of, column.usual, marks);
  } else {
    std::visit(
        [&](auto codes) {
          const auto rank_of = [codes, cases = node.cases](size_t i) {
            return codes[cases[i].row];
          };
          counted = count(rank_of, column.usual, marks);
        },
        column.codes);
  }
  if (counted == 0) return std::nullopt;
  if (counted < rows) {  // so that it is listed
    cells_[column.usual * pairs_][0] = 1;
    marks_[column.usual / 64] |= uint64_t{marks} << column.usual % 64;
  }
  marks ? list_marked(ranks) : list_filled(ranks);
  if (counted < rows) fill_in(column.usual, rows - counted);

  std::optional<Split> split;
  if (present_.size() > 1) {
    split = column.categorical ? search_levels(column) : search_numbers(column, key);
    split->feature = feature;
  }
  for (size_t pair = 0, pairs = pairs_; pair < pairs; ++pair) {
    Pair* const cells = cells_.data() + pair;
#pragma GCC unroll 4
    for (const size_t rank : present_) cells[rank * pairs] = Pair{};
  }
  if (limited_) {
    for (const Rank rank : present_) rows_[rank] = 0;
  }
  return split;
}

// Returns how many cases it counted: those whose rank is not `skipped`. The ranks of a run are read
// before any is counted, so that their waits for memory overlap.
template <class Ranks>
size_t Tally::count(const Ranks& rank_of, Rank skipped, bool marks) {
  constexpr size_t kRun = 512;
  double* const weights = reinterpret_cast<double*>(cells_.data());
  const uint32_t* const slots = node_->slot_of_output.data();
  const size_t stride = 2 * pairs_;
  size_t counted = 0;
  for (size_t begin = 0; begin < node_->cases.size(); begin += kRun) {
    const Case* const cases = &node_->cases[begin];
    const size_t length = std::min(kRun, node_->cases.size() - begin);
    uint32_t items[kRun];  // a rank, with a place in the run above it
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
    if (marks)
      for_each([&](size_t rank, size_t) { marks_[rank / 64] |= uint64_t{1} << rank % 64; });
    if (limited_) for_each([&](size_t rank, size_t) { ++rows_[rank]; });
  }
  return counted;
}

// Gives a rank that was skipped what the others leave of the node.
void Tally::fill_in(Rank rank, size_t rows) {
  const std::vector<double>& sums = node_->total.sums;
  cells_[rank * pairs_] = Pair{};
  for (size_t pair = 0; pair < pairs_; ++pair) {
    Pair rest = problem_.classifies ? pair_of(sums, pair) : Pair{node_->total.weight, sums[0]};
    for (const Rank other : present_) rest -= cells_[other * pairs_ + pair];
    cells_[rank * pairs_ + pair] = rest;
  }
  if (limited_) rows_[rank] = static_cast<uint32_t>(rows);
}

// Four marks are taken at a time, there or not, since a loop's end is dearer than a few steps.
void Tally::list_marked(size_t ranks) {
  Rank* next = room_.data();
  for (size_t index = 0; index < ceil_div(ranks, 64); ++index) {
    uint64_t word = std::exchange(marks_[index], 0);
    do {
      for (int step = 0; step < 4; ++step, word &= word - 1) {
        *next = static_cast<Rank>(index * 64 + size_t(__builtin_ctzll(word | uint64_t{1} << 63)));
        next += word != 0;
      }
    } while (word != 0);
  }
  present_ = {room_.data(), next};
}

void Tally::list_filled(size_t ranks) {
  Rank* next = room_.data();
  for (Rank rank = 0; rank < ranks; ++rank) {
    Pair sum = {};
    for (size_t pair = 0; pair < pairs_; ++pair) sum += cells_[rank * pairs_ + pair];
    *next = rank;
    next += (sum[0] != 0) | (sum[1] != 0);
  }
  present_ = {room_.data(), next};
}

Split Tally::search_numbers(const RankedColumn& column, RandomKey key) {
  const bool has_missing = present_.back() == column.missing;
  std::span<const Rank> order = present_;
  const auto known = order.first(order.size() - has_missing);
  const bool draws = random_ && known.size() > 1;
  double drawn = 0;
  Rank pools[3];
  if (draws) {
    drawn = column.threshold(known.front(), known.back(), key.draw(0) * 0x1p-32);
    const auto is_below = [&](Rank rank) { return column.values[rank] <= drawn; };
    const auto above = std::ranges::partition_point(known, is_below);
    pool({known.begin(), above});
    pool({above, known.end()});
    pools[0] = known.front(), pools[1] = *above, pools[2] = column.missing;
    order = {pools, 2u + has_missing};
  }

  Cut cut = scan(order);
  Split split{.threshold = drawn};
  if (has_missing) {
    split.missing_side = 1;
    order_.assign(1, column.missing);
    order_.insert(order_.end(), order.begin(), order.end() - 1);
    const Cut other = scan(order_);
    if (other.gain > cut.gain + node_->tolerance && other.first_right > 1) {
      cut = {other.gain, other.first_right - 1};
      split.missing_side = 0;
    }
  }
  if (!cut) return {};
  split.gain = cut.gain;
  if (order[cut.first_right] == column.missing) {
    split.threshold = kInfinity;
  } else if (!draws) {
    split.low = order[cut.first_right - 1], split.high = order[cut.first_right];
  }
  return split;
}

// The side with the lower mean is the left.
Split Tally::search_levels(const RankedColumn& column) {
  for (const Rank rank : present_) {
    const Pair cell = cells_[rank];
    gains_[rank] = problem_.classifies ? cell[0] / (cell[0] + cell[1]) : cell[1] / cell[0];
  }
  order_.assign(present_.begin(), present_.end());
  std::ranges::sort(order_, {}, [&](Rank rank) { return std::pair(gains_[rank], rank); });
  const Cut cut = scan(order_);
  if (!cut) return {};
  const bool flips = problem_.classifies && cut.gain > node_->tolerance;
  for (size_t i = 0; i < order_.size(); ++i) gains_[order_[i]] = (i >= cut.first_right) != flips;

  Split split{.gain = cut.gain};
  const bool has_missing = present_.back() == column.missing;
  if (has_missing) split.missing_side = static_cast<uint32_t>(gains_[column.missing]);
  const auto known = present_.first(present_.size() - has_missing);
  split.words.reserve(2 * known.size());
  split.words.assign(known.begin(), known.end());
  for (const Rank rank : known) split.words.push_back(static_cast<uint32_t>(gains_[rank]));
  return split;
}

// Adds the others' cells to the first's.
void Tally::pool(std::span<const Rank> ranks) {
  for (size_t pair = 0; pair < pairs_; ++pair) {
    Pair sum = {};
    for (const Rank rank : ranks) sum += cells_[rank * pairs_ + pair];
    cells_[ranks[0] * pairs_ + pair] = sum;
  }
  if (!limited_) return;
  for (const Rank rank : ranks.subspan(1)) rows_[ranks[0]] += rows_[rank];
}

// advance(cell) moves a cell to the left side, and returns that side's weight and |d|^2.
template <class Advance>
Cut Tally::scan(std::span<const Rank> order, const Advance& advance) {
  const double weight = node_->total.weight;
  double best = -kInfinity;
  double* const gains = gains_.data();
  for (size_t i = 0, rows = 0; i + 1 < order.size(); ++i) {
    const auto [left, squares] = advance(&cells_[order[i] * pairs_]);
    double gain = squares / (left * (weight - left)) * weight;
    if (limited_) {
      rows += rows_[order[i]];
      const bool fits = std::min(rows, node_->cases.size() - rows) >= limits_.leaf_rows &&
                        std::min(left, weight - left) >= limits_.leaf_weight;
      if (!fits) gain = -kInfinity;
    }
    best = larger(best, gains[i] = gain);
  }
  if (best == -kInfinity) return {};
  size_t first = 0;
  while (gains[first] < best - node_->tolerance) ++first;
  return {gains[first], first + 1};
}

// The lowest cut wins a tie.
Cut Tally::scan(std::span<const Rank> order) {
  const std::vector<double>& sums = node_->total.sums;
  const double scale = 1 / node_->total.weight;
  double left = 0, gap = 0;
  if (!problem_.classifies) {
    return scan(order, [&, mean = sums[0] * scale](const Pair* cell) {
      gap += (*cell)[1] - (*cell)[0] * mean;
      return std::pair(left += (*cell)[0], gap * gap);
    });
  }
  if (pairs_ == 1) {
    return scan(order, [&, first = sums[0] * scale, second = sums[1] * scale](const Pair* cell) {
      gap += (*cell)[1] * first - (*cell)[0] * second;
      return std::pair(left += (*cell)[0] + (*cell)[1], 2 * gap * gap);
    });
  }
  Pair shares[kMostClasses / 2], gaps[kMostClasses / 2];
  const size_t pairs = pairs_;
  for (size_t k = 0; k < pairs; ++k) {
    shares[k] = pair_of(sums, k) * scale;
    gaps[k] = Pair{};
  }
  return scan(order, [&](const Pair* cell) {
    Pair weights = {}, squares = {};
    for (size_t k = 0; k < pairs; ++k) weights += cell[k];
    const double weight = weights[0] + weights[1];
    for (size_t k = 0; k < pairs; ++k) {
      gaps[k] += cell[k] - shares[k] * weight;
      squares += gaps[k] * gaps[k];
    }
    return std::pair(left += weight, squares[0] + squares[1]);
  });
}

}  // namespace sapwood::cart
