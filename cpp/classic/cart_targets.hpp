// A CART node's targets, laid out by place for the searches to read.
#pragma once

#include <vector>

#include "classic/cart_settings.hpp"
#include "classic/class_weights.hpp"
#include "classic/growing_tree.hpp"

namespace sapwood::cart {

// Over some cases: the weight in each slot, or the weighted sum of each target.
struct Sums {
  std::vector<double> sums;
  double weight = 0;
  size_t rows = 0;
};

class NodeTargets {
 public:
  NodeTargets(const Problem& problem, Criterion criterion, const Information& table)
      : information(table),
        targets(problem.targets),
        slot_of_output(problem.outputs()),
        problem_(problem),
        criterion_(criterion) {}

  // Gives `node` its facts, values and impurity. Returns whether its targets vary.
  bool summarize(std::span<const Case> node_cases, GrowingNode& node);

  // Fills in `residuals`, and for classes `slots` and `y`, which a tally does without.
  void prepare_sweep();

  // Whether a side's weight may be taken as the node's less the other's, with no case lost in
  // rounding.
  bool has_similar_weights() const {
    return min_weight > 1e-9 * total.weight && min_weight > 1e-100;
  }

  const Information& information;
  const size_t targets;
  std::span<const Case> cases;
  bool unweighted = true;
  double min_weight = 1;  // of the weights
  Sums total;
  double centre = 0;     // what has been taken off the first target in `y`
  double tolerance = 0;  // gains that are closer than this are tied

  // By place and target. Each class that the node has is known by a slot, in ascending order.
  std::vector<uint32_t> slots;
  std::vector<double>
      y;  // less the node's own value, except for Poisson; or the first class number
  std::vector<uint32_t> output_of_slot;
  std::vector<uint32_t> slot_of_output;  // for those that the node has

  // By place, for one target whose weights are even but not all 1.
  struct Residual {
    double weight, gap;  // the second is the weight times y's distance from the node's mean
  };
  std::vector<Residual> residuals;

 private:
  void gather_classes();
  double summarize_classes(GrowingNode& node, double first, double second);
  double summarize_numbers(size_t target, GrowingNode& node);
  double median(size_t target);

  const Problem& problem_;
  const Criterion criterion_;
  std::vector<double> weight_of_output_ = std::vector(problem_.outputs(), 0.0);  // left at 0
  bool prepared_ = false;
};

}  // namespace sapwood::cart
