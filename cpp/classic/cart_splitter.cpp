#include "classic/cart_splitter.hpp"

#include <cmath>
#include <numeric>

#include "data/cuts.hpp"

namespace sapwood::cart {
namespace {

constexpr size_t kMaxLevelsForAllSubsets = 16;
constexpr size_t kMaxLevelsForAllMedians = 6;  // each subset takes a pass over the rows
constexpr size_t kMaxOrders = 8;

void append(std::vector<Entry>& to, Entries entries, Rank rank) {
  for (const Entry entry : entries) to.push_back({rank, entry.position});
}

template <class Side>
class CriterionSplitter final : public SortSplitter {
 public:
  CriterionSplitter(const Problem& problem, const Settings& settings, const Limits& limits)
      : sweeper_(limits),
        random_(settings.random_splits),
        skips_missing_(settings.max_surrogates > 0),
        has_one_order_(Side::kAdditive && problem.targets == 1 && problem.outputs() <= 2) {}

  Split search(const NodeTargets& node, const SortedColumn& sorted, Constraint constraint,
               RandomKey key) override {
    node_ = &node;
    Split split = sorted.column.categorical ? search_levels(sorted, key)
                                            : search_numbers(sorted, constraint, key);
    split.feature = sorted.feature;
    return split;
  }

 private:
  bool improves(double gain, double best) const { return gain > best + node_->tolerance; }

  // The sorted entries with the implied cases added: as one merged entry if the criterion is
  // additive, or else one by one.
  Entries with_implied(const SortedColumn& sorted) {
    if constexpr (Side::kAdditive) {
      if (sorted.implied() == 0) return sorted.entries;
      sweeper_.imply(*node_, sorted.entries);
      with_implied_.assign(sorted.entries.begin(), sorted.entries.end());
      const Rank rank = sorted.column.implied;
      with_implied_.insert(std::ranges::lower_bound(with_implied_, rank, {}, &Entry::rank),
                           {rank, kImpliedPosition});
      return with_implied_;
    }
    return sorted.in_full(with_implied_);
  }

  // Draws a random threshold, and re-ranks the non-missing entries as 1 if above it, or else 0.
  double draw_threshold(const RankedColumn& column, Entries& entries, RandomKey key) {
    const Entries known = known_of(entries, column);
    const double threshold =
        column.threshold(known.front().rank, known.back().rank, key.draw(0) * 0x1p-32);
    drawn_.assign(entries.begin(), entries.end());
    for (size_t i = 0; i < known.size(); ++i)
      drawn_[i].rank = column.value(known[i].rank) > threshold;
    entries = drawn_;
    return threshold;
  }

  Split search_numbers(const SortedColumn& sorted, Constraint constraint, RandomKey key) {
    const RankedColumn& column = sorted.column;
    Entries entries = with_implied(sorted);
    const size_t known = known_of(entries, column).size();
    const bool draws = random_ && entries[0].rank != entries[known - 1].rank;
    const double drawn = draws ? draw_threshold(column, entries, key) : 0;
    const auto sweep = [&](Entries some) {
      return sweeper_.sweep(*node_, some, constraint, sorted.implied() > 0);
    };

    Cut cut = sweep(skips_missing_ ? entries.first(known) : entries);
    uint32_t missing_side = kNone;
    if (known < entries.size() && !skips_missing_) {
      missing_side = 1;
      ordered_.clear();
      append(ordered_, entries.subspan(known), entries[0].rank);
      ordered_.insert(ordered_.end(), entries.begin(), entries.begin() + ptrdiff_t(known));
      if (const Cut other = sweep(ordered_); improves(other.gain, cut.gain)) {
        cut = {other.gain, other.first_right - (entries.size() - known), other.middle};
        missing_side = 0;
      }
    }
    if (!cut) return {};
    Split split{
        .gain = cut.gain, .missing_side = missing_side, .threshold = drawn, .middle = cut.middle};
    if (cut.first_right == known) {
      split.threshold = kInfinity;
    } else if (!draws) {
      const Rank low = entries[cut.first_right - 1].rank, high = entries[cut.first_right].rank;
      split.threshold = skips_missing_ ? rpart_threshold(column.value(low), column.value(high))
                                       : column.threshold(low, high);
    }
    return split;
  }

