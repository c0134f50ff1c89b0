// The CPU engine for split_method="hist".
#include <optional>

#include "grow/host_level_search.hpp"
#include "learn/host_engine.hpp"

namespace sapwood {
namespace {

struct BinnedRows {
  BinnedRows(const EngineInputs& inputs, Features features)
      : table(features.binned ? *features.binned
                              : own.emplace(inputs.context, *features.source, inputs.binning)),
        partitioner(inputs.context, table, inputs.targets.first_row()) {}
  BinnedRows(Context& context, const BinTable& borrowed)
      : table(borrowed), partitioner(context, table, 0) {}

  std::optional<BinTable> own;
  const BinTable& table;
  RowPartitioner partitioner;
};

// Whether each batch of nodes costs a pass over the disk, or an exchange between workers.
bool has_costly_batches(const EngineInputs& inputs) {
  return inputs.context.communicator().size() > 1 ||
         (inputs.training.binned && inputs.training.binned->on_disk());
}

// A larger table's trees divide well among threads, and each would need much memory of its own.
constexpr size_t kMostRowsSideBySide = 1 << 17, kMostCellsSideBySide = 1 << 23;

class BinnedEngine final : public HostEngine {
 public:
  BinnedEngine(const EngineInputs& inputs, int64_t min_leaf_rows)
      : HostEngine(inputs),
        leaf_batch_(has_costly_batches(inputs) ? 64 : 32),
        training_(inputs, inputs.training),
        search_(inputs.context, training_.table, training_.partitioner, min_leaf_rows) {
    if (inputs.validation) validation_.emplace(inputs, inputs.validation);
  }

  BinnedEngine(Context& context, const BinnedEngine& other)
      : HostEngine(context, other),
        leaf_batch_(other.leaf_batch_),
        training_(context, other.training_.table),
        search_(context, other.search_, training_.partitioner) {
    if (other.validation_) validation_.emplace(context, other.validation_->table);
  }

  std::unique_ptr<Engine> for_other_output(Context& context) override {
    const BinTable& table = training_.table;
    if (context_.communicator().size() > 1 || table.on_disk() ||
        (validation_ && validation_->table.on_disk()) || table.rows() > kMostRowsSideBySide ||
        table.rows() * table.binning().columns.size() > kMostCellsSideBySide)
      return nullptr;
    return std::make_unique<BinnedEngine>(context, *this);
  }

  size_t slots() const override { return search_.slots(); }
  size_t leaf_batch() const override { return leaf_batch_; }
  int64_t min_rows_to_cache() const override { return search_.min_rows_to_cache(); }
  void apply_splits(std::span<const NodeSplit> node_splits) override {
    training_.partitioner.apply_splits(node_splits);
  }

  std::vector<BestSplits> find_splits(std::span<const NodeSearch> searches) override {
    return search_.find_splits(searches);
  }
  LevelSearch& level_search() override {
    return levels_ ? *levels_ : levels_.emplace(context_, training_.table.binning(), search_);
  }

 private:
  size_t start_search(RowSample rows, std::span<const ColumnId> columns, RowCells cells) override {
    search_.start_tree(columns, cells);
    return training_.partitioner.reset(rows);
  }

  void label(Which which, const GrownTree& tree, Block block, NodeId* leaves) override {
    RowPartitioner& partitioner =
        (block.set == RowSet::kTraining ? training_ : *validation_).partitioner;
    const auto method = which == Which::kSampled ? &RowPartitioner::label_sampled
                        : which == Which::kIdle  ? &RowPartitioner::label_unsampled
                                                 : &RowPartitioner::label_all;
    (partitioner.*method)(tree, block.index, block.thread, leaves);
  }

  const size_t leaf_batch_;
  BinnedRows training_;
  std::optional<BinnedRows> validation_;
  HistogramSearch search_;
  std::optional<HostLevelSearch> levels_;
};

}  // namespace

std::unique_ptr<Engine> make_binned_engine(const EngineInputs& inputs, int64_t min_leaf_rows) {
  return std::make_unique<BinnedEngine>(inputs, min_leaf_rows);
}

}  // namespace sapwood
