// Finds the best cut in a sequence of a node's cases. A cut lies between two different ranks.
#pragma once

#include "classic/cart_criteria.hpp"
#include "classic/sorter.hpp"

namespace sapwood::cart {

// What a monotone constraint asks of a split: a direction, and bounds on both sides' values.
struct Constraint {
  int sign = 0;
  double lower = -kInfinity, upper = kInfinity;

  bool allows(double left, double right) const {
    return sign * (right - left) >= 0 && lower <= std::min(left, right) &&
           std::max(left, right) <= upper;
  }
};

struct Cut {
  double gain = -kInfinity;
  size_t first_right = 0;  // in the sequence
  double middle = 0;       // under a constraint: the midpoint of the two sides' values

  explicit operator bool() const { return first_right != 0; }
};

// The position of a pseudo-entry that stands for all the implied cases of a mostly zero column.
inline constexpr uint32_t kImpliedPosition = kNone;

// Fast path for one unweighted target under squared error or two-class Gini. With the classes coded
// 0 and 1, Gini impurity is twice the variance, so `scale` is 2. `total` is the sum of y over the
// entries.
inline Cut sweep_variance(Entries entries, const double* y, double total, size_t min_rows,
                          double scale, double tolerance) {
  const auto n = static_cast<double>(entries.size());
  Cut best;
  double left = 0, to_beat = -1;
  for (size_t i = 0; i + 1 < min_rows && i < entries.size(); ++i) left += y[entries[i].position];
  double rows = static_cast<double>(min_rows);
  for (size_t i = min_rows; i + min_rows <= entries.size(); ++i, ++rows) {
    left += y[entries[i - 1].position];
    const double gap = left * n - rows * total, spread = rows * (n - rows);
    if ((gap * gap > to_beat * spread) & (entries[i - 1].rank != entries[i].rank)) {
      to_beat = gap * gap / spread;
      best = {to_beat / n * scale, i};
      to_beat += tolerance * n / scale;
    }
  }
  return best;
}

// The same fast path with weights. `entries` must cover all the node's cases.
inline Cut sweep_weighted_variance(Entries entries, const NodeTargets& node, size_t min_rows,
                                   double scale) {
  const double weight = node.total.weight;
  const NodeTargets::Residual* residuals = node.residuals.data();
  Cut best;
  double left = 0, gap = 0, to_beat = -1;
  for (size_t i = 1; i + min_rows <= entries.size(); ++i) {
    left += residuals[entries[i - 1].position].weight;
    gap += residuals[entries[i - 1].position].gap;
    const double spread = left * (weight - left);
    if ((gap * gap > to_beat * spread) & (entries[i - 1].rank != entries[i].rank) &&
        i >= min_rows) {
      to_beat = gap * gap / spread;
      best = {to_beat * weight * scale, i};
      to_beat += node.tolerance / weight / scale;
    }
  }
  return best;
}

template <class Side>
class Sweeper {
 public:
  explicit Sweeper(const Limits& limits) : limits_(limits) {}

  // Sets what an entry at kImpliedPosition stands for: the node's cases that are not `listed`.
  void imply(const NodeTargets& node, Entries listed) {
    side_.reset(node);
    for (const Entry entry : listed) side_.add(entry.position);
    implied_.reset(node);
    implied_.merge(node.total, 1);
    implied_.merge(side_, -1);
  }

  bool is_large_enough(const Side& side) const {
    return side.rows >= limits_.leaf_rows && side.weight >= limits_.leaf_weight && side.weight > 0;
  }

  // The lowest cut wins a tie.
  Cut sweep(const NodeTargets& node, Entries entries, Constraint constraint, bool has_implied) {
    constexpr bool kGini = std::is_same_v<Side, GiniSide>;
    if ((kGini ? node.output_of_slot.back() == 1 : std::is_same_v<Side, SquaresSide>) &&
        node.targets == 1 && limits_.leaf_weight == 0 && constraint.sign == 0 && !has_implied) {
      const bool whole = entries.size() == node.cases.size();
      if (node.unweighted) {
        double total = whole ? node.total.sums.back() : 0;
        for (const Entry entry : whole ? Entries() : entries) total += node.y[entry.position];
        return sweep_variance(entries, node.y.data(), total, limits_.leaf_rows, kGini ? 2 : 1,
                              node.tolerance);
      }
      if (whole && !node.residuals.empty()) {
        return sweep_weighted_variance(entries, node, limits_.leaf_rows, kGini ? 2 : 1);
      }
    }
    return sweep_both_ways(node, entries, constraint);
  }

 private:
  void add(Entry entry) {
    if constexpr (Side::kAdditive) {
      if (entry.position == kImpliedPosition) return side_.merge(implied_, 1);
    }
    side_.add(entry.position);
  }

  // The general path. Each side is accumulated from its own end and never by subtraction, so a
  // heavy case cannot round away the light ones.
  Cut sweep_both_ways(const NodeTargets& node, Entries entries, Constraint constraint) {
    const auto is_cut = [&](size_t i) { return entries[i - 1].rank != entries[i].rank; };
    if (entries.empty()) return {};
    if (right_.size() < entries.size()) right_.resize(entries.size());
    side_.reset(node);
    for (size_t i = entries.size() - 1; i > 0; --i) {
      add(entries[i]);
      if (!is_cut(i)) continue;
      right_[i] = {is_large_enough(side_) ? side_.cost() : kInfinity,
                   constraint.sign ? side_.value() : 0};
    }
    add(entries[0]);
    const double whole = side_.cost();
    if (whole == kInfinity) return {};

    Cut best;
    side_.reset(node);
    for (size_t i = 1; i < entries.size(); ++i) {
      add(entries[i - 1]);
      if (!is_cut(i) || !is_large_enough(side_)) continue;
      const double gain = whole - side_.cost() - right_[i].cost;
      if (!(gain > best.gain + node.tolerance)) continue;
      const double left = constraint.sign ? side_.value() : 0;
      if (constraint.sign && !constraint.allows(left, right_[i].value)) continue;
      best = {gain, i, left / 2 + right_[i].value / 2};
    }
    return best;
  }

  struct Right {
    double cost, value;
  };

  const Limits& limits_;
  Side side_, implied_;
  std::vector<Right> right_;
};

}  // namespace sapwood::cart
