// The CPU engine for split_method="exact" and "approx".
#include <optional>
#include <stdexcept>

#include "grow/sorted_search.hpp"
#include "learn/host_engine.hpp"

namespace sapwood {
namespace {

Proposal proposal_of(const BoostSettings& settings) {
  if (settings.method == SplitMethod::kExact) return Proposal::kEveryCut;
  return settings.proposes_by_node ? Proposal::kByNode : Proposal::kByTree;
}

class SortedEngine final : public HostEngine {
 public:
  SortedEngine(const EngineInputs& inputs, const BoostSettings& settings)
      : HostEngine(inputs),
        binning_(inputs.binning),
        training_(inputs.context, *inputs.training.source, binning_, true),
        search_(inputs.context, training_, binning_, proposal_of(settings),
                settings.bins.max_bins) {
    if (inputs.validation)
      validation_.emplace(inputs.context, *inputs.validation.source, binning_, false);
  }

  size_t slots() const override { return SortedSearch::kMaxSearches; }

  // A batch costs a pass over every row, however few nodes it has.
  size_t leaf_batch() const override { return 64; }

  void apply_splits(std::span<const NodeSplit> node_splits) override {
    search_.apply_splits(node_splits);
  }
  std::vector<BestSplits> find_splits(std::span<const NodeSearch> searches) override {
    return search_.find_splits(searches);
  }
  LevelSearch& level_search() override { throw std::logic_error("there are no histograms"); }

 private:
  size_t start_search(RowSample rows, std::span<const ColumnId> columns, RowCells cells) override {
    sample_ = rows;
    return search_.start_tree(rows, columns, cells);
  }

  // The block's rows descend the tree together, so that their cache misses overlap.
  void label(Which which, const GrownTree& tree, Block block, NodeId* leaves) override {
    const SortedTable& table = block.set == RowSet::kTraining ? training_ : *validation_;
    std::vector<RowId> moving;
    for (auto row = static_cast<RowId>(block.rows.begin); row < block.rows.end; ++row) {
      if (which != Which::kAll && sample_.keeps(row) != (which == Which::kSampled)) continue;
      leaves[row - block.rows.begin] = 0;
      if (!tree[0].is_leaf()) moving.push_back(row);
    }
    while (!moving.empty()) {
      size_t kept = 0;
      for (const RowId row : moving) {
        NodeId& id = leaves[row - block.rows.begin];
        id = tree[id].left + !sends_left(table, binning_, tree[id].split, row);
        moving[kept] = row;
        kept += !tree[id].is_leaf();
      }
      moving.resize(kept);
    }
  }

  const Binning& binning_;
  SortedTable training_;
  std::optional<SortedTable> validation_;
  SortedSearch search_;
  RowSample sample_;
};

}  // namespace

std::unique_ptr<Engine> make_sorted_engine(const EngineInputs& inputs,
                                           const BoostSettings& settings) {
  return std::make_unique<SortedEngine>(inputs, settings);
}

}  // namespace sapwood
