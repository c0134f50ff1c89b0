#include "serve/bitvector.hpp"

#include <algorithm>
#include <unordered_set>

namespace sapwood {
namespace {

// Approximate costs, in cycles for each block.
constexpr size_t kMaskedSplitCost = 10, kBitvectorSplitCost = 4, kTreeCost = 80;
constexpr size_t kComparedTestCost = 8, kTabledTestCost = 2;

// The bitvectors of this many tests take 1 MB.
constexpr size_t kMostTests = 1 << 15;

uint32_t key_of(BinTest test) {
  return uint32_t{test.bin_column} << 16 | uint32_t{uint8_t(test.mask)} << 8 |
         uint8_t(test.threshold);
}

size_t saving_on(std::span<const MaskedSplit> steps) {
  return std::max(steps.size() * (kMaskedSplitCost - kBitvectorSplitCost), kTreeCost) - kTreeCost;
}

size_t cost_of(std::span<const BinTest> tests) {
  size_t cost = 0;
  for (size_t i = 0; i < tests.size(); ++i) {
    const bool tabled =
        i >= BitvectorModel::kMostComparedTests &&
        key_of(tests[i]) >> 8 == key_of(tests[i - BitvectorModel::kMostComparedTests]) >> 8;
    cost += tabled ? kTabledTestCost : kComparedTestCost;
  }
  return cost;
}

BitvectorTree bitvector_tree(std::span<const MaskedSplit> steps, std::span<const BinTest> tests) {
  BitvectorTree tree;
  std::vector<uint16_t>& sets = tree.set_of_slot;
  sets.assign(round_up(steps.size() + 1, BitvectorTree::kSlotsAtOnce), BitvectorTree::kEmptySet);
  sets[0] = 0;
  for (const MaskedSplit& step : steps) {
    const auto test = std::ranges::lower_bound(tests, key_of(step.test), {}, key_of);
    tree.steps.push_back({static_cast<uint16_t>(test - tests.begin()), sets[step.from]});
    sets[step.from] = static_cast<uint16_t>(2 * tree.steps.size() - 1);
    sets[step.to] = static_cast<uint16_t>(2 * tree.steps.size());
  }
  return tree;
}

}  // namespace

BitvectorModel make_bitvector_model(std::span<const std::span<const MaskedSplit>> trees) {
  BitvectorModel bitvectors;
  std::unordered_set<uint32_t> seen;
  size_t saving = 0;
  for (const auto steps : trees) {
    if (saving_on(steps) == 0) continue;
    saving += saving_on(steps);
    for (const MaskedSplit& step : steps) {
      if (seen.insert(key_of(step.test)).second) bitvectors.tests.push_back(step.test);
    }
    if (seen.size() > kMostTests) return {};
  }
  std::ranges::sort(bitvectors.tests, {}, key_of);
  if (saving <= cost_of(bitvectors.tests)) return {};
  for (const auto steps : trees)
    bitvectors.trees.push_back(saving_on(steps) > 0 ? bitvector_tree(steps, bitvectors.tests)
                                                    : BitvectorTree{});
  return bitvectors;
}

}  // namespace sapwood
