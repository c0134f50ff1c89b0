#include "grow/row_partitioner.hpp"

#include <algorithm>

#include "base/read_ahead.hpp"

namespace sapwood {
namespace {

bool has_only_leaves_below(const GrownTree& tree, const GrownNode& node) {
  return tree[node.left].is_leaf() && tree[node.left + 1].is_leaf();
}

void label_with(NodeId leaf, std::span<const LocalRow> rows, NodeId* leaves) {
  for_each_read_ahead(rows.data(), rows.size(), [=](size_t, size_t row) { leaves[row] = leaf; });
}

}  // namespace

// A sparse column has no bins to test. So this marks the rows that go the other way from the
// default bin, and the Route tests the marks.
class RowPartitioner::Routing {
 public:
  Routing(RowPartitioner& partitioner, const Split& split, size_t block, size_t thread) {
    const BinnedColumn& column = partitioner.table_.binning().columns[split.column];
    route = {column.is_sparse ? nullptr : partitioner.bins(block, split.column, thread),
             column.wide(), split.missing_left, split.last_left,
             column.categorical ? split.against_missing().words().data() : nullptr};
    if (!column.is_sparse) return;
    marks_ = partitioner.marks_[thread].data();
    first_ = partitioner.table_.rows_of(block).begin;
    marked_ =
        within(partitioner.table_.sparse_entries(split.column), partitioner.table_.rows_of(block));
    const bool default_left = route.cut_sends_left(column.default_bin);
    for (const auto [row, bin] : marked_)
      marks_[row - first_] = route.cut_sends_left(bin) != default_left;
    route = {marks_, false, default_left, !default_left};
  }
  Routing(const Routing&) = delete;
  ~Routing() {
    for (const SparseEntry& each : marked_) marks_[each.row - first_] = 0;
  }

  Route route;

