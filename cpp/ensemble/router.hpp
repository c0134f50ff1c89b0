// Predicts training rows from the ranked table, so the caller's table need not be read again.
#pragma once

#include "data/ranked_table.hpp"
#include "serve/level_wise.hpp"
#include "serve/tree_output.hpp"

namespace sapwood::ensemble {

struct RankedRow {
  const CompactList<RankedColumn>& columns;
  RowId row;

  double operator()(FeatureId feature) const { return columns[feature].at(row); }
};

// The arguments must outlive it. Any number of threads may share one.
class Router {
 public:
  Router(const RankedTable& table, const Tree& tree) : table_(table), tree_(tree) {
    if (tree.nodes().size() > 1) nodes_ = level_wise_nodes(tree);
  }

  // Calls add(i, output, value) with the tree's prediction for rows[i].
  template <class Add>
  void predict(std::span<const RowId> rows, TreeOutput& tree_output, const Add& add) const {
    NodeId nodes[kTraversalRows] = {};
    for (size_t index = 0; index < ceil_div(rows.size(), kTraversalRows); ++index) {
      const Range some = run(index, kTraversalRows, rows.size());
      const auto values_of = [&columns = table_.columns, block = &rows[some.begin]](size_t i) {
        return RankedRow{columns, block[i]};
      };
      if (!nodes_.empty())
        descend_level_wise(tree_, nodes_.data(), values_of, {nodes, some.size()});
      for (size_t i = 0; i < some.size(); ++i) {
        tree_output.add(tree_, nodes[i], values_of(i),
                        [&](uint32_t output, double value) { add(some.begin + i, output, value); });
      }
    }
  }

 private:
  const RankedTable& table_;
  const Tree& tree_;
  std::vector<LevelWiseNode> nodes_;
};

}  // namespace sapwood::ensemble
