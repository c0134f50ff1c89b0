#include "serve/sieve.hpp"

#include <algorithm>
#include <unordered_set>

namespace sapwood {
namespace {

// In cycles for a block, roughly.
constexpr size_t kSweptStepCost = 10, kSievedStepCost = 4, kTreeCost = 80;
constexpr size_t kComparedTestCost = 8, kTabledTestCost = 2;

// The rows that pass these take 1 MB.
constexpr size_t kMostTests = 1 << 15;

uint32_t key_of(PlaneTest test) {
  return uint32_t{test.plane} << 16 | uint32_t{uint8_t(test.mask)} << 8 | uint8_t(test.threshold);
}

size_t saving_on(std::span<const SweepStep> steps) {
  return std::max(steps.size() * (kSweptStepCost - kSievedStepCost), kTreeCost) - kTreeCost;
}

size_t cost_of(std::span<const PlaneTest> tests) {
  size_t cost = 0;
  for (size_t i = 0; i < tests.size(); ++i) {
    const bool tabled = i >= Sieve::kMostComparedTests &&
                        key_of(tests[i]) >> 8 == key_of(tests[i - Sieve::kMostComparedTests]) >> 8;
    cost += tabled ? kTabledTestCost : kComparedTestCost;
  }
  return cost;
}

SievedTree sieved(std::span<const SweepStep> steps, std::span<const PlaneTest> tests) {
  SievedTree tree;
  std::vector<uint16_t>& sets = tree.set_of_label;
  sets.assign(round_up(steps.size() + 1, SievedTree::kLabelsAtOnce), SievedTree::kEmptySet);
  sets[0] = 0;
  for (const SweepStep& step : steps) {
    const auto test = std::ranges::lower_bound(tests, key_of(step.test), {}, key_of);
    tree.steps.push_back({static_cast<uint16_t>(test - tests.begin()), sets[step.from]});
    sets[step.from] = static_cast<uint16_t>(2 * tree.steps.size() - 1);
    sets[step.to] = static_cast<uint16_t>(2 * tree.steps.size());
  }
  return tree;
}

}  // namespace

Sieve make_sieve(std::span<const std::span<const SweepStep>> trees) {
  Sieve sieve;
  std::unordered_set<uint32_t> seen;
  size_t saving = 0;
  for (const auto steps : trees) {
    if (saving_on(steps) == 0) continue;
    saving += saving_on(steps);
    for (const SweepStep& step : steps) {
      if (seen.insert(key_of(step.test)).second) sieve.tests.push_back(step.test);
    }
    if (seen.size() > kMostTests) return {};
  }
  std::ranges::sort(sieve.tests, {}, key_of);
  if (saving <= cost_of(sieve.tests)) return {};
  for (const auto steps : trees)
    sieve.trees.push_back(saving_on(steps) > 0 ? sieved(steps, sieve.tests) : SievedTree{});
  return sieve;
}

}  // namespace sapwood
