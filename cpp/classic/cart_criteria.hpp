// CART's split criteria. Each class accumulates one side of a split, a case at a time:
//
//   reset(node), add(position)
//   cost()    weight times impurity, summed over the targets, up to a term that no split changes.
//             A split's gain is the node's cost minus the costs of its two sides
//   value()   the prediction for the first target; for classification, the mean class index
//   key(k)    for ordering levels: the proportion of class slot k, or the value for target k
//
// An additive criterion also has `merge`, which adds or subtracts the sums of other cases.
#pragma once

#include <algorithm>
#include <utility>

#include "classic/cart_targets.hpp"

namespace sapwood::cart {

class AdditiveSide : public Sums {
 public:
  static constexpr bool kAdditive = true;

  void reset(const NodeTargets& node) {
    node_ = &node;
    sums.assign(node.total.sums.size(), 0);
    weight = 0;
    rows = 0;
  }

  // `sign` is 1 or -1.
  void merge(const Sums& other, int sign) {
    for (size_t k = 0; k < sums.size(); ++k) sums[k] += sign * other.sums[k];
    weight += sign * other.weight;
    rows = sign > 0 ? rows + other.rows : rows - other.rows;
  }

  double key(size_t k) const { return sums[k] / weight; }

 protected:
  // Calls add(index, target, weight) for each target of the case, and then adds its weight and row.
  template <class Add>
  void add_targets(uint32_t position, const Add& add) {
    const double w = node_->cases[position].weight;
    for (size_t t = 0; t < node_->targets; ++t) add(position * node_->targets + t, t, w);
    weight += w;
    ++rows;
  }

  const NodeTargets* node_ = nullptr;
};

class ClassSide : public AdditiveSide {
 public:
  double value() const {
    double sum = 0;
    for (size_t slot = 0; slot < sums.size(); ++slot)
      sum += sums[slot] * node_->output_of_slot[slot];
    return sum / weight;
  }
};

// Tracks the total weight of the pairs of cases whose classes differ. All its terms are positive,
// so there is no cancellation.
class GiniSide : public ClassSide {
 public:
  void reset(const NodeTargets& node) {
    ClassSide::reset(node);
    pairs_ = 0;
  }

  void add(uint32_t position) {
    add_targets(position, [&](size_t index, size_t, double w) {
      double& of_class = sums[node_->slots[index]];
      pairs_ += 2 * w * (weight - of_class);
      of_class += w;
    });
  }

  void merge(const Sums& other, int sign) {
    ClassSide::merge(other, sign);
    pairs_ = 0;
    for (const double of_class : sums) pairs_ += of_class * (weight - of_class);
  }

  double cost() const { return pairs_ / weight; }

 private:
  double pairs_ = 0;
};

class EntropySide : public ClassSide {
 public:
  void reset(const NodeTargets& node) {
    ClassSide::reset(node);
    terms_.assign(sums.size(), 0);
    all_terms_ = 0;
  }

  void add(uint32_t position) {
    add_targets(position, [&](size_t index, size_t, double w) {
      const uint32_t slot = node_->slots[index];
      const double term = node_->information(sums[slot] += w);
      all_terms_ += term - std::exchange(terms_[slot], term);
    });
  }

  void merge(const Sums& other, int sign) {
    ClassSide::merge(other, sign);
    all_terms_ = 0;
    for (size_t k = 0; k < sums.size(); ++k) all_terms_ += terms_[k] = node_->information(sums[k]);
  }

  double cost() const { return double(node_->targets) * node_->information(weight) - all_terms_; }

 private:
  std::vector<double> terms_;
  double all_terms_ = 0;
};

class MeanSide : public AdditiveSide {
 public:
  void add(uint32_t position) {
    add_targets(position,
                [&](size_t index, size_t t, double w) { sums[t] += w * node_->y[index]; });
  }

  double value() const { return node_->centre + key(0); }
};

class SquaresSide : public MeanSide {
 public:
  double cost() const {
    double squares = 0;
    for (const double sum : sums) squares += sum * sum;
    return -squares / weight;
  }
};

// A side of all zeros would predict 0, so its cost is infinite, unless the node is all zeros too.
class PoissonSide : public MeanSide {
 public:
  double cost() const {
    double cost = 0;
    for (size_t t = 0; t < sums.size(); ++t) {
      const double whole = node_->total.sums[t];
      if (whole == 0) continue;
      if (sums[t] <= kResidue * whole) return kInfinity;
      cost -= sums[t] * log_positive(sums[t] / whole * (node_->total.weight / weight));
    }
    return cost;
  }

 private:
  static constexpr double kResidue = 1e-14;  // relative rounding error left by subtraction
};

// A running weighted median, from two heaps: one of the lower half and one of the upper.
class RunningMedian {
 public:
  void clear() {
    low_.clear();
    high_.clear();
  }

  void add(double value, double weight) {
    low_.items.empty() || value <= median() ? low_.push({value, weight})
                                            : high_.push({-value, weight});
    const double slack = this->slack();
    while (lead() < -slack && !high_.items.empty()) low_.push(high_.pop_negated());
    while (low_.items.size() > 1 && lead() - 2 * low_.items[0].weight >= -slack) {
      high_.push(low_.pop_negated());
    }
  }

  double median() const { return low_.items[0].value; }
  double deviations() const { return median() * lead() - low_.sum - high_.sum; }

  // A leaf's prediction: midway between two values, if half the weight lies on each side.
  double middle() const {
    return lead() > slack() || high_.items.empty() ? median()
                                                   : median() / 2 - high_.items[0].value / 2;
  }

 private:
  double lead() const { return low_.weight - high_.weight; }
  double slack() const { return kTie * (low_.weight + high_.weight); }

  struct Item {
    double value, weight;
    auto operator<=>(const Item&) const = default;
  };

  struct Heap {
    std::vector<Item> items;
    double weight = 0, sum = 0;

    void clear() {
      items.clear();
      weight = sum = 0;
    }
    void push(Item item) {
      items.push_back(item);
      std::push_heap(items.begin(), items.end());
      weight += item.weight;
      sum += item.weight * item.value;
    }
    Item pop_negated() {
      std::pop_heap(items.begin(), items.end());
      const Item top = items.back();
      items.pop_back();
      weight -= top.weight;
      sum -= top.weight * top.value;
      return {-top.value, top.weight};
    }
  };

  Heap low_, high_;  // the upper half's values are negated
};

class AbsoluteSide {
 public:
  static constexpr bool kAdditive = false;

  double weight = 0;
  size_t rows = 0;

  void reset(const NodeTargets& node) {
    node_ = &node;
    medians_.resize(node.targets);
    for (RunningMedian& median : medians_) median.clear();
    weight = 0;
    rows = 0;
  }

  void add(uint32_t position) {
    const double w = node_->cases[position].weight;
    for (size_t t = 0; t < medians_.size(); ++t)
      medians_[t].add(node_->y[position * medians_.size() + t], w);
    weight += w;
    ++rows;
  }

  double cost() const {
    double cost = 0;
    for (const RunningMedian& median : medians_) cost += median.deviations();
    return cost;
  }

  double key(size_t target) const { return medians_[target].median(); }
  double value() const { return node_->centre + medians_[0].middle(); }

 private:
  const NodeTargets* node_ = nullptr;
  std::vector<RunningMedian> medians_;
};

}  // namespace sapwood::cart
