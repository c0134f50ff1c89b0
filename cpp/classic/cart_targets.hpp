// A CART node's targets, gathered into arrays that the splitters index by a case's position.
#pragma once

#include <vector>

#include "classic/cart_settings.hpp"
#include "classic/class_weights.hpp"
#include "classic/growing_tree.hpp"

namespace sapwood::cart {

// Sums over some cases: the weight in each class slot, or the weighted sum of each target.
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

  // Sets the statistics, values and impurity of `node`. Returns whether its targets vary.
  bool summarize(std::span<const Case> node_cases, GrowingNode& node);

  // Fills in `residuals`, and for classification `slots` and `y`. Histograms do not need them.
  void prepare_sweep();

  // Whether one side's weight can be computed as the node's minus the other side's, without
  // rounding away a light case.
  bool has_similar_weights() const {
    return min_weight > 1e-9 * total.weight && min_weight > 1e-100;
  }

  const Information& information;
  const size_t targets;
  std::span<const Case> cases;
  bool unweighted = true;
  double min_weight = 1;  // the smallest weight of a case
  Sums total;
  double centre = 0;     // the offset subtracted from the first target in `y`
  double tolerance = 0;  // gains that are closer than this are tied

  // Indexed by [position][target]. *Slots* number the classes at the node, in ascending order.
  std::vector<uint32_t> slots;
  // For regression, the targets minus the node's value (uncentred under Poisson). For
  // classification, the class in the first target.
  std::vector<double> y;
  std::vector<uint32_t> output_of_slot;
  std::vector<uint32_t> slot_of_output;  // valid only for the classes at the node

  // By position. Filled only for one target whose weights are similar but not all 1.
  struct Residual {
    double weight, gap;  // gap is weight * (y - the node's mean)
  };
  std::vector<Residual> residuals;

 private:
  void gather_classes();
  double summarize_classes(GrowingNode& node, double first, double second);
  double summarize_numbers(size_t target, GrowingNode& node);
  double median(size_t target);

  const Problem& problem_;
  const Criterion criterion_;
  std::vector<double> weight_of_output_ = std::vector(problem_.outputs(), 0.0);  // 0 when idle
  bool prepared_ = false;
};

}  // namespace sapwood::cart
