// The weight of each class among some cases, and their entropy.
#pragma once

#include <algorithm>
#include <vector>

#include "classic/problem.hpp"
#include "model/tree.hpp"

namespace sapwood {

// x log2(x), and 0 where x is too small to count.
class Information {
 public:
  explicit Information(double least) : least_(least) {
    for (size_t x = 1; x < table_.size(); ++x) table_[x] = compute(static_cast<double>(x));
  }

  double operator()(double x) const {
    if (x < least_) return 0;
    const auto whole = static_cast<uint32_t>(std::min(x, double{kTabled}));
    return whole == x ? table_[whole] : compute(x);
  }

 private:
  static constexpr uint32_t kTabled = 4096;

  static double compute(double x) { return x * (log_positive(x) * 1.4426950408889634); }

  double least_;
  std::vector<double> table_ = std::vector<double>(kTabled + 1);
};

// Each operation takes time in proportion to the classes that it touches, not to all the classes.
class ClassWeights {
 public:
  explicit ClassWeights(size_t classes) : classes_(classes) {}

  double total() const { return total_; }

  void clear() {
    for (const uint32_t label : present_) classes_[label] = {};
    present_.clear();
    changed_.clear();
    total_ = terms_ = 0;
  }

  // The weight may be negative, to take a case away.
  void add(uint32_t label, double weight) {
    Class& one = classes_[label];
    if (one.state != kChanged) {
      if (one.state == kAbsent) present_.push_back(label);
      changed_.push_back(label);
      one.state = kChanged;
    }
    one.weight += weight;
    total_ += weight;
  }

  void assign(std::span<const Case> cases) {
    clear();
    for (const Case& each : cases) add(each.label, each.weight);
  }

  // The sum of information(weight) over the classes.
  double terms(const Information& information) {
    for (const uint32_t label : changed_) {
      Class& one = classes_[label];
      const double term = information(one.weight);
      terms_ += term - one.term;
      one = {one.weight, term, kCounted};
    }
    changed_.clear();
    return terms_;
  }

  // The entropy in bits, times the total weight.
  double bits(const Information& information) { return information(total_) - terms(information); }

  // Calls visit(label, weight) for each class that has been added, in order of first appearance.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const uint32_t label : present_) visit(label, classes_[label].weight);
  }

  double heaviest() const {
    double most = 0;
    for_each([&](uint32_t, double weight) { most = std::max(most, weight); });
    return most;
  }

  // The class proportions. Classes that tie with the heaviest up to rounding get exactly its
  // proportion, so that the first of them is predicted.
  NodeValues shares() const {
    NodeValues values;
    const double most = heaviest();
    for_each([&](uint32_t label, double weight) {
      values.push_back({label, (most - weight <= kTie * most ? most : weight) / total_});
    });
    std::ranges::sort(values, {}, &NodeValue::output);
    return values;
  }

 private:
  enum State { kAbsent, kChanged, kCounted };
  struct Class {
    double weight = 0;
    double term = 0;
    State state = kAbsent;
  };

  std::vector<Class> classes_;
  std::vector<uint32_t> present_, changed_;
  double total_ = 0;
  double terms_ = 0;
};

}  // namespace sapwood
