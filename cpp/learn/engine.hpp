// What boosting needs of a device: a Backend that also holds the rows' scores and gradients.
//
// An engine makes no decisions. It reports sums over its own rows, which the booster combines with
// the other workers'; only histograms are combined inside it.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "data/bin_table.hpp"
#include "grow/backend.hpp"
#include "kernels/gain.hpp"
#include "kernels/gradients.hpp"
#include "learn/objective.hpp"

namespace sapwood {

// Some rows' features: as they were given, or already in the fit's bins.
struct Features {
  TableSource* source = nullptr;
  const BinTable* binned = nullptr;

  explicit operator bool() const { return source || binned; }
  size_t rows() const { return binned ? binned->rows() : source->rows(); }
};

// What an engine is made from. It keeps all but the sources, which it reads once.
struct EngineInputs {
  Context& context;
  const Binning& binning;
  const Objective& objective;
  const Targets& targets;
  Features training;
  Features validation;  // optional
};

// Scores and gradients hold every row's first output, then every row's second...
class Engine : public Backend {
 public:
  virtual std::span<const double> scores(RowSet rows) = 0;
  virtual void assign_scores(RowSet rows, std::span<const double> scores) = 0;

  // From the current scores, for a loss that has a kernel. Returns each output's bound.
  virtual std::vector<GradientBounds> compute_gradients() = 0;

  // Lets the host change the gradients of some outputs.
  virtual void edit_gradients(Range outputs, FunctionRef<void(std::span<Gradient>)> edit) = 0;

  // Rounds one output's gradients for the next tree.
  virtual GradientProfile quantize(size_t output, const Quantizer& quantizer) = 0;

  // Puts the sampled rows in the root, and returns their number.
  virtual size_t start_tree(RowSample rows, std::span<const ColumnId> columns) = 0;

  // For each leaf, by NodeId, the sums over its sampled rows. Inner nodes get zeros.
  virtual std::vector<LeafSums> sum_leaves(const GrownTree& tree, size_t output,
                                           LeafScales scales) = 0;

  // After that, each sampled row's leaf.
  virtual std::span<const NodeId> leaves() = 0;

  // And then: adds values[leaf] to the score of every training row, whether sampled or not.
  virtual void add_new_tree(const GrownTree& tree, size_t output,
                            std::span<const double> values) = 0;

  // The same for any tree, between the growing of others.
  virtual void add_tree(RowSet rows, const GrownTree& tree, size_t output,
                        std::span<const double> values) = 0;
};

}  // namespace sapwood
