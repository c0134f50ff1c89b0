// Merges a column's categories, most alike first, until those that are left differ.
//
// Each group caches its most similar partner among the later groups. A merge only marks the
// affected entries as outdated. An outdated p-value is still an upper bound, so it is recomputed
// only if it is the largest. That makes merging quadratic and not cubic.
#pragma once

#include <numeric>

#include "classic/chaid_tests.hpp"

namespace sapwood::chaid {

// `Table` is ChiSquare or Anova, with one group for each category at first. A group is identified
// by its first category.
template <class Table>
class Merger {
 public:
  // `rows` has the number of cases in each category. `poll` throws to end a long merging.
  Merger(Table& table, Scale scale, std::vector<size_t> rows, FunctionRef<void()> poll)
      : table_(table),
        poll_(poll),
        scale_(scale),
        rows_(std::move(rows)),
        groups_(rows_.size()),
        partners_(rows_.size()) {
    std::iota(groups_.begin(), groups_.end(), 0);
    joined_ = groups_;
  }

  Groups groups() const { return groups_; }

  void merge_alike(double log_alpha) {
    while (groups_.size() > 2) {
      size_t top = 0;
      for (size_t i = 1; i + 1 < groups_.size(); ++i) {
        if (is_above(partners_[groups_[i]].log_p, partners_[groups_[top]].log_p)) top = i;
      }
      Partner& partner = partners_[groups_[top]];
      if (partner.log_p <= log_alpha) return;
      if (partner.outdated) {
        partner = most_alike(top, top + 1);
      } else {
        merge(groups_[top], partner.group);
      }
    }
  }

  // Merges each group of under `min_rows` cases into its most similar group, smallest first.
  void merge_small(size_t min_rows) {
    while (groups_.size() > 1) {
      const auto smallest =
          std::ranges::min_element(groups_, {}, [&](uint32_t g) { return rows_[g]; });
      if (rows_[*smallest] >= min_rows) return;
      const uint32_t other = most_alike(size_t(smallest - groups_.begin()), 0).group;
      merge(std::min(*smallest, other), std::max(*smallest, other));
    }
  }

  // For each category, the index of its group.
  std::vector<uint32_t> branches() const {
    std::vector<uint32_t> branches(joined_.size());
    for (uint32_t category = 0, next = 0; category < branches.size(); ++category) {
      branches[category] = joined_[category] == category ? next++ : branches[joined_[category]];
    }
    return branches;
  }

 private:
  static constexpr size_t kFewGroups = 64;

  struct Partner {
    uint32_t group = kNone;
    Test test = {};
    double log_p = 0;
    bool outdated = true;
  };

  static bool is_above(double a, double b) { return a > b && !(a - b <= -kTie * a); }

  // `i` and `j` are indices into `groups_`.
  bool may_merge(size_t i, size_t j) const {
    const bool floats = scale_ == Scale::kFloating && groups_[std::max(i, j)] == rows_.size() - 1;
    return i != j && (scale_ == Scale::kNominal || i + 1 == j || j + 1 == i || floats);
  }

  Test test(uint32_t a, uint32_t b) const {
    const uint32_t pair[] = {a, b};
    return table_.test(pair);
  }

  // The best partner for groups_[position], from index `first` on. The first wins a tie.
  Partner most_alike(size_t position, size_t first) const {
    if (groups_.size() > kFewGroups) poll_();
    Partner best;
    for (size_t j = first; j < groups_.size() && (best.outdated || best.log_p < 0); ++j) {
      if (!may_merge(position, j)) continue;
      const Test found = test(groups_[position], groups_[j]);
      if (!best.outdated && Table::is_stronger(found, best.test)) continue;
      const double log_p = Table::log_p(found);
      if (best.outdated || is_above(log_p, best.log_p)) best = {groups_[j], found, log_p, false};
    }
    return best;
  }

  void merge(uint32_t into, uint32_t from) {
    table_.merge(into, from);
    rows_[into] += rows_[from];
    joined_[from] = into;
    std::erase(groups_, from);
    const auto position = static_cast<size_t>(std::ranges::find(groups_, into) - groups_.begin());
    partners_[into] = {};
    for (size_t i = 0; i < groups_.size() && groups_[i] < from; ++i) {
      Partner& partner = partners_[groups_[i]];
      if (partner.group == into || partner.group == from) partner.outdated = true;
      if (i >= position || !may_merge(i, position)) continue;
      const Test found = test(groups_[i], into);
      const bool wins_tie = !partner.outdated && into < partner.group;
      if (!wins_tie || found.statistic != partner.test.statistic) {
        if (Table::is_stronger(found, partner.test)) continue;
      }
      const double log_p = Table::log_p(found);
      if (wins_tie ? !is_above(partner.log_p, log_p) : is_above(log_p, partner.log_p)) {
        partner = {into, found, log_p, false};
      }
    }
  }

  Table& table_;
  const FunctionRef<void()> poll_;
  const Scale scale_;
  std::vector<size_t> rows_;
  std::vector<uint32_t> groups_;   // those that are left, ascending
  std::vector<uint32_t> joined_;   // by category: the earlier one that it joined, or itself
  std::vector<Partner> partners_;  // by group
};

}  // namespace sapwood::chaid
