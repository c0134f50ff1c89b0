#include <optional>

#include "engine.cuh"
#include "leaf_values.cuh"
#include "metrics.cuh"
#include "sampling.cuh"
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
        objective_(inputs.common.objective),
        on_host_(inputs.on_host),
        training_(std::move(inputs.training), inputs.common.objective.base_scores),
        validation_(scored_if_any(std::move(inputs.validation), inputs.common.objective)),
        targets_(inputs.common.targets),
        gradients_(objective_, targets_),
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

  std::vector<GradientBounds> compute_gradients(RandomKey key) override {
    ScoredRows& rows = scored(RowSet::kTraining);
    if (gradients_.can_compute()) return gradients_.compute(rows.scores(), key);
    const std::span<const double> scores = rows.copy_scores_to_host();
    host_gradients_.resize(scores.size());
    auto bounds = on_host_(context_, objective_, targets_.host(), scores, host_gradients_, key);
    gradients_.assign(host_gradients_);
    return bounds;
  }

  GradientSampler& sampler() override {
    if (!sampler_) sampler_.emplace(gradients_.of(0), targets_.rows(), objective_.outputs());
    return *sampler_;
  }

  GradientBounds sketch(std::span<const Gradient> weights) override {
    return gradients_.sketch(weights);
  }

  GradientBounds copy_as_first_order(size_t output, RowSample sample) override {
    return gradients_.copy_as_first_order(output, sample);
  }

  GradientProfile quantize(size_t output, const Quantizer& quantizer) override {
    return gradients_.quantize(output, quantizer);
  }

  size_t start_tree(RowSample rows, std::span<const ColumnId> columns) override {
    sample_ = rows;
    histograms_.start_tree(columns, gradients_.quantized());
    return partitioner_.reset(sample_);
  }

  std::vector<LeafSums> sum_leaves(const GrownTree& tree, size_t output,
                                   LeafScales scales) override {
    const LeafTerms terms{gradients_.of(output), targets_.weights(), sample_, scales};
    return training_.sum_leaves(tree, partitioner_.nodes_in(tree), terms, partitioner_.scratch());
  }

  std::vector<LeafSums> sum_all_outputs(size_t nodes, std::span<const Scales> scales) override {
    return training_.sum_all_outputs(nodes, gradients_.of(0), scales, partitioner_.scratch());
  }

  std::unique_ptr<LeafResiduals> leaf_residuals(size_t output, size_t nodes) override {
    const LeafRows rows{.y = targets_.of(output),
                        .scores = training_.scores() + output * targets_.rows(),
                        .weights = targets_.weights(),
                        .leaves = partitioner_.scratch(),
                        .sample = sample_,
                        .first_row = 0};
    return make_residuals(targets_.host(), rows, nodes, digit_histograms_);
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

  void save_scores(size_t spare) override { training_.save_scores(spare); }
  void load_scores(size_t spare) override { training_.load_scores(spare); }

  DeviceScores* device_scores(RowSet rows, const Targets& targets) override {
    ScoredRows& own = scored(rows);
    if (rows == RowSet::kTraining) {
      if (!training_metrics_) training_metrics_.emplace(objective_, own, targets_);
      return &*training_metrics_;
    }
    if (!validation_metrics_)
      validation_metrics_.emplace(objective_, own, validation_targets_.emplace(targets));
    return &*validation_metrics_;
  }

 private:
  // Every round calls this first, so it also checks the current GPU.
  ScoredRows& scored(RowSet rows) {
    if (current_gpu() != gpu_) fail("the current GPU changed in the middle of a fit.");
    return rows == RowSet::kTraining ? training_ : *validation_;
  }

  const int gpu_ = current_gpu();
  Context& context_;
  const Objective& objective_;
  const decltype(DeviceEngineInputs::on_host) on_host_;
  ScoredRows training_;
  std::optional<ScoredRows> validation_;
  DeviceTargets targets_;
  Gradients gradients_;
  RowPartitioner partitioner_;
  SplitFinder finder_;
  Histograms histograms_;
  RowSample sample_;

  // These take memory only in the fits that use them.
  std::optional<DeviceLevelSearch> levels_;
  std::optional<DeviceTargets> validation_targets_;
  std::optional<Metrics> training_metrics_, validation_metrics_;
  std::optional<Sampler> sampler_;
  DeviceArray<int64_t> digit_histograms_;
  std::vector<Gradient> host_gradients_;
};

}  // namespace

size_t memory_needed(const EngineInputs& inputs, MemoryNeeds needs) {
  const auto scored = [&](Features features, size_t more_per_row) -> size_t {
    const size_t row = inputs.objective.outputs() * sizeof(double) + more_per_row;
    if (features.on_device) return static_cast<const Bins&>(**features.on_device).rows() * row;
    return features ? features.rows() * (Bins::bytes_per_row(inputs.binning) + row) : 0;
  };
  const size_t metrics_row = Metrics::bytes_per_row(inputs.objective, needs.has_curve);
  const size_t training_row = Gradients::bytes_per_row(inputs.objective, inputs.targets) +
                              RowPartitioner::kBytesPerRow +
                              needs.spare_scores * inputs.objective.outputs() * sizeof(double) +
                              (needs.scores_training_rows ? metrics_row : 0);
  // The validation targets are taken to be like the training targets.
  const size_t validation_row = DeviceTargets::bytes_per_row(inputs.targets) + metrics_row;
  return scored(inputs.training, training_row) + scored(inputs.validation, validation_row) +
         Histograms::least_memory(inputs.binning);
}

std::unique_ptr<Engine> make_engine(DeviceEngineInputs inputs) {
  return std::make_unique<CudaEngine>(std::move(inputs));
}

}  // namespace sapwood::cuda
