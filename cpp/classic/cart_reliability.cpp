#include "classic/cart_reliability.hpp"

#include <cmath>

namespace sapwood::cart {
namespace {

constexpr double kStandardErrors = 3;
constexpr double kMinEffectShare = 0.25;
constexpr size_t kMaxSinglesPerRepeat = 8;

}  // namespace

Reliability::Squares& Reliability::Squares::operator+=(const Squares& other) {
  weight += other.weight;
  total += other.total;
  between += other.between;
  effect += other.effect;
  variance += other.variance;
  return *this;
}

bool Reliability::Squares::exceeds(double known_effect) const {
  return effect > known_effect * weight + kStandardErrors * std::sqrt(variance);
}

ReliableLevels Reliability::assess(const NodeTargets& node, const SortedColumn& column,
                                   double& effect) {
  node_ = &node;
  const double unit = find_terms();
  const Entries known = known_of(column.entries, column.column);
  Squares repeated, single;
  size_t in_doubletons = 0;
  pooled_.clear();
  singles_.clear();
  for_each_group(known, [&](Entries level) {
    if (level.size() == 1) {
      single += squares_of(level);
      singles_.push_back({column.column.missing, level[0].position});
    } else {
      repeated += squares_of(level);
      pooled_.insert(pooled_.end(), level.begin(), level.end());
      in_doubletons += level.size() == 2 ? 2 : 0;
    }
  });
  if (repeated.exceeds(effect / unit)) effect = repeated.effect / repeated.weight * unit;

  // A singleton level is informative if the effects explain a large enough fraction of the
  // variance. That helps only if such levels recur in new data, which the Good-Turing estimate
  // (Good 1953) judges from the levels with two cases.
  Squares all = repeated;
  all += single;
  const bool trusts_singles = effect / unit * all.weight > kMinEffectShare * all.total &&
                              singles_.size() <= kMaxSinglesPerRepeat * (in_doubletons + 1);
  Entries entries = column.entries, missing = entries.subspan(known.size());
  if (!trusts_singles) {
    const size_t listed = pooled_.size();
    pooled_.insert(pooled_.end(), singles_.begin(), singles_.end());
    pooled_.insert(pooled_.end(), missing.begin(), missing.end());
    all = repeated;
    entries = pooled_;
    missing = entries.subspan(listed);
  }
  double real = effect / unit * all.weight;
  if (!skips_missing_ && !missing.empty()) {
    const Squares rest = squares_of(missing);
    all += rest;
    if (rest.exceeds(0)) real += rest.effect;
  }
  return {real > 0 ? real / std::max(all.between, real) : 0, entries};
}

// Fills `terms_`, and returns the factor that restores the scale of their squares. Regression terms
// are scaled to at most 1, so that their fourth powers stay in range.
double Reliability::find_terms() {
  const NodeTargets& node = *node_;
  const size_t count = node.cases.size(), targets = node.targets;
  terms_.resize(count * targets);
  if (!node.slots.empty()) {
    of_slot_.resize(node.total.sums.size());
    for (size_t target = 0; target < targets; ++target) {
      const auto share = [&](size_t position) {
        return node.total.sums[node.slots[position * targets + target]] / node.total.weight;
      };
      double mean = 0;
      for (size_t position = 0; position < count; ++position)
        mean += node.cases[position].weight * share(position);
      mean /= node.total.weight;
      for (size_t position = 0; position < count; ++position)
        terms_[position * targets + target] = mean / 2 - share(position);
    }
    return 1;
  }
  double largest = kMinCaseWeight;
  for (size_t target = 0; target < targets; ++target) {
    double mean = 0;
    for (size_t position = 0, i = target; position < count; ++position, i += targets) {
      terms_[i] = by_sign_ ? (node.y[i] > 0) - (node.y[i] < 0) : node.y[i];
      mean += node.cases[position].weight * terms_[i];
    }
    mean /= node.total.weight;
    for (size_t i = target; i < terms_.size(); i += targets)
      largest = larger(largest, magnitude(terms_[i] -= mean));
  }
  for (double& term : terms_) term /= largest;
  return largest * largest;
}

// Targets may be correlated, so add their standard errors and not their variances.
Reliability::Squares Reliability::squares_of(Entries level) {
  const auto of_target = [&](size_t target) {
    return node_->slots.empty() ? squares_of<false>(level, target)
                                : squares_of<true>(level, target);
  };
  Squares all = of_target(0);
  for (size_t target = 1; target < node_->targets; ++target) all += of_target(target);
  all.weight /= double(node_->targets);
  all.variance *= double(node_->targets);
  return all;
}

// Sums over all pairs of cases in linear time, using running sums of the earlier cases.
template <bool kClassifies>
Reliability::Squares Reliability::squares_of(Entries level, size_t target) {
  const NodeTargets& node = *node_;
  const double scale = 1 / node.total.weight;
  double weight = 0, terms = 0;                       // running sums weighted by w
  double weight2 = 0, terms2 = 0, term_squares2 = 0;  // running sums weighted by w^2
  double pairs = 0, products = 0, product_squares = 0, total = 0, own_products = 0;
  for (const Entry entry : level) {
    const size_t index = entry.position * node.targets + target;
    const double w = node.cases[entry.position].weight * scale, w2 = w * w, a = terms_[index];
    double own = a * a;
    if constexpr (kClassifies) {
      auto& [same, same2] = of_slot_[node.slots[index]];
      own = 1 + 2 * a;
      products += w * (same + a * weight + terms);
      product_squares +=
          w2 * (same2 * (1 + 4 * a) + a * a * weight2 + 2 * a * terms2 + term_squares2);
      same += w, same2 += w2;
    } else {
      products += w * a * terms;
      product_squares += w2 * own * term_squares2;
    }
    pairs += w * weight;
    total += w * own;
    own_products += w2 * own;
    weight += w, terms += w * a;
    weight2 += w2, terms2 += w2 * a, term_squares2 += w2 * a * a;
  }
  for (const Entry entry : kClassifies ? level : Entries())
    of_slot_[node.slots[entry.position * node.targets + target]] = {};
  if (pairs < 1e-100) return {weight, total, total};
  const double per_pair = weight / pairs;
  return {weight, total, (own_products + 2 * products) / weight, per_pair * products,
          per_pair * per_pair * larger(product_squares, 0.0)};
}

}  // namespace sapwood::cart
