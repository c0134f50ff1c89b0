// Fits one tree to one output's gradients: a Newton step on the regularised loss.
//
// The tree's shape comes from gradients rounded to fit histogram cells. Its values come from the
// same gradients in wide fixed point.
#pragma once

#include "learn/boost_settings.hpp"
#include "learn/engine.hpp"

namespace sapwood {

class TreeFitter {
 public:
  TreeFitter(const EngineInputs& inputs, const BoostSettings& settings, Engine& engine);

  // Also adds the tree to the engine's scores. `extent` covers all workers.
  Tree fit(size_t round, size_t output, Extent extent);

 private:
  struct Rounding {
    Quantiser quantiser;
    GradientProfile profile;
  };

  Rounding round_gradients(size_t output, Extent extent, RandomKey key);
  Rounding round_as(CellFormat format, size_t output, Extent extent, RandomKey key);
  SplitRules rules_for(const Rounding& rounding) const;
  std::vector<LeafSums> sum_nodes(const GrownTree& grown, size_t output, LeafScales scales);
  double value_of(LeafSums sums, Scales scales) const;
  void add_split(Tree& tree, const Split& split) const;

  Communicator& workers_;
  const Binning& binning_;
  const Objective& objective_;
  const Targets& targets_;
  const BoostSettings& settings_;
  Engine& engine_;
  const int row_bits_;  // the number of rows is below 2^this
};

}  // namespace sapwood
