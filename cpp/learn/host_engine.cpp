#include "learn/host_engine.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"

namespace sapwood {

HostEngine::ScoredRows::ScoredRows(const EngineInputs& inputs, Features features)
    : rows(features ? features.rows() : 0),
      block_rows(features.binned ? features.binned->block_capacity()
                                 : block_rows_for(inputs.context, rows)) {
  const size_t outputs = inputs.objective.outputs();
  require_memory(static_cast<double>(rows) * static_cast<double>(outputs) *
                     (sizeof(double) + sizeof(Gradient)),
                 text("scoring ", rows, " rows for ", outputs, " classes"));
  scores = Buffer<double>(rows * outputs);
  leaves = Buffer<NodeId>(rows);
  for (size_t output = 0; output < outputs; ++output) {
    std::fill_n(scores.data() + output * rows, rows, inputs.objective.base_scores[output]);
  }
}

HostEngine::HostEngine(const EngineInputs& inputs)
    : context_(inputs.context),
      objective_(inputs.objective),
      targets_(inputs.targets),
      kernels_(context_.kernels<GradientKernels>()),
      training_(inputs, inputs.training),
      validation_(inputs, inputs.validation),
      gradients_(training_.scores.size()),
      sampler_(make_host_sampler(context_, targets_, gradients_.span(), objective_.outputs())) {}

void HostEngine::for_each_block(RowSet rows, FunctionRef<void(Block)> visit) {
  const size_t length = set(rows).block_rows;
  context_.for_each_run(set(rows).rows, length, 1, [&](Range some, size_t thread) {
    visit({rows, some.begin / length, some, thread});
  });
}

void HostEngine::assign_scores(RowSet rows, std::span<const double> scores) {
  std::ranges::copy(scores, set(rows).scores.data());
}

std::vector<GradientBounds> HostEngine::compute_gradients(RandomKey key) {
  return gradients_on_host(context_, objective_, targets_, training_.scores.span(),
                           gradients_.span(), key);
}

GradientBounds HostEngine::copy_as_first_order(size_t output, RowSample sample) {
  first_order_.reserve(training_.rows);
  std::vector<GradientBounds> bounds(context_.threads());
  for_each_block(RowSet::kTraining, [&](Block block) {
    const Gradient* gradients = gradients_of(output);
    GradientBounds bound = bounds[block.thread];
    for (size_t row = block.rows.begin; row < block.rows.end; ++row) {
      const float factor = sample.factor(static_cast<RowId>(targets_.first_row() + row));
      first_order_[row] = first_order(gradients[row], float(targets_.weight(row)), factor);
      bound = bound.joined(GradientBounds::of(first_order_[row]));
    }
    bounds[block.thread] = bound;
  });
  return std::accumulate(bounds.begin(), bounds.end(), GradientBounds{},
                         [](GradientBounds a, GradientBounds b) { return a.joined(b); });
}

GradientProfile HostEngine::quantize(size_t output, const Quantizer& quantizer) {
  format_ = quantizer.format;
  cells_.reserve(targets_.rows() * words_in(format_));
  std::vector<GradientProfile> profiles(ceil_div(training_.rows, training_.block_rows));
  for_each_block(RowSet::kTraining, [&](Block block) {
    const size_t first = block.rows.begin;
    profiles[block.index] = kernels_.quantize(
        quantizer, gradients_of(output) + first, block.rows.size(),
        static_cast<RowId>(targets_.first_row() + first), &cells_[first * words_in(format_)]);
  });
  return std::reduce(profiles.begin(), profiles.end());
}

size_t HostEngine::start_tree(RowSample rows, std::span<const ColumnId> columns) {
  sample_ = rows;
  return start_search(rows, columns, {format_, cells_.data()});
}

std::vector<LeafSums> HostEngine::sum_leaves(const GrownTree& tree, size_t output,
                                             LeafScales scales) {
  const auto spare = static_cast<NodeId>(tree.size());  // where the idle rows are summed
  const size_t stride = tree.size() + 4;                // keeps threads a cache line apart
  std::vector<LeafSums> sums(context_.threads() * stride);
  for_each_block(RowSet::kTraining, [&](Block block) {
    const Range rows = block.rows;
    NodeId* leaves = &training_.leaves[rows.begin];
    if (!sample_.keeps_all()) std::fill_n(leaves, rows.size(), spare);
    label(Which::kSampled, tree, block, leaves);
    kernels_.sum_leaves(gradients_of(output) + rows.begin,
                        targets_.weighted() ? &targets_.weights()[rows.begin] : nullptr, leaves,
                        rows.size(), scales, &sums[block.thread * stride]);
  });
  for (size_t thread = 1; thread < context_.threads(); ++thread) {
    for (size_t id = 0; id < tree.size(); ++id) sums[id] += sums[thread * stride + id];
  }
  sums.resize(tree.size());
  return sums;
}

std::unique_ptr<LeafResiduals> HostEngine::leaf_residuals(size_t output, size_t nodes) {
  const LeafRows rows{.y = targets_.of(output).data(),
                      .scores = training_.scores.data() + output * training_.rows,
                      .weights = targets_.weighted() ? targets_.weights().data() : nullptr,
                      .leaves = training_.leaves.data(),
                      .sample = sample_,
                      .first_row = targets_.first_row()};
  return make_host_residuals(context_, targets_, rows, nodes);
}

void HostEngine::add_values(Which which, RowSet rows, const GrownTree& tree, size_t output,
                            std::span<const double> values) {
  ScoredRows& own = set(rows);
  for_each_block(rows, [&](Block block) {
    NodeId* leaves = &own.leaves[block.rows.begin];
    if (which == Which::kAll || !sample_.keeps_all()) label(which, tree, block, leaves);
    kernels_.add_leaf_values(values.data(), leaves, block.rows.size(),
                             &own.scores[output * own.rows + block.rows.begin]);
  });
}

void HostEngine::add_new_tree(const GrownTree& tree, size_t output,
                              std::span<const double> values) {
  add_values(Which::kIdle, RowSet::kTraining, tree, output, values);
}

void HostEngine::add_tree(RowSet rows, const GrownTree& tree, size_t output,
                          std::span<const double> values) {
  add_values(Which::kAll, rows, tree, output, values);
}

}  // namespace sapwood
