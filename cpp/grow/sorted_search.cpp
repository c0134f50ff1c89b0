#include "grow/sorted_search.hpp"

#include <numeric>

namespace sapwood {
namespace {

constexpr size_t kRunRows = 8192;
constexpr size_t kMaxTasks = 256;

}  // namespace

SortedSearch::SortedSearch(Context& context, const SortedTable& table, const Binning& binning,
                           Proposal proposal, size_t candidates)
    : context_(context),
      table_(table),
      binning_(binning),
      proposal_(proposal),
      gaps_(candidates - 1),
      sweeps_(context.threads(), ColumnSweep(context)),
      rows_(table.rows()),
      partitions_(table.rows()),
      candidates_(binning.columns.size()) {}

size_t SortedSearch::start_tree(RowSample sample, std::span<const ColumnId> columns,
                                RowCells cells) {
  columns_.assign(columns.begin(), columns.end());
  std::vector<Sums> totals(ceil_div(table_.rows(), kRunRows));
  context_.for_each_run(table_.rows(), kRunRows, 3, [&](Range some, size_t) {
    Sums total;
    for (auto row = static_cast<RowId>(some.begin); row < some.end; ++row) {
      const uint64_t* cell = cells.cells + row * words_in(cells.format);
      const Sums own = cells.format == CellFormat::kWide ? unpack<CellFormat::kWide>(cell)
                                                         : unpack<CellFormat::kUnitHessian>(cell);
      rows_[row] = {own.g, static_cast<uint64_t>(own.h) << SweptRow::kNodeBits};
      partitions_[row] = sample.keeps(row) ? 0 : kNone;
      if (partitions_[row] == 0) total = total + own;
    }
    totals[some.begin / kRunRows] = total;
  });
  totals_ = {std::accumulate(totals.begin(), totals.end(), Sums{})};
  return static_cast<size_t>(totals_[0].rows);
}

void SortedSearch::apply_splits(std::span<const NodeSplit> node_splits) {
  if (node_splits.empty()) return;
  totals_.resize(node_splits.back().left + 2);
  std::vector<const NodeSplit*> of_partition(totals_.size());
  for (const NodeSplit& node_split : node_splits) {
    of_partition[node_split.partition] = &node_split;
    totals_[node_split.left] = node_split.split->left,
    totals_[node_split.left + 1] = node_split.split->right;
  }
  context_.for_each_run(table_.rows(), kRunRows, 8, [&](Range some, size_t) {
    for (auto row = static_cast<RowId>(some.begin); row < some.end; ++row) {
      const NodeSplit* own = partitions_[row] == kNone ? nullptr : of_partition[partitions_[row]];
      if (own) partitions_[row] = own->left + !sends_left(table_, binning_, *own->split, row);
    }
  });
}

std::vector<BestSplits> SortedSearch::find_splits(std::span<const NodeSearch> searches) {
  std::vector<BestSplits> found(searches.size());
  std::vector<SweptNode> nodes(1);
  std::vector<Split*> splits(1);
  std::vector<uint32_t> node_of_partition(totals_.size());
  const auto want = [&](PartitionId partition, const NodeConstraints* constraints, Split& split) {
    if (!constraints) return;
    node_of_partition[partition] = static_cast<uint32_t>(nodes.size());
    nodes.push_back({constraints, totals_[partition]});
    splits.push_back(&split);
  };
  for (size_t i = 0; i < searches.size(); ++i) {
    want(searches[i].partition, searches[i].constraints, found[i].own);
    want(searches[i].sibling, searches[i].sibling_constraints, found[i].sibling);
  }
  context_.for_each_run(table_.rows(), kRunRows, 1, [&](Range some, size_t) {
    for (size_t row = some.begin; row < some.end; ++row) {
      rows_[row].h_and_node +=
          (partitions_[row] == kNone ? 0 : node_of_partition[partitions_[row]]) - rows_[row].node();
    }
  });

  for (ColumnSweep& sweep : sweeps_) sweep.start(rows_.span(), nodes);
  const bool proposes = proposal_ == Proposal::kByNode ||
                        (proposal_ == Proposal::kByTree && searches[0].partition == 0);
  const size_t per_task = columns_.size() / kMaxTasks + 1;
  context_.for_each_run(
      columns_.size(), per_task, table_.rows() * 4, [&](Range some, size_t thread) {
        ColumnSweep& sweep = sweeps_[thread];
        std::vector<std::vector<Rank>> by_node;
        for (const ColumnId id : std::span(columns_).subspan(some.begin, some.size())) {
          if (binning_.columns[id].categorical) {
            sweep.search_levels(id, table_[id], binning_.columns[id]);
            continue;
          }
          if (proposes) sweep.propose(table_[id], gaps_, by_node);
          if (proposes && proposal_ == Proposal::kByTree)
            candidates_[id] = std::exchange(by_node[1], {});
          sweep.search_numbers(
              id, table_[id],
              proposal_ == Proposal::kByTree ? std::span(&candidates_[id], 1) : by_node);
        }
      });
  for (ColumnSweep& sweep : sweeps_) {
    for (size_t node = 1; node < nodes.size(); ++node)
      keep_better(*splits[node], sweep.best()[node]);
  }
  return found;
}

}  // namespace sapwood