 private:
  uint8_t* marks_ = nullptr;
  size_t first_ = 0;
  std::span<const SparseEntry> marked_;
};

RowPartitioner::RowPartitioner(Context& context, const BinTable& table, RowId first_row)
    : context_(context),
      table_(table),
      first_row_(first_row),
      kernels_(context.kernels<PartitionKernels>()),
      lists_(table.rows()),
      segments_(table.blocks(), std::vector<Segment>(1)) {
  for (size_t thread = 0; thread < context.threads(); ++thread) {
    scratch_.emplace_back(table.block_capacity() + PartitionKernels::kScratchSlack);
    marks_.emplace_back(table.block_capacity());
  }
  const size_t capacity = table.cache().quarter() / 2 / context.threads() / table.block_capacity();
  fetched_.assign(context.threads(),
                  std::vector<Fetched>(std::min(capacity, table.binning().columns.size()) + 1));
}

const uint8_t* RowPartitioner::bins(size_t block, ColumnId column, size_t thread) {
  Fetched& own = fetched_[thread][column % fetched_[thread].size()];
  if (!table_.on_disk()) return table_.bins(block, column, own.bins);
  if (own.block != block || own.column != column) table_.bins(block, column, own.bins);
  own.block = block, own.column = column;
  return own.bins.data();
}

size_t RowPartitioner::reset(RowSample sample) {
  context_.parallel_for(table_.blocks(), table_.rows(), [&](size_t block, size_t thread) {
    const Range rows = table_.rows_of(block);
    const size_t kept = kernels_.list_rows(sample, static_cast<RowId>(first_row_ + rows.begin),
                                           rows.size(), list(block), scratch_[thread].data());
    segment(0, block) = {0, static_cast<uint32_t>(kept)};
  });
  return row_count(0, {0, blocks()});
}

void RowPartitioner::apply_splits(std::span<const NodeSplit> node_splits) {
  if (node_splits.empty()) return;
  size_t rows = 0;
  for (const NodeSplit& node_split : node_splits) {
    rows += static_cast<size_t>(node_split.split->left.rows + node_split.split->right.rows);
  }
  const size_t partitions = node_splits.back().left + 2;
  // Splits on the same column read the same cache lines, so they are applied consecutively.
  std::vector<NodeSplit> by_column(node_splits.begin(), node_splits.end());
  std::sort(by_column.begin(), by_column.end(), [](const NodeSplit& a, const NodeSplit& b) {
    return a.split->column < b.split->column;
  });
  context_.parallel_for(table_.blocks(), rows, [&](size_t block, size_t thread) {
    if (segments_[block].size() < partitions) segments_[block].resize(partitions);
    for (const NodeSplit& node_split : by_column) {
      const Segment whole = segment(node_split.partition, block);
      const size_t left = partition_rows(*node_split.split, block, thread,
                                         {list(block) + whole.begin, whole.end - whole.begin});
      const auto middle = static_cast<uint32_t>(whole.begin + left);
      segment(node_split.left, block) = {whole.begin, middle};
      segment(node_split.left + 1, block) = {middle, whole.end};
    }
  });
}

std::span<const LocalRow> RowPartitioner::rows(PartitionId partition, size_t block) const {
  const Segment found = segments_[block][partition];
  return lists_.span().subspan(table_.rows_of(block).begin + found.begin, found.end - found.begin);
}

size_t RowPartitioner::row_count(PartitionId partition, Range blocks) const {
  size_t count = 0;
  for (size_t block = blocks.begin; block < blocks.end; ++block)
    count += rows(partition, block).size();
  return count;
}

void RowPartitioner::label_sampled(const GrownTree& tree, size_t block, size_t thread,
                                   NodeId* leaves) {
  for (NodeId id = 0; id < tree.size(); ++id) {
    const GrownNode& node = tree[id];
    if (node.partition == kNone) continue;
    const auto own = rows(node.partition, block);
    if (node.is_leaf()) {
      label_with(id, own, leaves);
    } else if (tree[node.left].partition == kNone) {
      label(node, block, thread, own, leaves);
    }
  }
}

void RowPartitioner::label_unsampled(const GrownTree& tree, size_t block, size_t thread,
                                     NodeId* leaves) {
  const Segment unsampled{segment(0, block).end,
                          static_cast<uint32_t>(table_.rows_of(block).size())};
  route_from_root(tree, block, unsampled, thread, leaves);
}

void RowPartitioner::label_all(const GrownTree& tree, size_t block, size_t thread, NodeId* leaves) {
  const size_t count =
      kernels_.list_rows({}, 0, table_.rows_of(block).size(), list(block), nullptr);
  route_from_root(tree, block, {0, static_cast<uint32_t>(count)}, thread, leaves);
}

void RowPartitioner::route_from_root(const GrownTree& tree, size_t block, Segment all,
                                     size_t thread, NodeId* leaves) {
  if (all.begin == all.end) return;
  std::vector<std::pair<NodeId, Segment>> pending{{0, all}};
  while (!pending.empty()) {
    const auto [id, place] = pending.back();
    pending.pop_back();
    const GrownNode& node = tree[id];
    const std::span<LocalRow> own(list(block) + place.begin, place.end - place.begin);
    if (node.is_leaf() || own.empty()) {
      label_with(id, own, leaves);
    } else if (has_only_leaves_below(tree, node)) {
      label(node, block, thread, own, leaves);
    } else {
      const size_t left = partition_rows(node.split, block, thread, own);
      const auto middle = static_cast<uint32_t>(place.begin + left);
      pending.push_back({node.left, {place.begin, middle}});
      pending.push_back({node.left + 1, {middle, place.end}});
    }
  }
}

size_t RowPartitioner::partition_rows(const Split& split, size_t block, size_t thread,
                                      std::span<LocalRow> rows) {
  if (rows.empty()) return 0;
  return kernels_.partition(Routing(*this, split, block, thread).route, rows.data(), rows.size(),
                            scratch_[thread].data());
}

void RowPartitioner::label(const GrownNode& node, size_t block, size_t thread,
                           std::span<const LocalRow> rows, NodeId* leaves) {
  if (rows.empty()) return;
  kernels_.label(Routing(*this, node.split, block, thread).route, rows.data(), rows.size(),
                 node.left, leaves);
}

}  // namespace sapwood
