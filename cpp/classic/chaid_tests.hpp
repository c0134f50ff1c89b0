// CHAID's two tests of whether groups of cases differ. Each keeps a summary of every group:
//
//   add(cases, entries)   adds a group
//   merge(into, from)
//   test(groups)          of any two or more of them
#pragma once

#include "classic/class_weights.hpp"
#include "classic/growing_tree.hpp"
#include "classic/significance.hpp"
#include "classic/sorter.hpp"

namespace sapwood::chaid {

struct Test {
  double statistic = 0;
  double dof = 0;
  double residual_dof = 0;
};

using Groups = std::span<const uint32_t>;

// Pearson's chi-square, on a table of groups by classes.
class ChiSquare {
 public:
  ChiSquare(const Problem& problem, const GrowingNode& node)
      : problem_(problem), classes_(node.values) {}

  void add(std::span<const Case> cases, Entries group) {
    cells_.resize(cells_.size() + classes_.size());
    double *row = &cells_[cells_.size() - classes_.size()], total = 0;
    for (const Entry entry : group) {
      const Case& each = cases[entry.position];
      row[std::ranges::lower_bound(classes_, each.label, {}, &NodeValue::output) -
          classes_.begin()] += problem_.frequency(each);
      total += problem_.frequency(each);
    }
    totals_.push_back(total);
  }

  void merge(size_t into, size_t from) {
    for (size_t k = 0; k < classes_.size(); ++k)
      cells_[into * classes_.size() + k] += cell(from, k);
    totals_[into] += totals_[from];
  }

  Test test(Groups groups) const {
    double total = 0, statistic = 0, classes = 0;
    for (const uint32_t group : groups) total += totals_[group];
    for (size_t k = 0; k < classes_.size(); ++k) {
      double of_class = 0;
      for (const uint32_t group : groups) of_class += cell(group, k);
      if (of_class == 0) continue;
      ++classes;
      for (const uint32_t group : groups) {
        const double expected = totals_[group] * of_class, gap = cell(group, k) * total - expected;
        if (expected > 0) statistic += gap * gap / expected;
      }
    }
    return {classes > 1 ? statistic / total : 0, double(groups.size() - 1) * (classes - 1)};
  }

  static double log_p(Test test) { return log_chi_square_tail(test.statistic, test.dof); }

  // A cheap sufficient test that the p-value of `a` is at most that of `b`.
  static bool is_stronger(Test a, Test b) {
    return b.statistic == 0 || (a.statistic >= b.statistic && a.dof <= b.dof);
  }

 private:
  double cell(size_t group, size_t k) const { return cells_[group * classes_.size() + k]; }

  const Problem& problem_;
  std::span<const NodeValue> classes_;  // those at the node
  std::vector<double> cells_, totals_;
};

// The weight, mean and sum of squared deviations of a target. The mean of a constant is exact.
struct Moments {
  double weight = 0, mean = 0, squares = 0;

  void add(Moments other) {
    const double total = weight + other.weight, gap = other.mean - mean;
    squares += other.squares + gap * gap * (weight / total) * other.weight;
    mean += gap * (other.weight / total);
    weight = total;
  }
};

// The F test of one-way analysis of variance.
class Anova {
 public:
  Anova(const Problem& problem, const GrowingNode& node)
      : problem_(problem), centre_(node.values[0].value) {}

  void add(std::span<const Case> cases, Entries group) {
    Moments& moments = groups_.emplace_back();
    for (const Entry entry : group) {
      moments.add(
          {cases[entry.position].weight, problem_.target(cases[entry.position].row) - centre_});
    }
  }

  void merge(size_t into, size_t from) { groups_[into].add(groups_[from]); }

  Test test(Groups groups) const {
    Moments between;
    double within = 0;
    for (const uint32_t group : groups) {
      between.add({groups_[group].weight, groups_[group].mean});
      within += groups_[group].squares;
    }
    const double dof = double(groups.size() - 1), residual_dof = between.weight - (dof + 1);
    const bool testable = between.squares > 0 && residual_dof > 0;
    return {testable ? between.squares / within * (residual_dof / dof) : 0, dof, residual_dof};
  }

  static double log_p(Test test) { return log_f_tail(test.statistic, test.dof, test.residual_dof); }

  // As in ChiSquare, but valid only if both tests compare two groups.
  static bool is_stronger(Test a, Test b) {
    return b.statistic == 0 || (a.statistic >= b.statistic && a.residual_dof >= b.residual_dof);
  }

 private:
  const Problem& problem_;
  double centre_;
  std::vector<Moments> groups_;
};

}  // namespace sapwood::chaid
