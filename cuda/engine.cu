#include <optional>

#include "engine.cuh"
#include "scores.cuh"
#include "splits.cuh"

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
        host_gradients_(std::move(inputs.host_gradients)),
        training_(std::move(inputs.training), inputs.common.objective.base_scores),
        validation_(scored_if_any(std::move(inputs.validation), inputs.common.objective)),
        gradients_(inputs.common.objective, inputs.common.targets),
        parts_(training_.bins()),
        finder_(inputs.common.binning),
        histograms_(training_.bins()) {}

  size_t slots() const override { return histograms_.slots(); }

  // A batch costs a wait for the device, which is dearer than a few leaves expanded in vain.
  size_t leaf_batch() const override { return 64; }

  void divide(std::span<const Division> divisions) override { parts_.divide(divisions); }

  std::vector<Found> find_splits(std::span<const Search> searches) override {
    context_.poll();
    histograms_.build(searches, parts_);
    return finder_.find(searches, histograms_, rules_);
  }

  std::vector<Extent> compute_gradients() override {
    if (current_gpu() != gpu_) fail("the current GPU changed in the middle of a fit.");
    if (!host_gradients_) return gradients_.compute(training_.scores());
    const std::span<const double> scores = training_.copy_scores_to_host();
    std::vector<Gradient> gradients(scores.size());
    const std::vector<Extent> extents = host_gradients_(scores, gradients);
    gradients_.assign(gradients);
    return extents;
  }

  GradientProfile quantise(size_t output, const Quantiser& quantiser) override {
    return gradients_.quantise(output, quantiser);
  }

  size_t start_tree(RowSample rows, std::span<const ColumnId> columns,
                    const SplitRules& rules) override {
    sample_ = rows;
    rules_ = rules;
    histograms_.start_tree(columns, gradients_.cells());
    return parts_.reset(rows);
  }

  std::vector<LeafSums> sum_leaves(const GrownTree& tree, size_t output,
                                   LeafScales scales) override {
    training_.find_leaves(tree);
    return training_.sum_leaves(gradients_.of(output), gradients_.weights(), sample_, scales);
  }

  // Only now is it settled where missing values go at splits that saw none. That can move rows
  // that the tree did not learn from, so they are routed again.
  void add_tree(const GrownTree& tree, size_t output, std::span<const double> values) override {
    if (!sample_.keeps_all()) training_.find_leaves(tree);
    training_.add_leaf_values(output, values);
    if (!validation_) return;
    validation_->find_leaves(tree);
    validation_->add_leaf_values(output, values);
  }

  std::span<const double> scores(RowSet rows) override {
    return (rows == RowSet::kTraining ? training_ : *validation_).copy_scores_to_host();
  }

 private:
  const int gpu_ = current_gpu();
  Context& context_;
  HostGradients host_gradients_;
  ScoredRows training_;
  std::optional<ScoredRows> validation_;
  Gradients gradients_;
  Parts parts_;
  SplitFinder finder_;
  Histograms histograms_;
  RowSample sample_;
  SplitRules rules_;
};

}  // namespace

std::unique_ptr<Engine> make_engine(DeviceEngineInputs inputs) {
  return std::make_unique<CudaEngine>(std::move(inputs));
}

}  // namespace sapwood::cuda
