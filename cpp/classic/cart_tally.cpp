#include "classic/cart_tally.hpp"

#include <array>
#include <bit>
#include <cstring>
#include <utility>

namespace sapwood::cart {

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
  room_.resize(ranks + 1);
  gains_.resize(ranks);
}

std::optional<Split> Tally::search(const NodeTargets& node, FeatureId feature, RandomKey key) {
  const RankedColumn& column = problem_.table.columns[feature];
  const size_t ranks = column.missing + 1;
  node_ = &node;
  pairs_ = ceil_div(node.total.sums.size(), 2);
  const bool marks = node.cases.size() < 2 * ranks * pairs_;
  const auto count_from = [&](const auto* codes, size_t step) {
    marks ? count<true>(codes, step) : count<false>(codes, step);
  };
  const RankedTable& table = problem_.table;
  if (table.by_row.size() > 0 && column.codes.index() == 0 && node.cases.size() <= most_by_row_) {
    count_from(&table.by_row[feature], problem_.width());
  } else {
    std::visit([&](auto codes) { count_from(codes.data(), 1); }, column.codes);
  }
  marks ? list_marked(ranks) : list_filled(ranks);

  std::optional<Split> split;
  if (present_.size() > 1) {
    split = column.categorical ? search_levels(column) : search_numbers(column, key);
    split->feature = feature;
  }
  for (size_t pair = 0; pair < pairs_; ++pair) {
    for (const Rank rank : present_) cells_[rank * pairs_ + pair] = Pair{};
  }
  if (limited_) {
    for (const Rank rank : present_) rows_[rank] = 0;
  }
  return split;
}

// The ranks of a run of cases are fetched before any is counted, so that their waits for memory
// overlap. Then a few cells are found before any is added to, so that no load waits on a store.
template <bool kMarks, class Code>
void Tally::count(const Code* codes, size_t step) {
  constexpr size_t kRun = 512, kGroup = 4;
  double* const weights = reinterpret_cast<double*>(cells_.data());
  const uint32_t* const slots = node_->slot_of_output.data();
  const auto stride = static_cast<uint32_t>(2 * pairs_);
  for (size_t begin = 0; begin < node_->cases.size(); begin += kRun) {
    const Case* const cases = &node_->cases[begin];
    const size_t count = std::min(kRun, node_->cases.size() - begin);
    uint32_t ranks[kRun];
    for (size_t i = 0; i < count; ++i) ranks[i] = codes[cases[i].row * step];
    const auto add_all = [&](const auto& cell_of, const auto& amount_of) {
      size_t i = 0;
      for (; i + kGroup <= count; i += kGroup) {
        const std::array cells{cell_of(i), cell_of(i + 1), cell_of(i + 2), cell_of(i + 3)};
        for (size_t k = 0; k < kGroup; ++k) *cells[k] += amount_of(i + k);
      }
      for (; i < count; ++i) *cell_of(i) += amount_of(i);
    };
    if (problem_.classifies) {
      add_all([&](size_t i) { return &weights[ranks[i] * stride + slots[cases[i].label]]; },
              [&](size_t i) { return cases[i].weight; });
    } else {
      add_all([&, cells = cells_.data()](size_t i) { return &cells[ranks[i]]; },
              [&, y = &node_->y[begin]](size_t i) { return Pair{1, y[i]} * cases[i].weight; });
    }
    for (size_t i = 0; i < count && kMarks; ++i) marks_[ranks[i]] = 1;
    for (size_t i = 0; i < count && limited_; ++i) ++rows_[ranks[i]];
  }
}

void Tally::list_marked(size_t ranks) {
  Rank* next = room_.data();
  for (size_t index = 0; index < ceil_div(ranks, 64); ++index) {
    uint64_t eights[8], word = 0;
    std::memcpy(eights, &marks_[index * 64], sizeof eights);
    std::memset(&marks_[index * 64], 0, sizeof eights);
    // The product gathers the low bit of each of eight bytes into the top one.
    for (size_t k = 0; k < 8; ++k) word |= (eights[k] * 0x0102'0408'1020'4080 >> 56) << 8 * k;
    for (; word != 0; word &= word - 1) {
      *next++ = static_cast<Rank>(index * 64 + size_t(std::countr_zero(word)));
    }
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
    shares[k] = Pair{sums[2 * k], 2 * k + 1 < sums.size() ? sums[2 * k + 1] : 0} * scale;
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
