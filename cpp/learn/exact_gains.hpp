// What a grown tree gains, from the exact sums of its nodes and not from rounded histograms.
#pragma once

#include <span>
#include <vector>

#include "grow/grower.hpp"
#include "kernels/gradients.hpp"

namespace sapwood {

class ExactGains {
 public:
  // `sums` has every node's, on these scales. Only the penalties of `rules` count. The tree is
  // borrowed.
  ExactGains(const GrownTree& tree, std::span<const LeafSums> sums, Scales scales,
             const SplitRules& rules);

  // Whether the whole tree gains less than chance gives one split, and leaves most of the
  // gradients' variance unexplained. `squares` is the sum of their squares.
  bool has_stalled(const GrowSettings& settings, double squares) const;

  // Whether this tree gains more than chance gives a split, and twice what the other does.
  bool far_exceeds(const ExactGains& other, double squares) const;

  // Without the subtrees that gain nothing as a whole, and with each split's own gain.
  GrownTree pruned_tree() const;

 private:
  double total(const SplitRules& rules) const;
  double chance_gain(double squares) const { return squares / nodes_[0].h; }

  const GrownTree& tree_;
  std::vector<Side> nodes_;
  SplitRules rules_;
};

}  // namespace sapwood
