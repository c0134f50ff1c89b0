#include "grow/fixture.hpp"
#include "grow/split_search.hpp"
#include "support/harness.hpp"

namespace sapwood::test {
namespace {

struct PlainNode {
  Rows rows;
  size_t depth;
  Split split = {};
  size_t left = 0;  // 0 for a leaf
};

Split best_split(const Fixture& fixture, const Rows& rows, const SplitRules& rules) {
  SplitSearch search(Context({}));
  Split best;
  for (ColumnId id = 0; id < fixture.columns().size(); ++id) {
    const BinnedColumn& column = fixture.columns()[id];
    PlainHistogram histogram(column.bins());
    for (const RowId row : rows)
      histogram.view().add(fixture.bin_of(id, row), fixture.gradient(row));
    if (!column.categorical) histogram.cumulate();
    search.improve(best, id, column.categorical, histogram.view(), rules);
  }
  return best;
}

// Splits one node at a time, and sums every histogram from the node's own rows.
std::vector<PlainNode> grow_plainly(const Fixture& fixture, const GrowSettings& settings,
                                    const SplitRules& rules) {
  std::vector<PlainNode> nodes;
  const auto add = [&](const Rows& rows, size_t depth) {
    nodes.push_back(
        {rows, depth, depth < settings.max_depth ? best_split(fixture, rows, rules) : Split{}});
  };
  const auto priority = [&](const PlainNode& node) {
    return std::pair(settings.policy == GrowPolicy::kDepthwise ? -double(node.depth) : 0,
                     node.split.gain);
  };
  add(fixture.all_rows(), 0);
  for (size_t leaves = 1; leaves < settings.max_leaves; ++leaves) {
    PlainNode* next = nullptr;
    for (PlainNode& node : nodes) {
      if (node.left == 0 && node.split.found() && (!next || priority(node) > priority(*next)))
        next = &node;
    }
    if (!next) break;
    next->left = nodes.size();
    const size_t depth = next->depth + 1;
    const auto [left, right] = fixture.divide(next->rows, next->split);
    add(left, depth);
    add(right, depth);
  }
  return nodes;
}

void check_same(const GrownTree& tree, const std::vector<PlainNode>& plain) {
  CHECK_EQ(tree.size(), plain.size());
  std::vector<size_t> breadth_first{0};
  for (NodeId id = 0; id < tree.size(); ++id) {
    const Note note("node ", id);
    const PlainNode& expected = plain[breadth_first[id]];
    CHECK_EQ(tree[id].rows, expected.rows.size());
    CHECK_EQ(tree[id].left, expected.left == 0 ? kNone : breadth_first.size());
    if (tree[id].is_leaf()) continue;
    breadth_first.insert(breadth_first.end(), {expected.left, expected.left + 1});
    const Split& split = tree[id].split;
    CHECK_EQ(split.column, expected.split.column);
    CHECK_EQ(split.gain, expected.split.gain);
    CHECK_EQ(split.last_left, expected.split.last_left);
    CHECK_EQ(split.missing_left, expected.split.missing_left);
    CHECK(split.left_bins == expected.split.left_bins &&
          split.right_bins == expected.split.right_bins);
  }
}

void check_growth(const Fixture& fixture, const GrowSettings& settings,
                  std::initializer_list<Resources> all) {
  const Note note("policy ", static_cast<int>(settings.policy), ", depth ", settings.max_depth,
                  " and leaves ", settings.max_leaves);
  const SplitRules rules{
      .l2 = 100, .min_rows = double(settings.min_leaf_rows), .gradient_variance = 2500};
  const std::vector<PlainNode> expected = grow_plainly(fixture, settings, rules);
  CHECK_LT(1, expected.size());
  for (const Resources resources : all) {
    const Note with(resources.threads, " threads, ", resources.slots, " slots and batches of ",
                    resources.leaf_batch);
    check_same(fixture.grow(settings, rules, resources), expected);
  }
}

TEST(slots_and_batches_give_the_tree_of_one_split_at_a_time) {
  const Fixture fixture({1500, 5, {6, 300}}, 40, 1);
  for (const GrowPolicy policy : {GrowPolicy::kDepthwise, GrowPolicy::kLeafwise}) {
    for (const size_t depth : {size_t{1}, size_t{4}, size_t{7}, kNoLimit}) {
      for (const size_t leaves :
           {size_t{2}, size_t{3}, size_t{13}, size_t{16}, size_t{60}, kNoLimit}) {
        check_growth(fixture, {policy, depth, leaves, 6},
                     {{1, 4, 1}, {1, 4, 100}, {1, 7, 3}, {1, 1000, 8}, {1, 1000, 8, 200}});
      }
    }
  }
}

TEST(speculating_past_the_leaf_limit_changes_nothing) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    const Note note("seed ", seed);
    const Fixture fixture({200, 3}, 16, seed);
    check_growth(fixture, {GrowPolicy::kLeafwise, kNoLimit, 4 + seed, 1}, {{1, 5, 2}, {1, 64, 64}});
  }
}

TEST(threads_that_share_a_node_give_the_tree_of_one_split_at_a_time) {
  const Fixture fixture({40'000, 34, {6, 300}}, 255, 2);
  check_growth(fixture, {GrowPolicy::kLeafwise, 5, 12, 20},
               {{2, 64, 8}, {5, 4, 8}, {2, 64, 8, 30'000}});
}

TEST(sparse_groups_give_the_tree_that_each_columns_own_histogram_would) {
  for (const size_t rows : {700, 9000}) {
    const Fixture fixture({rows, 1, {}, 100}, 255, rows);
    for (const int64_t least : {1, 25})
      check_growth(fixture, {GrowPolicy::kLeafwise, kNoLimit, 40, least},
                   {{1, 64, 8}, {3, 4, 2}, {2, 64, 8, 400}});
  }
}

TEST(pruning_undoes_just_the_weak_splits_that_have_no_strong_one_below) {
  const Fixture fixture({1500, 5}, 40, 4);
  const GrownTree whole = fixture.grow({.max_depth = 7}, {.l2 = 100});
  std::vector<double> gains;
  for (const GrownNode& node : whole) {
    if (!node.is_leaf()) gains.push_back(node.split.gain);
  }
  std::ranges::sort(gains);
  const double bar = gains[gains.size() / 2];
  std::vector<size_t> splits(whole.size());
  size_t weak_kept = 0;
  for (size_t id = whole.size(); id-- > 0;) {
    if (whole[id].is_leaf()) continue;
    const size_t below = splits[whole[id].left] + splits[whole[id].left + 1];
    splits[id] = below > 0 || whole[id].split.gain > bar ? below + 1 : 0;
    weak_kept += below > 0 && whole[id].split.gain <= bar;
  }
  CHECK(weak_kept > 0 && 2 * splits[0] + 1 < whole.size());
  CHECK_EQ(fixture.grow({.max_depth = 7, .pruned_gain = bar}, {.l2 = 100}).size(),
           2 * splits[0] + 1);
}

TEST(a_root_too_small_to_split_is_the_whole_tree) {
  const Fixture fixture({39, 2}, 255, 3);
  const GrownTree tree = fixture.grow({.min_leaf_rows = 20}, {.l2 = 1, .min_rows = 20});
  CHECK(tree.size() == 1 && tree[0].rows == 39);
}

}  // namespace
}  // namespace sapwood::test
