// Fits one tree to the gradients of one output, or of all: a Newton step on the regularised loss.
//
// The tree's structure comes from quantized gradients, which fit the histogram cells. Its leaf
// values come from the same gradients, summed in wide fixed point. With vector leaves, the
// structure comes from a sketch of the outputs' gradients (see gradient_sketch.hpp).
//
// On XOR, or a product on a grid, no single split has any gain, though two together do. So when the
// greedy tree stalls, a second is grown from coarsely quantized gradients, whose noise picks the
// first splits at random. That tree is pruned by its exact gains, and kept only if far better.
#pragma once

#include "learn/rounds.hpp"

namespace sapwood {

// Multiplies values, and then rounds each to a multiple of `quantum`, unless that is 0.
struct Rescaling {
  double factor = 1;
  double quantum = 0;

  void apply(std::span<double> values) const;
};

// A stored tree's values without its weight in a blend: what it adds to its own member's scores.
std::vector<double> unweighted(std::vector<double> values, double weight);

class TreeFitter {
 public:
  // What the trees of one round share.
  struct Round {
    size_t number;
    RowSample sample;
    Rescaling rescaling;
    double weight;  // in a blend
  };

  // `context` is that of the engine. It and `settings` are used in place of the inputs'.
  TreeFitter(Context& context, const RoundInputs& inputs, const BoostSettings& settings,
             Engine& engine);

  // Also adds the tree to the engine's scores. `bounds` are those of its outputs, from `first` on,
  // and cover all workers.
  Tree fit(const Round& round, size_t first, std::span<const GradientBounds> bounds);

 private:
  struct Quantized {
    Quantizer quantizer;
    GradientProfile profile;

    // The sum of the squared gradients.
    double squares() const { return static_cast<double>(profile.squares) / quantizer.square_scale; }
  };

  struct Structure {
    GrownTree tree;  // its gains are in the units of the loss
    std::vector<LeafSums> sums;
  };

  GradientBounds sketch(size_t round);
  LeafScales leaf_scales(GradientBounds bound) const;
  Quantized quantize_gradients(size_t output, GradientBounds bound, RowSample sample,
                               RandomKey key);
  Quantized quantize_with_hessians(size_t output, GradientBounds bound, RandomKey key);
  Quantized quantize_as(CellFormat format, size_t output, GradientBounds bound, RandomKey key);
  Quantized quantize_as(CellFormat format, Scales scales, size_t output, GradientBounds bound,
                        RandomKey key);
  Scales fine_scales(CellFormat format, GradientBounds bound) const;
  Scales coarse_scales(GradientBounds bound) const;
  SplitRules rules_for(const Quantized& quantized) const;
  Structure best_structure(const Round& round, uint64_t number, size_t output,
                           GradientBounds bound);
  SplitRules penalties() const;
  bool may_restart_at_random(GradientBounds bound, double squares) const;
  std::vector<ColumnId> columns_for_tree(uint64_t number) const;
  GrownTree grow_structure(uint64_t number, RowSample sample, SplitRules rules);
  std::vector<LeafSums> sum_nodes(const GrownTree& grown, std::vector<LeafSums> leaves);
  void set_exact_gains(GrownTree& grown, std::span<const LeafSums> sums,
                       std::span<const Scales> scales) const;
  std::vector<double> node_values(const GrownTree& grown, size_t output,
                                  std::span<const LeafSums> sums, Scales scales,
                                  std::span<const double> weights);
  double value_of(LeafSums sums, Scales scales) const;
  std::vector<double> refitted(const GrownTree& grown, size_t output,
                               std::span<const double> weights);

  Context& context_;
  Communicator& workers_;
  const Binning& binning_;
  const Objective& objective_;
  const Targets& targets_;
  const BoostSettings& settings_;
  const DerivedTable* derived_;
  const Constraints constraints_;
  Engine& engine_;
  const bool validates_;
  const int row_bits_;  // the number of rows is below 2^this
};

}  // namespace sapwood
