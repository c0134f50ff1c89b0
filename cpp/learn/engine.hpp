// What boosting needs of the CPU or a GPU: a Backend that also holds scores and gradients.
//
// An engine makes no decisions. It reports sums over its own rows, and the booster allreduces them.
// Only histograms are allreduced inside the engine.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "data/bin_table.hpp"
#include "grow/level_search.hpp"
#include "kernels/gain.hpp"
#include "kernels/gradients.hpp"
#include "learn/objective.hpp"

namespace sapwood {

class DeviceBins;

// The features of a set of rows: raw values, or already binned.
struct Features {
  TableSource* source = nullptr;
  const BinTable* binned = nullptr;
  std::unique_ptr<DeviceBins>* on_device = nullptr;  // a device's engine takes these over

  explicit operator bool() const { return source || binned || on_device; }

  // Not for bins on a device, which only an engine is given.
  size_t rows() const { return binned ? binned->rows() : source->rows(); }
};

// An engine keeps these references, except the sources, which it reads once.
struct EngineInputs {
  Context& context;
  const Binning& binning;
  const Objective& objective;
  const Targets& targets;
  Features training;
  Features validation;  // optional
};

// Scores and gradients are laid out by output and then row.
class Engine : public Backend {
 public:
  virtual std::span<const double> scores(RowSet rows) = 0;
  virtual void assign_scores(RowSet rows, std::span<const double> scores) = 0;

  // Computes gradients from the current scores, for a loss that has a kernel. Returns each output's
  // bounds.
  virtual std::vector<GradientBounds> compute_gradients() = 0;

  // Lets the host change the gradients of some outputs.
  virtual void edit_gradients(Range outputs, FunctionRef<void(std::span<Gradient>)> edit) = 0;

  // Quantizes one output's gradients for the next tree.
  virtual GradientProfile quantize(size_t output, const Quantizer& quantizer) = 0;

  // Puts the sampled rows in the root, and returns their number.
  virtual size_t start_tree(RowSample rows, std::span<const ColumnId> columns) = 0;

  // For symmetric trees, which need histograms.
  virtual LevelSearch& level_search() = 0;

  // For each leaf, by NodeId, the sums over its sampled rows. Inner nodes get zeros.
  virtual std::vector<LeafSums> sum_leaves(const GrownTree& tree, size_t output,
                                           LeafScales scales) = 0;

  // After sum_leaves: each sampled row's leaf.
  virtual std::span<const NodeId> leaves() = 0;

  // After sum_leaves: adds values[leaf] to the score of every training row, sampled or not.
  virtual void add_new_tree(const GrownTree& tree, size_t output,
                            std::span<const double> values) = 0;

  // Adds any tree's values to the scores. It must not be called while a tree is being grown.
  virtual void add_tree(RowSet rows, const GrownTree& tree, size_t output,
                        std::span<const double> values) = 0;
};

}  // namespace sapwood
