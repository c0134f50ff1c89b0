// A grown tree's gains, from the exact sums of its nodes and not from quantized histograms.
#pragma once

#include <span>
#include <vector>

#include "grow/grower.hpp"
#include "kernels/gradients.hpp"

namespace sapwood {

class ExactGains {
 public:
  // `sums` holds every node's sums, on these scales. Only the L1 and L2 penalties of `rules` are
  // used. The tree is borrowed.
  ExactGains(const GrownTree& tree, std::span<const LeafSums> sums, Scales scales,
             const SplitRules& rules);

  // Whether the whole tree gains less than one split gains by chance, and leaves most of the
  // gradients' variance unexplained. `squares` is the sum of the squared gradients.
  bool has_stalled(const GrowSettings& settings, double squares) const;

  // Whether this tree gains more than a split does by chance, and over twice what the other does.
  bool far_exceeds(const ExactGains& other, double squares) const;

  // Adds each split's gain to gains[its node].
  void add_to(std::span<double> gains) const;

  // The tree without the subtrees whose total gain is zero, and with each split's exact gain.
  GrownTree pruned_tree() const;

 private:
  double total(const SplitRules& rules) const;
  double chance_gain(double squares) const { return squares / nodes_[0].h; }

  const GrownTree& tree_;
  std::vector<Side> nodes_;
  SplitRules rules_;
};

}  // namespace sapwood