  Split search_levels(const SortedColumn& sorted, RandomKey key) {
    groups_.clear();
    for_each_group(skips_missing_ ? known_of(sorted.entries, sorted.column) : sorted.entries,
                   [&](Entries group) { groups_.push_back(group); });
    if (groups_.size() < 2) return {};
    gain_ = -kInfinity;
    const bool few =
        groups_.size() <= (Side::kAdditive ? kMaxLevelsForAllSubsets : kMaxLevelsForAllMedians);
    if (random_) {
      try_random_subset(key);
    } else if (few && !has_one_order_) {
      try_all_subsets();
    } else {
      try_orders();
    }
    if (gain_ == -kInfinity) return {};

    const bool flips = value_of_side(0) > value_of_side(1);
    Split split{.gain = gain_};
    if (groups_.back()[0].rank == sorted.column.missing) {
      split.missing_side = sides_.back() ^ flips;
      groups_.pop_back();
    }
    split.words.reserve(2 * groups_.size());
    for (const Entries group : groups_) split.words.push_back(group[0].rank);
    for (size_t i = 0; i < groups_.size(); ++i) split.words.push_back(sides_[i] ^ flips);
    return split;
  }

  double value_of_side(uint32_t which) {
    side_.reset(*node_);
    for (size_t i = 0; i < groups_.size(); ++i) {
      for (const Entry entry : sides_[i] == which ? groups_[i] : Entries())
        side_.add(entry.position);
    }
    return side_.value();
  }

  // Sorts the groups by their keys, and tries the cuts between them.
  void try_order(std::span<const double> keys, bool splits_equal_keys) {
    order_.resize(groups_.size());
    for (uint32_t i = 0; i < order_.size(); ++i) order_[i] = {keys[i], i};
    std::ranges::sort(order_);
    ordered_.clear();
    for (uint32_t i = 0; i < order_.size(); ++i) {
      append(ordered_, groups_[order_[i].second], splits_equal_keys ? i : Rank(order_[i].first));
    }
    const Cut cut = sweeper_.sweep(*node_, ordered_, {}, false);
    if (!improves(cut.gain, gain_)) return;
    gain_ = cut.gain;
    sides_.resize(groups_.size());
    size_t before = 0;
    for (const auto& [key, group] : order_) {
      sides_[group] = before >= cut.first_right;
      before += groups_[group].size();
    }
  }

  void try_random_subset(RandomKey key) {
    keys_.clear();
    for (const Entries group : groups_) keys_.push_back(key.draw(group[0].rank + 1) >> 31);
    if (std::ranges::count(keys_, keys_[0]) == std::ssize(keys_)) {
      keys_[key.draw(0) % keys_.size()] = 1 - keys_[0];
    }
    try_order(keys_, false);
  }

  // With one target that is numeric or has two classes, the best subset is a cut of the levels
  // sorted by mean (Breiman and others 1984). Otherwise this is a heuristic: it tries one order for
  // each of the heaviest classes, or for each of the first targets.
  void try_orders() {
    const std::vector<double>& sums = node_->total.sums;
    key_indices_.resize(has_one_order_ ? 1 : sums.size());
    std::iota(key_indices_.begin(), key_indices_.end(), 0);
    if (key_indices_.size() > kMaxOrders) {
      if (!node_->slots.empty())
        std::ranges::stable_sort(key_indices_, std::greater(), [&](size_t k) { return sums[k]; });
      key_indices_.resize(kMaxOrders);
    }
    const size_t count = groups_.size();
    keys_.resize(key_indices_.size() * count);
    for (size_t i = 0; i < count; ++i) {
      side_.reset(*node_);
      for (const Entry entry : groups_[i]) side_.add(entry.position);
      for (size_t k = 0; k < key_indices_.size(); ++k)
        keys_[k * count + i] = side_.key(key_indices_[k]);
    }
    for (size_t k = 0; k < key_indices_.size(); ++k)
      try_order(std::span(keys_).subspan(k * count, count), true);
  }

