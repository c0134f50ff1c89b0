// What boosting needs of the CPU or a GPU: a Backend that also holds scores and gradients.
//
// An engine makes no decisions. It reports sums over its own rows, and the booster allreduces them.
// Only histograms, and statistics that take several passes, are allreduced inside the engine.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "data/bin_table.hpp"
#include "grow/level_search.hpp"
#include "kernels/gain.hpp"
#include "kernels/gradients.hpp"
#include "learn/leaf_values.hpp"
#include "learn/metrics.hpp"
#include "learn/sampling.hpp"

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

// A gradient whose Hessian is its row's weight, times its factor in the sample.
SAPWOOD_INLINE Gradient first_order(Gradient gradient, float weight, float factor) {
  return {gradient.g, weight * factor};
}

// These stand for an output, and name the gradients that Engine::copy_as_first_order and
// Engine::sketch made.
inline constexpr size_t kFirstOrderCopy = kNone, kSketch = kNone - 1;

// Scores and gradients are laid out by output and then row. A tree's values are by output and then
// node, for as many outputs from `output` on as they fill.
class Engine : public Backend {
 public:
  virtual std::span<const double> scores(RowSet rows) = 0;
  virtual void assign_scores(RowSet rows, std::span<const double> scores) = 0;

  // Copy the training rows' scores to and from a numbered spare array, on the engine's own device.
  virtual void save_scores(size_t spare) = 0;
  virtual void load_scores(size_t spare) = 0;

  // An engine that shares this one's rows, scores and gradients, and grows another output's tree at
  // the same time. Null if the table is large, on disk or distributed. This one must outlive it.
  virtual std::unique_ptr<Engine> for_other_output(Context&) { return nullptr; }

  // Null if the scores are in host memory. `targets` are those of the rows, and outlive the engine.
  virtual DeviceScores* device_scores(RowSet, const Targets&) { return nullptr; }

  // Computes gradients from the current scores, and returns each output's bounds. The key is for a
  // ranking loss.
  virtual std::vector<GradientBounds> compute_gradients(RandomKey key) = 0;

  // For GOSS and MVS.
  virtual GradientSampler& sampler() = 0;

  // Projects all the outputs' gradients with these weights, and returns the sketch's bounds.
  virtual GradientBounds sketch(std::span<const Gradient> weights) = 0;

  // Copies one output's gradients through first_order, and returns the copy's bounds.
  virtual GradientBounds copy_as_first_order(size_t output, RowSample sample) = 0;

  // Quantizes one output's gradients for the next tree.
  virtual GradientProfile quantize(size_t output, const Quantizer& quantizer) = 0;

  // Puts the sampled rows in the root, and returns their number.
  virtual size_t start_tree(RowSample rows, std::span<const ColumnId> columns) = 0;

  // For symmetric trees, which need histograms.
  virtual LevelSearch& level_search() = 0;

  // For each leaf, by NodeId, the sums over its sampled rows. Inner nodes get zeros.
  virtual std::vector<LeafSums> sum_leaves(const GrownTree& tree, size_t output,
                                           LeafScales scales) = 0;

  // After sum_leaves: those sums of the gradients and Hessians for all outputs, each on its own
  // scales, in a tree of `nodes`.
  virtual std::vector<LeafSums> sum_all_outputs(size_t nodes, std::span<const Scales> scales) = 0;

  // After sum_leaves, and until the scores change: the sampled rows' residuals in a tree of
  // `nodes`.
  virtual std::unique_ptr<LeafResiduals> leaf_residuals(size_t output, size_t nodes) = 0;

  // After sum_leaves: adds values[leaf] to the score of every training row, sampled or not.
  virtual void add_new_tree(const GrownTree& tree, size_t output,
                            std::span<const double> values) = 0;

  // Adds any tree's values to the scores. It must not be called while a tree is being grown.
  virtual void add_tree(RowSet rows, const GrownTree& tree, size_t output,
                        std::span<const double> values) = 0;
};

}  // namespace sapwood
