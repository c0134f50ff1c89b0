// The engine that runs on the processor. Its loops over rows take a block to a task.
#include <algorithm>
#include <numeric>
#include <optional>

#include "base/error.hpp"
#include "grow/histogram_search.hpp"
#include "learn/engine.hpp"

namespace sapwood {
namespace {

// A binned table with each row's scores, and its leaf in the latest tree.
struct ScoredRows {
  ScoredRows(const EngineInputs& inputs, TableSource& source, BinTable::Layout layout)
      : table(inputs.context, source, inputs.binning, layout),
        parts(inputs.context, table, inputs.targets.first_row()),
        scores(table.rows() * inputs.objective.outputs()),
        leaves(table.rows()) {
    for (size_t output = 0; output < inputs.objective.outputs(); ++output) {
      std::fill_n(scores_of(output), table.rows(), inputs.objective.base_scores[output]);
    }
  }

  double* scores_of(size_t output) { return scores.data() + output * table.rows(); }

  BinTable table;
  RowParts parts;
  Buffer<double> scores;
  Buffer<NodeId> leaves;
};

class CpuEngine final : public Engine {
 public:
  explicit CpuEngine(const EngineInputs& inputs)
      : context_(inputs.context),
        objective_(inputs.objective),
        targets_(inputs.targets),
        kernels_(context_.kernels<GradientKernels>()),
        training_(inputs, inputs.training, BinTable::Layout::kColumnsAndPanels),
        search_(context_, training_.table, training_.parts),
        gradients_(training_.scores.size()) {
    if (inputs.validation)
      validation_.emplace(inputs, *inputs.validation, BinTable::Layout::kColumns);
  }

  size_t slots() const override { return search_.slots(); }
  size_t leaf_batch() const override { return 8; }

  void divide(std::span<const Division> divisions) override { training_.parts.divide(divisions); }

  std::vector<Found> find_splits(std::span<const Search> searches) override {
    return search_.find_splits(searches);
  }

  std::vector<Extent> compute_gradients() override {
    return gradients_on_host(context_, objective_, targets_, training_.scores.span(),
                             gradients_.span());
  }

  GradientProfile quantise(size_t output, const Quantiser& quantiser) override {
    format_ = quantiser.format;
    cells_.reserve(targets_.rows() * words_in(format_));
    std::vector<GradientProfile> profiles(training_.table.blocks());
    for_each_block(training_, [&](size_t block, Range rows, size_t) {
      profiles[block] = kernels_.quantise(quantiser, gradients_of(output) + rows.begin, rows.size(),
                                          static_cast<RowId>(targets_.first_row() + rows.begin),
                                          &cells_[rows.begin * words_in(format_)]);
    });
    return std::reduce(profiles.begin(), profiles.end());
  }

  size_t start_tree(RowSample rows, std::span<const ColumnId> columns,
                    const SplitRules& rules) override {
    has_idle_rows_ = !rows.keeps_all();
    search_.start_tree(columns, {format_, cells_.data()}, rules);
    return training_.parts.reset(rows);
  }

  std::vector<LeafSums> sum_leaves(const GrownTree& tree, size_t output,
                                   LeafScales scales) override {
    const auto nowhere = static_cast<NodeId>(tree.size());  // where the idle rows are summed
    const size_t stride = tree.size() + 4;                  // keeps workers a cache line apart
    std::vector<LeafSums> sums(context_.threads() * stride);
    for_each_block(training_, [&](size_t block, Range rows, size_t worker) {
      NodeId* leaves = &training_.leaves[rows.begin];
      if (has_idle_rows_) std::fill_n(leaves, rows.size(), nowhere);
      training_.parts.label_sampled(tree, block, leaves);
      kernels_.sum_leaves(gradients_of(output) + rows.begin, weights_from(rows.begin), leaves,
                          rows.size(), scales, &sums[worker * stride]);
    });
    for (size_t worker = 1; worker < context_.threads(); ++worker) {
      for (size_t id = 0; id < tree.size(); ++id) sums[id] += sums[worker * stride + id];
    }
    sums.resize(tree.size());
    return sums;
  }

  void add_tree(const GrownTree& tree, size_t output, std::span<const double> values) override {
    const auto add_to = [&](ScoredRows& set, auto label) {
      for_each_block(set, [&](size_t block, Range rows, size_t worker) {
        NodeId* leaves = &set.leaves[rows.begin];
        (set.parts.*label)(tree, block, worker, leaves);
        kernels_.add_leaf_values(values.data(), leaves, rows.size(),
                                 set.scores_of(output) + rows.begin);
      });
    };
    add_to(training_, &RowParts::label_idle);
    if (validation_) add_to(*validation_, &RowParts::label_all);
  }

  std::span<const double> scores(RowSet rows) override {
    return (rows == RowSet::kTraining ? training_ : *validation_).scores.span();
  }

 private:
  template <class Visit>
  void for_each_block(const ScoredRows& set, const Visit& visit) {
    context_.parallel_for(set.table.blocks(), set.table.rows(), [&](size_t block, size_t worker) {
      visit(block, set.table.rows_of(block), worker);
    });
  }

  const Gradient* gradients_of(size_t output) const {
    return gradients_.data() + output * targets_.rows();
  }

  const float* weights_from(size_t row) const {
    return targets_.weighted() ? &targets_.weights()[row] : nullptr;
  }

  Context& context_;
  const Objective& objective_;
  const Targets& targets_;
  const GradientKernels kernels_;
  ScoredRows training_;
  std::optional<ScoredRows> validation_;
  HistogramSearch search_;
  Buffer<Gradient> gradients_;
  Buffer<uint64_t> cells_;
  CellFormat format_ = CellFormat::kWide;
  bool has_idle_rows_ = false;
};

}  // namespace

std::unique_ptr<Engine> make_cpu_engine(const EngineInputs& inputs) {
  const size_t rows = inputs.targets.rows(), outputs = inputs.objective.outputs();
  require_memory(static_cast<double>(rows) * static_cast<double>(outputs) *
                     (sizeof(double) + sizeof(Gradient)),
                 text("scoring ", rows, " rows for ", outputs, " classes"));
  return std::make_unique<CpuEngine>(inputs);
}

}  // namespace sapwood