  // Exhaustive search, with the last group fixed on the left. Each depth of the recursion has its
  // own copy of a side, so sums are only added and never subtracted.
  void try_all_subsets() {
    if constexpr (Side::kAdditive) {
      const size_t count = groups_.size();
      if (sums_.size() < 2 * count) sums_.resize(2 * count);
      side_.reset(*node_);
      for (size_t i = 0; i < count; ++i) {
        sums_[i].reset(*node_);
        for (const Entry entry : groups_[i]) sums_[i].add(entry.position);
        side_.merge(sums_[i], 1);
      }
      whole_cost_ = side_.cost();
      side_.reset(*node_);
      if (whole_cost_ < kInfinity) assign_groups(count - 1, sums_[count - 1], side_, 0);
    } else {
      keys_.resize(groups_.size());
      for (uint32_t on_right = 1; on_right < 1u << (keys_.size() - 1); ++on_right) {
        for (size_t i = 0; i < keys_.size(); ++i) keys_[i] = on_right >> i & 1;
        try_order(keys_, false);
      }
    }
  }

  // Tries both sides for each of the first `remaining` groups.
  void assign_groups(size_t remaining, const Side& left, const Side& right, uint32_t on_right) {
    if (remaining == 0) {
      if (!sweeper_.is_large_enough(left) || !sweeper_.is_large_enough(right)) return;
      const double gain = whole_cost_ - left.cost() - right.cost();
      if (!improves(gain, gain_)) return;
      gain_ = gain;
      sides_.resize(groups_.size());
      for (size_t i = 0; i < sides_.size(); ++i) sides_[i] = on_right >> i & 1;
      return;
    }
    const size_t group = remaining - 1;
    Side& grown = sums_[groups_.size() + group];
    (grown = left).merge(sums_[group], 1);
    assign_groups(group, grown, right, on_right);
    (grown = right).merge(sums_[group], 1);
    assign_groups(group, left, grown, on_right | 1u << group);
  }

  Sweeper<Side> sweeper_;
  const bool random_, skips_missing_, has_one_order_;
  const NodeTargets* node_ = nullptr;
  std::vector<Entry> with_implied_, drawn_, ordered_;

  // The search of a categorical column.
  std::vector<Entries> groups_;
  std::vector<uint32_t> sides_;  // of each group, in the best subset so far
  double gain_ = 0, whole_cost_ = 0;
  Side side_;
  std::vector<Side> sums_;
  std::vector<size_t> key_indices_;
  std::vector<double> keys_;
  std::vector<std::pair<double, uint32_t>> order_;
};

}  // namespace

Entries SortedColumn::in_full(std::vector<Entry>& buffer) const {
  if (implied() == 0) return entries;
  buffer.assign(entries.begin(), entries.end());
  list_rest(buffer, rows, column.implied);
  return buffer;
}

SplitRule Split::rule() const {
  if (words.empty()) return {feature, RuleKind::kThresholds, {threshold}};
  return {feature, RuleKind::kListedLevels, {}, words};
}

double rpart_threshold(double low, double high) {
  return std::max(std::nextafter(threshold_between(low, high), -kInfinity), low);
}

std::unique_ptr<SortSplitter> make_sort_splitter(const Problem& problem, const Settings& settings,
                                                 const Limits& limits) {
  const auto make = [&]<class Side>(Side) -> std::unique_ptr<SortSplitter> {
    return std::make_unique<CriterionSplitter<Side>>(problem, settings, limits);
  };
  switch (settings.criterion) {
    case Criterion::kGini:
      return make(GiniSide());
    case Criterion::kEntropy:
      return make(EntropySide());
    case Criterion::kSquares:
      return make(SquaresSide());
    case Criterion::kPoisson:
      return make(PoissonSide());
    case Criterion::kAbsolute:
      break;
  }
  return make(AbsoluteSide());
}

}  // namespace sapwood::cart
