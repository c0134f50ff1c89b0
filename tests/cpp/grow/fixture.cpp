#include "grow/fixture.hpp"

#include <numeric>

#include "grow/host_level_search.hpp"
#include "grow/symmetric.hpp"
#include "support/harness.hpp"
#include "support/rng.hpp"

namespace sapwood::test {
namespace {

// The CPU backend, with as few slots and as large a batch as a test asks for.
class LimitedBackend final : public Backend {
 public:
  LimitedBackend(RowPartitioner& partitioner, HistogramSearch& search, Resources resources)
      : partitioner_(partitioner), search_(search), resources_(resources) {}

  size_t slots() const override { return std::min(resources_.slots, search_.slots()); }
  size_t leaf_batch() const override { return resources_.leaf_batch; }
  int64_t min_rows_to_cache() const override { return resources_.min_rows_to_cache; }
  void apply_splits(std::span<const NodeSplit> node_splits) override {
    partitioner_.apply_splits(node_splits);
  }

  std::vector<BestSplits> find_splits(std::span<const NodeSearch> searches) override {
    for (const NodeSearch& search : searches) {
      CHECK_LT(search.slot, slots());
      CHECK_EQ(search.rows, partitioner_.row_count(search.partition, {0, partitioner_.blocks()}));
    }
    return search_.find_splits(searches);
  }

 private:
  RowPartitioner& partitioner_;
  HistogramSearch& search_;
  Resources resources_;
};

}  // namespace

Fixture::Fixture(const TableShape& shape, size_t max_bins, uint64_t seed)
    : problem_(random_problem(shape, 0, false, seed)) {
  Context context({});
  binning_ = bin(context, problem_.table, max_bins);
  for (const BinnedColumn& column : columns()) {
    auto& bins = bins_.emplace_back();
    for (const double value : problem_.table.columns[column.feature]) {
      bins.push_back(plain_bin(column, value));
    }
  }
  Rng rng(seed + 100);
  for (const double y : problem_.targets) {
    gradients_.push_back({std::llrint(1000 * y), rng.between(20, 180), 1});
  }
}

Sums Fixture::total_of(const Rows& rows) const {
  Sums total;
  for (const RowId row : rows) total = total + gradient(row);
  return total;
}

double Fixture::gain_of(const std::vector<Rows>& nodes, const Split& split,
                        const SplitRules& rules) const {
  double sum = 0;
  for (const Rows& rows : nodes) {
    const Sums total = total_of(rows), left = total_of(divide(rows, split).first);
    const double gain = plain_score(left, total - left, rules) - plain_score(total, rules);
    sum += gain > rules.min_gain ? gain : 0;
  }
  return sum;
}

Rows Fixture::all_rows() const {
  Rows rows(gradients_.size());
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

bool Fixture::goes_left(RowId row, const Split& split) const {
  const BinId own = bin_of(split.column, row);
  if (own == kMissingBin) return split.missing_left;
  return columns()[split.column].categorical ? split.left_bins.contains(own)
                                             : own <= split.last_left;
}

std::pair<Rows, Rows> Fixture::divide(const Rows& rows, const Split& split) const {
  std::pair<Rows, Rows> sides;
  for (const RowId row : rows) (goes_left(row, split) ? sides.first : sides.second).push_back(row);
  return sides;
}

GrownTree Fixture::grow(const GrowSettings& settings, const SplitRules& rules, Resources resources,
                        const Constraints& constraints) const {
  Context context({.threads = resources.threads});
  MemorySource source(problem_.table.view());
  const BinTable table(context, source, binning_);
  RowPartitioner partitioner(context, table, 0);
  HistogramSearch search(context, table, partitioner, settings.min_leaf_rows);
  std::vector<ColumnId> ids(columns().size());
  std::iota(ids.begin(), ids.end(), 0);
  const Buffer<uint64_t> cells = packed(CellFormat::kWide, gradients_);
  search.start_tree(ids, {CellFormat::kWide, cells.data()});
  const TreeConstraints tree_constraints(constraints, ids, rules);
  const auto rows = static_cast<int64_t>(partitioner.reset({}));
  LimitedBackend backend(partitioner, search, resources);
  HostLevelSearch levels(context, binning_, search);
  const GrownTree tree = settings.policy == GrowPolicy::kSymmetric
                             ? grow_symmetric(backend, levels, settings, tree_constraints, rows)
                             : sapwood::grow(backend, settings, tree_constraints, rows);

  std::vector<NodeId> expected(table.rows()), from_parts(table.rows(), kNone), routed = from_parts;
  for (RowId row = 0; row < table.rows(); ++row) {
    for (NodeId& id = expected[row]; !tree[id].is_leaf();) {
      id = tree[id].left + !goes_left(row, tree[id].split);
    }
  }
  for (size_t block = 0; block < table.blocks(); ++block) {
    partitioner.label_sampled(tree, block, 0, &from_parts[table.rows_of(block).begin]);
    partitioner.label_all(tree, block, 0, &routed[table.rows_of(block).begin]);
  }
  CHECK_ITEMS(from_parts, expected);
  CHECK_ITEMS(routed, expected);
  return tree;
}

}  // namespace sapwood::test
