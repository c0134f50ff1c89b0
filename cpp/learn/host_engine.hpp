// The base of the CPU engines. It holds the scores and gradients, and each subclass adds a table
// and its split search. Loops over rows run one block to a task.
#pragma once

#include <map>

#include "kernels/histogram.hpp"
#include "learn/boost_settings.hpp"
#include "learn/engine.hpp"

namespace sapwood {

class HostEngine : public Engine {
 public:
  explicit HostEngine(const EngineInputs& inputs);

  std::span<const double> scores(RowSet rows) final { return set(rows).scores; }
  void assign_scores(RowSet rows, std::span<const double> scores) final;
  void save_scores(size_t spare) final;
  void load_scores(size_t spare) final { assign_scores(RowSet::kTraining, spare_scores_[spare]); }
  std::vector<GradientBounds> compute_gradients(RandomKey key) final;
  GradientSampler& sampler() final { return *sampler_; }
  GradientBounds sketch(std::span<const Gradient> weights) final;
  GradientBounds copy_as_first_order(size_t output, RowSample sample) final;
  GradientProfile quantize(size_t output, const Quantizer& quantizer) final;
  size_t start_tree(RowSample rows, std::span<const ColumnId> columns) final;
  std::vector<LeafSums> sum_leaves(const GrownTree& tree, size_t output, LeafScales scales) final;
  std::vector<LeafSums> sum_all_outputs(size_t nodes, std::span<const Scales> scales) final;
  std::unique_ptr<LeafResiduals> leaf_residuals(size_t output, size_t nodes) final;
  void add_new_tree(const GrownTree& tree, size_t output, std::span<const double> values) final;
  void add_tree(RowSet rows, const GrownTree& tree, size_t output,
                std::span<const double> values) final;

 protected:
  // Borrows the other's scores and gradients.
  HostEngine(Context& context, const HostEngine& other);

  enum class Which { kSampled, kIdle, kAll };  // idle rows are those that subsampling left out

  struct Block {
    RowSet set;
    size_t index;
    Range rows;
    size_t thread;
  };

  virtual size_t start_search(RowSample rows, std::span<const ColumnId> columns,
                              RowCells cells) = 0;

  // Writes the leaf of each of `which` rows of the block to leaves[the row's index in the block].
  virtual void label(Which which, const GrownTree& tree, Block block, NodeId* leaves) = 0;

  Context& context_;

 private:
  struct ScoredRows {
    ScoredRows(const EngineInputs& inputs, Features features);
    ScoredRows(const ScoredRows& other);  // borrows its scores

    size_t rows, block_rows;
    Buffer<double> own_scores;
    std::span<double> scores;
    Buffer<NodeId> leaves;  // in the latest tree
  };

  ScoredRows& set(RowSet rows) { return rows == RowSet::kTraining ? training_ : validation_; }
  const Gradient* gradients_of(size_t output) const {
    if (output == kFirstOrderCopy) return first_order_.data();
    if (output == kSketch) return sketch_.data();
    return gradients_.data() + output * targets_.rows();
  }
  void for_each_block(RowSet rows, FunctionRef<void(Block)> visit);
  void add_values(Which which, RowSet rows, const GrownTree& tree, size_t output,
                  std::span<const double> values);

  const Objective& objective_;
  const Targets& targets_;
  const GradientKernels kernels_;
  ScoredRows training_, validation_;
  std::map<size_t, std::vector<double>> spare_scores_;
  Buffer<Gradient> own_gradients_, first_order_, sketch_;
  const std::span<Gradient> gradients_;
  const std::unique_ptr<GradientSampler> sampler_;
  Buffer<uint64_t> cells_;
  CellFormat format_ = CellFormat::kWide;
  RowSample sample_;  // of the latest tree
};

std::unique_ptr<Engine> make_binned_engine(const EngineInputs& inputs, int64_t min_leaf_rows);
std::unique_ptr<Engine> make_sorted_engine(const EngineInputs& inputs,
                                           const BoostSettings& settings);

}  // namespace sapwood
