#include <optional>

#include "engine.cuh"
#include "scores.cuh"
#include "symmetric.cuh"

namespace sapwood::cuda {
namespace {

std::optional<ScoredRows> scored_if_any(std::unique_ptr<DeviceBins> bins,
                                        const Objective& objective) {
  if (!bins) return std::nullopt;
  return ScoredRows(std::move(bins), objective.base_scores);
}

class CudaEngine final : public Engine {
 public:
  explicit CudaEngine(DeviceEngineInputs inputs)
      : context_(inputs.common.context),
        training_(std::move(inputs.training), inputs.common.objective.base_scores),
        validation_(scored_if_any(std::move(inputs.validation), inputs.common.objective)),
        gradients_(inputs.common.objective, inputs.common.targets),
        partitioner_(training_.bins()),
        finder_(inputs.common.binning),
        histograms_(training_.bins(), inputs.most_slots) {}

  size_t slots() const override { return histograms_.slots(); }

  // Each batch synchronises with the GPU, which costs more than a few leaves expanded in vain.
  size_t leaf_batch() const override { return 64; }

  void apply_splits(std::span<const NodeSplit> node_splits) override {
    partitioner_.apply_splits(node_splits);
  }

  std::vector<BestSplits> find_splits(std::span<const NodeSearch> searches) override {
    context_.poll();
    histograms_.build(searches, partitioner_);
    return finder_.find(searches, histograms_);
  }

  LevelSearch& level_search() override {
    context_.poll();
    if (!levels_) levels_.emplace(training_.bins().binning(), histograms_, partitioner_);
    return *levels_;
  }

  std::vector<GradientBounds> compute_gradients() override {
    return gradients_.compute(scored(RowSet::kTraining).scores());
  }

  void edit_gradients(Range outputs, FunctionRef<void(std::span<Gradient>)> edit) override {
    gradients_.edit(outputs, edit);
  }

  GradientProfile quantize(size_t output, const Quantizer& quantizer) override {
    return gradients_.quantize(output, quantizer);
  }

  size_t start_tree(RowSample rows, std::span<const ColumnId> columns) override {
    sample_ = rows;
    if (rows.factors) sample_.factors = factors_.assign({rows.factors, training_.bins().rows()});
    histograms_.start_tree(columns, gradients_.quantized());
    return partitioner_.reset(sample_);
  }

  std::vector<LeafSums> sum_leaves(const GrownTree& tree, size_t output,
                                   LeafScales scales) override {
    const LeafTerms terms{gradients_.of(output), gradients_.weights(), sample_, scales};
    return training_.sum_leaves(tree, partitioner_.nodes_in(tree), terms, partitioner_.scratch());
  }

  std::span<const NodeId> leaves() override {
    host_leaves_ = fetch(partitioner_.scratch(), training_.bins().rows());
    return host_leaves_;
  }

  void add_new_tree(const GrownTree& tree, size_t output, std::span<const double> values) override {
    training_.add_tree(tree, output, values, partitioner_.scratch());
  }

  void add_tree(RowSet rows, const GrownTree& tree, size_t output,
                std::span<const double> values) override {
    scored(rows).add_tree(tree, output, values);
  }

  std::span<const double> scores(RowSet rows) override {
    return scored(rows).copy_scores_to_host();
  }
  void assign_scores(RowSet rows, std::span<const double> scores) override {
    scored(rows).assign_scores(scores);
  }

 private:
  // Every round calls this first, so it also checks the current GPU.
  ScoredRows& scored(RowSet rows) {
    if (current_gpu() != gpu_) fail("the current GPU changed in the middle of a fit.");
    return rows == RowSet::kTraining ? training_ : *validation_;
  }

  const int gpu_ = current_gpu();
  Context& context_;
  ScoredRows training_;
  std::optional<ScoredRows> validation_;
  Gradients gradients_;
  RowPartitioner partitioner_;
  SplitFinder finder_;
  Histograms histograms_;
  std::optional<DeviceLevelSearch> levels_;
  std::vector<NodeId> host_leaves_;
  RowSample sample_;
  DeviceArray<float> factors_;
};

}  // namespace

size_t memory_needed(const EngineInputs& inputs) {
  const auto scored = [&](Features features) -> size_t {
    const size_t scores = inputs.objective.outputs() * sizeof(double);
    if (features.on_device) return static_cast<const Bins&>(**features.on_device).rows() * scores;
    return features ? features.rows() * (Bins::bytes_per_row(inputs.binning) + scores) : 0;
  };
  const size_t training_row =
      Gradients::bytes_per_row(inputs.objective, inputs.targets) + RowPartitioner::kBytesPerRow;
  return scored(inputs.training) + scored(inputs.validation) +
         inputs.targets.rows() * training_row + Histograms::least_memory(inputs.binning);
}

std::unique_ptr<Engine> make_engine(DeviceEngineInputs inputs) {
  return std::make_unique<CudaEngine>(std::move(inputs));
}

}  // namespace sapwood::cuda
