// The host's engine for split_method="hist".
#include <optional>

#include "grow/histogram_search.hpp"
#include "learn/host_engine.hpp"

namespace sapwood {
namespace {

struct BinnedRows {
  BinnedRows(const EngineInputs& inputs, Features features)
      : table(features.binned ? *features.binned
                              : own.emplace(inputs.context, *features.source, inputs.binning)),
        parts(inputs.context, table, inputs.targets.first_row()) {}

  std::optional<BinTable> own;
  const BinTable& table;
  RowParts parts;
};

// Whether each batch of nodes costs a pass over the disk, or an exchange between workers.
bool has_dear_batches(const EngineInputs& inputs) {
  return inputs.context.communicator().size() > 1 ||
         (inputs.training.binned && inputs.training.binned->on_disk());
}

class BinnedEngine final : public HostEngine {
 public:
  BinnedEngine(const EngineInputs& inputs, const BoostSettings& settings)
      : HostEngine(inputs),
        leaf_batch_(has_dear_batches(inputs) ? 64 : 32),
        training_(inputs, inputs.training),
        search_(inputs.context, training_.table, training_.parts, settings.growth.min_leaf_rows) {
    if (inputs.validation) validation_.emplace(inputs, inputs.validation);
  }

  size_t slots() const override { return search_.slots(); }
  size_t leaf_batch() const override { return leaf_batch_; }
  int64_t least_kept_rows() const override { return search_.least_kept_rows(); }
  void divide(std::span<const Division> divisions) override { training_.parts.divide(divisions); }

  std::vector<Found> find_splits(std::span<const Search> searches) override {
    return search_.find_splits(searches);
  }
  void build(std::span<const Search> searches, ColumnId only) override {
    search_.build(searches, only);
  }
  void read(std::span<const SlotId> slots, ColumnId only, HistogramVisit visit) override {
    search_.read(slots, only, visit);
  }

 private:
  size_t start_search(RowSample rows, std::span<const ColumnId> columns, RowCells cells) override {
    search_.start_tree(columns, cells);
    return training_.parts.reset(rows);
  }

  void label(Which which, const GrownTree& tree, Block block, NodeId* leaves) override {
    RowParts& parts = (block.set == RowSet::kTraining ? training_ : *validation_).parts;
    const auto method = which == Which::kSampled ? &RowParts::label_sampled
                        : which == Which::kIdle  ? &RowParts::label_idle
                                                 : &RowParts::label_all;
    (parts.*method)(tree, block.index, block.worker, leaves);
  }

  const size_t leaf_batch_;
  BinnedRows training_;
  std::optional<BinnedRows> validation_;
  HistogramSearch search_;
};

}  // namespace

std::unique_ptr<Engine> make_binned_engine(const EngineInputs& inputs,
                                           const BoostSettings& settings) {
  return std::make_unique<BinnedEngine>(inputs, settings);
}

}  // namespace sapwood
