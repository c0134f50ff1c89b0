#include "learn/host_engine.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"

namespace sapwood {
namespace {

// Spare entries after each thread's sums by node. The idle rows are summed in the first, and the
// rest keep threads a cache line apart.
constexpr size_t kSpareSums = 4;

GradientBounds joined(std::span<const GradientBounds> all) {
  return std::accumulate(all.begin(), all.end(), GradientBounds{},
                         [](GradientBounds a, GradientBounds b) { return a.joined(b); });
}

}  // namespace

HostEngine::ScoredRows::ScoredRows(const EngineInputs& inputs, Features features)
    : rows(features ? features.rows() : 0),
      block_rows(features.binned ? features.binned->block_capacity()
                                 : block_rows_for(inputs.context, rows)) {
  const size_t outputs = inputs.objective.outputs();
  require_memory(static_cast<double>(rows) * static_cast<double>(outputs) *
                     (sizeof(double) + sizeof(Gradient)),
                 text("scoring ", rows, " rows for ", outputs, " classes"));
  own_scores = Buffer<double>(rows * outputs);
  scores = own_scores.span();
  leaves = Buffer<NodeId>(rows);
  for (size_t output = 0; output < outputs; ++output) {
    std::fill_n(scores.data() + output * rows, rows, inputs.objective.base_scores[output]);
  }
}

HostEngine::ScoredRows::ScoredRows(const ScoredRows& other)
    : rows(other.rows), block_rows(other.block_rows), scores(other.scores), leaves(rows) {}

HostEngine::HostEngine(const EngineInputs& inputs)
    : context_(inputs.context),
      objective_(inputs.objective),
      targets_(inputs.targets),
      kernels_(context_.kernels<GradientKernels>()),
      training_(inputs, inputs.training),
      validation_(inputs, inputs.validation),
      own_gradients_(training_.scores.size()),
      gradients_(own_gradients_.span()),
      sampler_(make_host_sampler(context_, targets_, gradients_, objective_.outputs())) {}

HostEngine::HostEngine(Context& context, const HostEngine& other)
    : context_(context),
      objective_(other.objective_),
      targets_(other.targets_),
      kernels_(other.kernels_),
      training_(other.training_),
      validation_(other.validation_),
      gradients_(other.gradients_) {}

void HostEngine::for_each_block(RowSet rows, FunctionRef<void(Block)> visit) {
  const size_t length = set(rows).block_rows;
  context_.for_each_run(set(rows).rows, length, 1, [&](Range some, size_t thread) {
    visit({rows, some.begin / length, some, thread});
  });
}

void HostEngine::assign_scores(RowSet rows, std::span<const double> scores) {
  std::ranges::copy(scores, set(rows).scores.data());
}

void HostEngine::save_scores(size_t spare) {
  spare_scores_[spare].assign(training_.scores.begin(), training_.scores.end());
}

std::vector<GradientBounds> HostEngine::compute_gradients(RandomKey key) {
  return gradients_on_host(context_, objective_, targets_, training_.scores, gradients_, key);
}

GradientBounds HostEngine::sketch(std::span<const Gradient> weights) {
  constexpr size_t kRows = 2048;  // whose sums stay in the L1 cache
  const size_t rows = training_.rows;
  sketch_.reserve(rows);
  std::vector<GradientBounds> bounds(ceil_div(rows, kRows));
  context_.for_each_run(rows, kRows, weights.size(), [&](Range some, size_t) {
    bounds[some.begin / kRows] = kernels_.sketch(&gradients_[some.begin], rows, weights.data(),
                                                 weights.size(), some.size(), &sketch_[some.begin]);
  });
  return joined(bounds);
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
  return joined(bounds);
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
  const auto spare = static_cast<NodeId>(tree.size());
  const size_t stride = tree.size() + kSpareSums;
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

// A task takes one output. Its rows are divided only if the outputs are too few for the threads.
std::vector<LeafSums> HostEngine::sum_all_outputs(size_t nodes, std::span<const Scales> scales) {
  const size_t pieces = ceil_div(4 * context_.threads() - 3, scales.size());
  const size_t tasks = scales.size() * pieces, stride = nodes + kSpareSums;
  std::vector<LeafSums> sums(tasks * stride);
  context_.parallel_for(tasks, training_.rows * scales.size(), [&](size_t task, size_t) {
    const size_t output = task / pieces;
    const Range rows = piece({0, training_.rows}, task % pieces, pieces);
    kernels_.sum_leaves(gradients_of(output) + rows.begin, nullptr,
                        training_.leaves.data() + rows.begin, rows.size(), {scales[output]},
                        &sums[task * stride]);
  });
  // Each total moves to a place that has already been read.
  for (size_t output = 0; output < scales.size(); ++output) {
    for (size_t id = 0; id < nodes; ++id) {
      LeafSums total;
      for (size_t p = 0; p < pieces; ++p) total += sums[(output * pieces + p) * stride + id];
      sums[output * nodes + id] = total;
    }
  }
  sums.resize(scales.size() * nodes);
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
  const auto add = [&](size_t k, Range some) {
    kernels_.add_leaf_values(&values[k * tree.size()], &own.leaves[some.begin], some.size(),
                             &own.scores[(output + k) * own.rows + some.begin]);
  };
  for_each_block(rows, [&](Block block) {
    if (which == Which::kAll || !sample_.keeps_all())
      label(which, tree, block, &own.leaves[block.rows.begin]);
    add(0, block.rows);
  });
  const size_t others = values.size() / tree.size() - 1;
  const size_t blocks = ceil_div(own.rows, own.block_rows);
  context_.parallel_for(others * blocks, others * own.rows, [&](size_t task, size_t) {
    add(1 + task / blocks, run(task % blocks, own.block_rows, own.rows));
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
