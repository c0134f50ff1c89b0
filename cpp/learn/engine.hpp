// What boosting needs of a device: a Backend that also holds the rows' scores and gradients.
//
// An engine makes no decisions. It reports sums over its own rows, which the booster combines with
// the other workers'; only histograms are combined inside it.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "grow/backend.hpp"
#include "kernels/gain.hpp"
#include "kernels/gradients.hpp"
#include "learn/objective.hpp"

namespace sapwood {

enum class RowSet { kTraining, kValidation };

// What an engine is made from. It keeps all but the sources, which it reads once.
struct EngineInputs {
  Context& context;
  const Binning& binning;
  const Objective& objective;
  const Targets& targets;
  TableSource& training;
  TableSource* validation;  // optional
};

class Engine : public Backend {
 public:
  // From the current scores. Returns each output's extent.
  virtual std::vector<Extent> compute_gradients() = 0;

  // Rounds one output's gradients for the next tree.
  virtual GradientProfile quantise(size_t output, const Quantiser& quantiser) = 0;

  // Puts the sampled rows in the root, and returns their number.
  virtual size_t start_tree(RowSample rows, std::span<const ColumnId> columns,
                            const SplitRules& rules) = 0;

  // For each leaf, by NodeId, the sums over its sampled rows. Inner nodes get zeros.
  virtual std::vector<LeafSums> sum_leaves(const GrownTree& tree, size_t output,
                                           LeafScales scales) = 0;

  // Adds values[leaf] to the score of every row, whether sampled, left out or held for validation.
  virtual void add_tree(const GrownTree& tree, size_t output, std::span<const double> values) = 0;

  // Every row's first output, then every row's second...
  virtual std::span<const double> scores(RowSet rows) = 0;
};

std::unique_ptr<Engine> make_cpu_engine(const EngineInputs& inputs);

}  // namespace sapwood
