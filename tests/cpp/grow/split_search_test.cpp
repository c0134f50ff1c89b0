#include "grow/fixture.hpp"
#include "support/harness.hpp"

namespace sapwood::test {
namespace {

// Tries every cut with missing values on either side, and every subset of the levels.
double best_score(const Fixture& fixture, const Rows& rows, const SplitRules& rules) {
  const Sums total = fixture.total_of(rows);
  double best = 0;
  for (ColumnId id = 0; id < fixture.columns().size(); ++id) {
    const size_t bins = fixture.columns()[id].bins();
    const bool subsets = fixture.columns()[id].categorical;
    for (size_t way = 0; way < (subsets ? size_t{1} << bins : 2 * bins); ++way) {
      Sums left;
      for (const RowId row : rows) {
        const size_t own = fixture.bin_of(id, row);
        const bool goes_left = subsets || own == 0 ? (way >> own) % 2 == 1 : own <= way / 2;
        if (goes_left) left = left + fixture.gradient(row);
      }
      best = std::max(best, plain_score(left, total - left, rules));
    }
  }
  return best;
}

void check_subtree(const Fixture& fixture, const GrownTree& tree, NodeId id, const Rows& rows,
                   const SplitRules& rules) {
  const GrownNode& node = tree[id];
  const Note note("node ", id);
  CHECK_EQ(node.rows, rows.size());
  const double best = best_score(fixture, rows, rules), error = best * 1e-12;
  const double gain = best - plain_score(fixture.total_of(rows), rules);
  if (node.is_leaf()) return CHECK_LE(gain, rules.min_gain + error);

  const auto [left, right] = fixture.divide(rows, node.split);
  CHECK_NEAR(plain_score(fixture.total_of(left), fixture.total_of(right), rules), best, error);
  CHECK_NEAR(node.split.gain, gain, error);
  CHECK_LT(rules.min_gain, gain);
  const auto is_missing = [&](RowId row) { return fixture.bin_of(node.split.column, row) == 0; };
  CHECK_EQ(node.split.saw_missing, std::ranges::any_of(rows, is_missing));
  check_subtree(fixture, tree, node.left, left, rules);
  check_subtree(fixture, tree, node.left + 1, right, rules);
}

void check_whole_trees(const TableShape& shape, std::initializer_list<SplitRules> all_rules) {
  uint64_t seed = 0;
  for (const SplitRules& rules : all_rules) {
    const Note note("rules ", ++seed);
    const Fixture fixture(shape, 20, seed);
    const GrownTree tree =
        fixture.grow({.min_leaf_rows = static_cast<int64_t>(rules.min_rows)}, rules);
    CHECK_LT(10, tree.size());
    check_subtree(fixture, tree, 0, fixture.all_rows(), rules);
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

// Minimises the penalised loss over a fine grid of steps.
std::pair<double, double> best_step(Sums node, const SplitRules& rules, Interval bounds) {
  std::pair best{kInfinity, 0.0};
  const double low = std::max(bounds.lower, -60.0), high = std::min(bounds.upper, 60.0);
  for (double from = low, to = high; to - from > 1e-9;) {
    const double gap = (to - from) / 8;
    for (int i = 0; i <= 8; ++i) {
      const double w = from + i * gap;
      best = std::min(best, {2 * double(node.g) * w + 2 * rules.l1 * std::abs(w) +
                                 (double(node.h) + rules.l2) * w * w,
                             w});
    }
    from = std::max(low, best.second - gap), to = std::min(high, best.second + gap);
  }
  return best;
}

void check_monotone(const Fixture& fixture, const GrownTree& tree, NodeId id, const Rows& rows,
                    const SplitRules& rules, const std::vector<int>& signs, Interval bounds) {
  if (tree[id].is_leaf()) return;
  const Sums total = fixture.total_of(rows);
  const auto gain_of = [&](const Split& split) {
    const Sums left = fixture.total_of(fixture.divide(rows, split).first);
    if (left.rows == 0 || left.rows == total.rows) return 0.0;
    const auto a = best_step(left, rules, bounds), b = best_step(total - left, rules, bounds);
    const bool obeys =
        split.last_left == kEveryBin || signs[split.column] * (b.second - a.second) >= 0;
    return obeys ? best_step(total, rules, bounds).first - a.first - b.first : 0;
  };
  double best = 0;
  for (ColumnId column = 0; column < signs.size(); ++column) {
    best = std::max(best, gain_of({{{0, kEveryBin, false}}, column}));
    for (BinId bin = 1; bin < fixture.columns()[column].bins(); ++bin) {
      for (const bool left : {false, true})
        best = std::max(best, gain_of({{{0, bin, left}}, column}));
    }
  }
  const Split& split = tree[id].split;
  CHECK_NEAR(gain_of(split), best, 1e-6 * best + 1e-3);
  CHECK_NEAR(split.gain, best, 1e-6 * best + 1e-3);
  const auto [left, right] = fixture.divide(rows, split);
  const double middle =
      (best_step(split.left, rules, bounds).second + best_step(split.right, rules, bounds).second) /
      2;
  const int sign = split.last_left == kEveryBin ? 0 : signs[split.column];
  const Interval below{bounds.lower, middle}, above{middle, bounds.upper};
  check_monotone(fixture, tree, tree[id].left, left, rules, signs,
                 sign == 0  ? bounds
                 : sign > 0 ? below
                            : above);
  check_monotone(fixture, tree, tree[id].left + 1, right, rules, signs,
                 sign == 0  ? bounds
                 : sign > 0 ? above
                            : below);
}

TEST(every_monotone_cut_is_the_best_that_brute_force_finds_within_its_bounds) {
  const Fixture fixture({600, 4}, 10, 5);
  const SplitRules rules{.l1 = 300, .l2 = 100};
  const std::vector signs{1, -1, 0, 1};
  const GrownTree tree = fixture.grow({.max_depth = 5}, rules, {}, {signs});
  CHECK_LT(30, tree.size());
  check_monotone(fixture, tree, 0, fixture.all_rows(), rules, signs, {});
}

TEST(each_symmetric_level_takes_the_cut_that_brute_force_finds_best_over_its_nodes) {
  const Fixture fixture({900, 4, {}, 40}, 8, 6);
  const SplitRules rules{.l2 = 100, .min_rows = 10};
  for (const Resources resources : {Resources{1, 64}, Resources{3, 4}}) {
    const GrownTree tree =
        fixture.grow({GrowPolicy::kSymmetric, 6, kNoLimit, 10}, rules, resources);
    std::vector<std::pair<NodeId, Rows>> open{{0, fixture.all_rows()}};
    for (uint32_t level = 0; level < 6; ++level) {
      std::vector<Rows> nodes;
      for (const auto& [id, rows] : open) nodes.push_back(rows);
      double best = 0, gained = 0;
      for (ColumnId column = 0; column < fixture.columns().size(); ++column) {
        for (BinId bin = 0; bin < fixture.columns()[column].bins(); ++bin) {
          for (const bool left : {false, true})
            best = std::max(best, fixture.gain_of(nodes, {{{0, bin, left}}, column}, rules));
        }
      }
      const Split* shared = nullptr;
      for (const auto& [id, rows] : std::exchange(open, {})) {
        if (tree[id].is_leaf() || tree[id].split.level != level) {
          open.emplace_back(id, rows);
          continue;
        }
        if (!shared) shared = &tree[id].split;
        const auto [left, right] = fixture.divide(rows, *shared);
        CHECK_EQ(tree[tree[id].left].rows, left.size());
        open.insert(open.end(), {{tree[id].left, left}, {tree[id].left + 1, right}});
        gained += tree[id].split.gain;
      }
      CHECK_NEAR(gained, best, 1e-9 * best);
    }
    CHECK_EQ(2 * open.size() - 1, tree.size());
  }
}

TEST(a_subset_of_many_levels_finds_a_strong_signal_and_obeys_the_least_size) {
  const Fixture fixture({12'000, 0, {300}}, 255, 1);
  const GrownTree tree =
      fixture.grow({.max_depth = 1, .min_leaf_rows = 5900}, {.l2 = 1, .min_rows = 5900});
  CHECK_EQ(tree.size(), 3);
  const auto [left, right] = fixture.divide(fixture.all_rows(), tree[0].split);
  CHECK_LE(5900, std::min(left.size(), right.size()));
  // A level's gradient is 1000 times a sine, whose two halves average -637 and 637.
  CHECK_NEAR(fixture.total_of(left).g / std::ssize(left), -637, 60);
  CHECK_NEAR(fixture.total_of(right).g / std::ssize(right), 637, 60);
}

}  // namespace
}  // namespace sapwood::test
