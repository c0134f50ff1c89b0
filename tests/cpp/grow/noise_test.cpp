#include "grow/fixture.hpp"
#include "support/harness.hpp"

namespace sapwood::test {
namespace {

constexpr double kRange = 1500;

// The selection that kernels/split_noise.hpp describes, with no candidate skipped. `index_of` gives
// the index of a cut's draw. Only the winner's gain and position are filled in.
template <class IndexOf>
Split best_by_merit(const Fixture& fixture, const std::vector<Rows>& nodes, const SplitRules& rules,
                    SplitNoise split_noise, const IndexOf& index_of) {
  Split best;
  for (ColumnId id = 0; id < fixture.columns().size(); ++id) {
    const size_t bins = round_up(fixture.columns()[id].bins(), Histogram::kBinMultiple);
    const auto has_missing = [&](const Rows& rows) {
      return std::ranges::any_of(rows, [&](RowId row) { return fixture.bin_of(id, row) == 0; });
    };
    Split winner;
    for (const bool left : {false, true}) {
      for (BinId bin = 0; bin < bins && (!left || std::ranges::any_of(nodes, has_missing)); ++bin) {
        Split split{{{0, bin, left}}, id};
        split.gain = fixture.gain_of(nodes, split, rules);
        split.score = std::sqrt(split.gain) + split_noise.of(id).draw(index_of(split));
        if (split.gain > 0 && split.score > winner.score) winner = split;
      }
    }
    winner.score = std::sqrt(winner.gain) + split_noise.of(id).draw();
    if (winner.found() && winner.score > best.score) best = winner;
  }
  return best;
}

// Returns the number of splits that the noise changed.
size_t check_subtree(const Fixture& fixture, const GrownTree& tree, NodeId id, const Rows& rows,
                     const TreeConstraints& tree_constraints, const NodeConstraints& constraints) {
  const Note note("node ", id);
  const auto rows_left = [&](const Split& split) {
    return static_cast<uint32_t>(fixture.divide(rows, split).first.size());
  };
  const Split wanted =
      best_by_merit(fixture, {rows}, constraints.rules, constraints.rules.split_noise, rows_left);
  const Split plain = best_by_merit(fixture, {rows}, constraints.rules, {}, rows_left);
  CHECK_EQ(tree[id].is_leaf(), !plain.found());
  if (tree[id].is_leaf()) return 0;
  const Split& split = tree[id].split;
  CHECK_EQ(split.column, wanted.column);
  CHECK_NEAR(split.gain, wanted.gain, 1e-9 * wanted.gain);
  const auto [left, right] = fixture.divide(rows, split);
  const Rows wanted_left = fixture.divide(rows, wanted).first;
  CHECK(wanted_left == (wanted.last_left == 0 ? right : left));
  return (wanted.gain < plain.gain) +
         check_subtree(fixture, tree, tree[id].left, left, tree_constraints,
                       tree_constraints.child(constraints, split, false)) +
         check_subtree(fixture, tree, tree[id].left + 1, right, tree_constraints,
                       tree_constraints.child(constraints, split, true));
}

TEST(noise_has_the_stated_range_and_deviation) {
  const SplitNoise split_noise = SplitNoise{SplitNoise::kDeviationsInRange, {1}}.of(2);
  constexpr uint32_t kDraws = 100'000;
  double squares = 0;
  for (uint32_t index = 0; index < kDraws; ++index) {
    CHECK(0 < split_noise.draw(index) && split_noise.draw(index) < split_noise.range);
    squares += std::pow(split_noise.draw(index) - split_noise.range / 2, 2);
  }
  CHECK_NEAR(squares / kDraws, 1, 0.02);
}

TEST(under_noise_every_cut_has_the_highest_merit_that_brute_force_finds) {
  const Fixture fixture({500, 4, {}, 30}, 8, 1);
  const SplitRules rules{.l2 = 100, .min_rows = 8, .min_gain = 20'000, .split_noise = {kRange}};
  const GrownTree tree = fixture.grow({.min_leaf_rows = 8}, rules);
  const Constraints none;
  const TreeConstraints tree_constraints(none, {}, rules);
  CHECK_LT(10, check_subtree(fixture, tree, 0, fixture.all_rows(), tree_constraints,
                             tree_constraints.root()));
}

TEST(under_noise_each_symmetric_level_takes_the_highest_merit_that_brute_force_finds) {
  const Fixture fixture({500, 4, {}, 30}, 8, 2);
  const SplitRules rules{.l2 = 100, .min_rows = 4, .min_gain = 1, .split_noise = {kRange}};
  const GrownTree tree = fixture.grow({GrowPolicy::kSymmetric, 6, kNoLimit, 4}, rules);
  const Constraints none;
  const TreeConstraints tree_constraints(none, {}, rules);
  const auto place = [](const Split& split) { return 2u * split.last_left + split.missing_left; };
  NodeConstraints constraints = tree_constraints.root();
  std::vector<Rows> nodes{fixture.all_rows()};
  size_t changed = 0;
  for (uint32_t level = 0; level < 6; ++level) {
    const Note note("level ", level);
    std::erase_if(nodes, [](const Rows& rows) { return rows.size() < 8; });
    const Split wanted = best_by_merit(fixture, nodes, rules, constraints.rules.split_noise, place);
    changed += wanted.gain < best_by_merit(fixture, nodes, rules, {}, place).gain;
    double gained = 0;
    for (const GrownNode& node : tree) {
      if (node.is_leaf() || node.split.level != level) continue;
      CHECK_EQ(node.split.column, wanted.column);
      CHECK_EQ(node.split.last_left, wanted.last_left == 0 ? kEveryBin : wanted.last_left);
      gained += node.split.gain;
    }
    CHECK_NEAR(gained, wanted.gain, 1e-9 * gained);
    for (const Rows& rows : std::exchange(nodes, {})) {
      const auto [left, right] = fixture.divide(rows, wanted);
      fixture.gain_of({rows}, wanted, rules) > 0 ? void(nodes.insert(nodes.end(), {left, right}))
                                                 : nodes.push_back(rows);
    }
    constraints = tree_constraints.child(constraints, wanted, false);
  }
  CHECK_LT(1, changed);
}

}  // namespace
}  // namespace sapwood::test
