#include "grow/row_parts.hpp"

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

// For a scattered column, it marks the rows that do not go the usual way, and tests the marks.
class RowParts::Routing {
 public:
  Routing(RowParts& parts, const Split& split, size_t block, size_t worker) {
    const BinnedColumn& column = parts.table_.binning().columns[split.column];
    route = {column.scattered ? nullptr : parts.bins(block, split.column, worker), column.wide(),
             split.missing_left, split.last_left,
             column.categorical ? split.against_missing().words().data() : nullptr};
    if (!column.scattered) return;
    marks_ = parts.marks_[worker].data();
    first_ = parts.table_.rows_of(block).begin;
    marked_ = within(parts.table_.unusual(split.column), parts.table_.rows_of(block));
    const bool usually_left = route.cut_sends_left(column.usual);
    for (const auto [row, bin] : marked_)
      marks_[row - first_] = route.cut_sends_left(bin) != usually_left;
    route = {marks_, false, usually_left, !usually_left};
  }
  Routing(const Routing&) = delete;
  ~Routing() {
    for (const Unusual& each : marked_) marks_[each.row - first_] = 0;
  }

  Route route;

 private:
  uint8_t* marks_ = nullptr;
  size_t first_ = 0;
  std::span<const Unusual> marked_;
};

RowParts::RowParts(Context& context, const BinTable& table, RowId first_row)
    : context_(context),
      table_(table),
      first_row_(first_row),
      kernels_(context.kernels<PartitionKernels>()),
      lists_(table.rows()),
      segments_(table.blocks(), std::vector<Segment>(1)) {
  for (size_t worker = 0; worker < context.threads(); ++worker) {
    spares_.emplace_back(table.block_capacity() + PartitionKernels::kSpareSlack);
    marks_.emplace_back(table.block_capacity());
  }
  const size_t room = table.cache().quarter() / 2 / context.threads() / table.block_capacity();
  fetched_.assign(context.threads(),
                  std::vector<Fetched>(std::min(room, table.binning().columns.size()) + 1));
}

const uint8_t* RowParts::bins(size_t block, ColumnId column, size_t worker) {
  Fetched& own = fetched_[worker][column % fetched_[worker].size()];
  if (!table_.on_disk()) return table_.bins(block, column, own.bins);
  if (own.block != block || own.column != column) table_.bins(block, column, own.bins);
  own.block = block, own.column = column;
  return own.bins.data();
}

size_t RowParts::reset(RowSample sample) {
  context_.parallel_for(table_.blocks(), table_.rows(), [&](size_t block, size_t worker) {
    const Range rows = table_.rows_of(block);
    const size_t kept = kernels_.list_rows(sample, static_cast<RowId>(first_row_ + rows.begin),
                                           rows.size(), list(block), spares_[worker].data());
    segment(0, block) = {0, static_cast<uint32_t>(kept)};
  });
  return row_count(0, {0, blocks()});
}

void RowParts::divide(std::span<const Division> divisions) {
  if (divisions.empty()) return;
  size_t rows = 0;
  for (const Division& division : divisions) {
    rows += static_cast<size_t>(division.split->left.rows + division.split->right.rows);
  }
  const size_t parts = divisions.back().left + 2;
  // Parts that split on one column read the same cache lines, so they go one after another.
  std::vector<Division> by_column(divisions.begin(), divisions.end());
  std::sort(by_column.begin(), by_column.end(),
            [](const Division& a, const Division& b) { return a.split->column < b.split->column; });
  context_.parallel_for(table_.blocks(), rows, [&](size_t block, size_t worker) {
    if (segments_[block].size() < parts) segments_[block].resize(parts);
    for (const Division& division : by_column) {
      const Segment whole = segment(division.part, block);
      const size_t left = partition(*division.split, block, worker,
                                    {list(block) + whole.begin, whole.end - whole.begin});
      const auto middle = static_cast<uint32_t>(whole.begin + left);
      segment(division.left, block) = {whole.begin, middle};
      segment(division.left + 1, block) = {middle, whole.end};
    }
  });
}

std::span<const LocalRow> RowParts::rows(PartId part, size_t block) const {
  const Segment found = segments_[block][part];
  return lists_.span().subspan(table_.rows_of(block).begin + found.begin, found.end - found.begin);
}

size_t RowParts::row_count(PartId part, Range blocks) const {
  size_t count = 0;
  for (size_t block = blocks.begin; block < blocks.end; ++block) count += rows(part, block).size();
  return count;
}

void RowParts::label_sampled(const GrownTree& tree, size_t block, size_t worker, NodeId* leaves) {
  for (NodeId id = 0; id < tree.size(); ++id) {
    const GrownNode& node = tree[id];
    if (node.part == kNone) continue;
    const auto own = rows(node.part, block);
    if (node.is_leaf()) {
      label_with(id, own, leaves);
    } else if (tree[node.left].part == kNone) {
      label(node, block, worker, own, leaves);
    }
  }
}

void RowParts::label_idle(const GrownTree& tree, size_t block, size_t worker, NodeId* leaves) {
  const Segment idle{segment(0, block).end, static_cast<uint32_t>(table_.rows_of(block).size())};
  route_from_root(tree, block, idle, worker, leaves);
}

void RowParts::label_all(const GrownTree& tree, size_t block, size_t worker, NodeId* leaves) {
  const size_t count =
      kernels_.list_rows({}, 0, table_.rows_of(block).size(), list(block), nullptr);
  route_from_root(tree, block, {0, static_cast<uint32_t>(count)}, worker, leaves);
}

void RowParts::route_from_root(const GrownTree& tree, size_t block, Segment all, size_t worker,
                               NodeId* leaves) {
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
      label(node, block, worker, own, leaves);
    } else {
      const size_t left = partition(node.split, block, worker, own);
      const auto middle = static_cast<uint32_t>(place.begin + left);
      pending.push_back({node.left, {place.begin, middle}});
      pending.push_back({node.left + 1, {middle, place.end}});
    }
  }
}

size_t RowParts::partition(const Split& split, size_t block, size_t worker,
                           std::span<LocalRow> rows) {
  if (rows.empty()) return 0;
  return kernels_.partition(Routing(*this, split, block, worker).route, rows.data(), rows.size(),
                            spares_[worker].data());
}

void RowParts::label(const GrownNode& node, size_t block, size_t worker,
                     std::span<const LocalRow> rows, NodeId* leaves) {
  if (rows.empty()) return;
  kernels_.label(Routing(*this, node.split, block, worker).route, rows.data(), rows.size(),
                 node.left, leaves);
}

}  // namespace sapwood
