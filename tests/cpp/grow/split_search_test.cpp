#include "grow/plot.hpp"
#include "support/harness.hpp"

namespace sapwood::test {
namespace {

Sums total_of(const Plot& plot, const Rows& rows) {
  Sums total;
  for (const RowId row : rows) total = total + plot.gradient(row);
  return total;
}

// Tries every cut with missing values on either side, and every subset of the levels.
double best_score(const Plot& plot, const Rows& rows, const SplitRules& rules) {
  const Sums total = total_of(plot, rows);
  double best = 0;
  for (ColumnId id = 0; id < plot.columns().size(); ++id) {
    const size_t bins = plot.columns()[id].bins();
    const bool subsets = plot.columns()[id].categorical;
    for (size_t way = 0; way < (subsets ? size_t{1} << bins : 2 * bins); ++way) {
      Sums left;
      for (const RowId row : rows) {
        const size_t own = plot.bin_of(id, row);
        const bool goes_left = subsets || own == 0 ? (way >> own) % 2 == 1 : own <= way / 2;
        if (goes_left) left = left + plot.gradient(row);
      }
      best = std::max(best, plain_score(left, total - left, rules));
    }
  }
  return best;
}

void check_subtree(const Plot& plot, const GrownTree& tree, NodeId id, const Rows& rows,
                   const SplitRules& rules) {
  const GrownNode& node = tree[id];
  const Note note("node ", id);
  CHECK_EQ(node.rows, rows.size());
  const double best = best_score(plot, rows, rules), error = best * 1e-12;
  const double gain = best - plain_score(total_of(plot, rows), rules);
  if (node.is_leaf()) return CHECK_LE(gain, rules.min_gain + error);

  const auto [left, right] = plot.divide(rows, node.split);
  CHECK_NEAR(plain_score(total_of(plot, left), total_of(plot, right), rules), best, error);
  CHECK_NEAR(node.split.gain, gain, error);
  CHECK_LT(rules.min_gain, gain);
  const auto is_missing = [&](RowId row) { return plot.bin_of(node.split.column, row) == 0; };
  CHECK_EQ(node.split.saw_missing, std::ranges::any_of(rows, is_missing));
  check_subtree(plot, tree, node.left, left, rules);
  check_subtree(plot, tree, node.left + 1, right, rules);
}

void check_whole_trees(const TableShape& shape, std::initializer_list<SplitRules> all_rules) {
  uint64_t seed = 0;
  for (const SplitRules& rules : all_rules) {
    const Note note("rules ", ++seed);
    const Plot plot(shape, 20, seed);
    const GrownTree tree =
        plot.grow({.min_leaf_rows = static_cast<int64_t>(rules.min_rows)}, rules);
    CHECK_LT(10, tree.size());
    check_subtree(plot, tree, 0, plot.all_rows(), rules);
  }
}

TEST(every_cut_is_the_best_that_brute_force_finds) {
  check_whole_trees({800, 5},
                    {{.min_hessian = 1},
                     {.l2 = 300},
                     {.l1 = 3000, .min_hessian = 1},
                     {.l2 = 1, .min_rows = 25},
                     {.min_hessian = 2500},
                     {.l2 = 1, .min_gain = 30'000},
                     {.l1 = 500, .l2 = 100, .min_rows = 7, .min_hessian = 750, .min_gain = 100}});
}

// The score is convex in the sums, so the best subset is a prefix, unless a least size forbids it.
TEST(every_subset_of_few_levels_is_the_best_that_brute_force_finds) {
  check_whole_trees({500, 1, {2, 7, 8, 4}},
                    {{.min_hessian = 1}, {.l2 = 300}, {.l1 = 2000, .l2 = 50, .min_gain = 1000}});
}

TEST(a_subset_of_many_levels_finds_a_strong_signal_and_obeys_the_least_size) {
  const Plot plot({12'000, 0, {300}}, 255, 1);
  const GrownTree tree =
      plot.grow({.max_depth = 1, .min_leaf_rows = 5900}, {.l2 = 1, .min_rows = 5900});
  CHECK_EQ(tree.size(), 3);
  const auto [left, right] = plot.divide(plot.all_rows(), tree[0].split);
  CHECK_LE(5900, std::min(left.size(), right.size()));
  // A level's gradient is 1000 times a sine, whose two halves average -637 and 637.
  CHECK_NEAR(total_of(plot, left).g / std::ssize(left), -637, 60);
  CHECK_NEAR(total_of(plot, right).g / std::ssize(right), 637, 60);
}

}  // namespace
}  // namespace sapwood::test
