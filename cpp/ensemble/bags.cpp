#include "ensemble/bags.hpp"

#include <numeric>

#include "base/buffer.hpp"

namespace sapwood::ensemble {
namespace {

std::vector<uint32_t> draw(size_t count, size_t all, bool replaces, RandomKey key) {
  require_memory(4 * double(count), "the draws of one tree");
  std::vector<uint32_t> drawn(replaces ? count : all);
  if (replaces) {
    for (uint32_t i = 0; i < count; ++i) drawn[i] = key.draw_below(i, all);
    return drawn;
  }
  std::iota(drawn.begin(), drawn.end(), 0);
  if (count < all) shuffle(drawn, count, key);
  drawn.resize(count);
  return drawn;
}

}  // namespace

void shuffle(std::span<uint32_t> items, size_t count, RandomKey key) {
  for (uint32_t i = 0; i < count; ++i) {
    std::swap(items[i], items[i + key.draw_below(i, items.size() - i)]);
  }
}

std::vector<uint32_t> draw_rows(const Recipe& recipe, size_t tree, size_t all) {
  return draw(recipe.rows.of(all, "max_samples"), all, recipe.rows.replaces,
              random_key(recipe.seed, Purpose::kBag, 2 * tree));
}

std::vector<FeatureId> draw_features(const Recipe& recipe, size_t tree, size_t all) {
  return draw(recipe.features.of(all, "max_features"), all, recipe.features.replaces,
              random_key(recipe.seed, Purpose::kBag, 2 * tree + 1));
}

Bags::Bags(const Problem& problem, const Recipe& recipe) : problem_(problem), recipe_(recipe) {
  if (recipe.folds > 0) fold_of_row_ = deal_folds(problem, recipe.folds, recipe.seed);
}

std::vector<uint32_t> Bags::times(size_t tree) const {
  std::vector<uint32_t> times(problem_.own_rows());
  if (recipe_.folds == 0) {
    for (const uint32_t row : draw_rows(recipe_, tree, times.size())) ++times[row];
    return times;
  }
  std::vector<uint32_t> others;
  for (uint32_t row = 0; row < times.size(); ++row) {
    if (fold_of_row_[row] != tree % recipe_.folds) others.push_back(row);
  }
  for (const uint32_t i : draw_rows(recipe_, tree, others.size())) ++times[others[i]];
  return times;
}

// By output.
std::vector<double> Bags::balancing_weights(std::span<const uint32_t> times) const {
  std::vector<double> weights(problem_.outputs());
  for (size_t t = 0; t < problem_.targets; ++t) {
    for (RowId row = 0; row < times.size(); ++row) {
      weights[problem_.output_of(row * problem_.stride, t)] += times[row];
    }
    const std::span own(&weights[problem_.first_output[t]], problem_.classes[t].labels.size());
    const double each = std::accumulate(own.begin(), own.end(), 0.0) /
                        double(own.size() - size_t(std::ranges::count(own, 0.0)));
    for (double& weight : own) weight = each / weight;
  }
  return weights;
}

std::vector<Case> Bags::cases(size_t tree) const {
  const std::vector<uint32_t> counts = times(tree);
  const auto& offsets = problem_.windows.offsets;
  const auto balance = recipe_.balances_bags ? balancing_weights(counts) : std::vector<double>();
  const size_t all = (counts.size() - size_t(std::ranges::count(counts, 0u))) * offsets.size();
  const RowSample windows = row_sample(random_key(recipe_.seed, Purpose::kWindowSample, tree),
                                       double(recipe_.max_windows) / double(all));
  std::vector<Case> cases;
  cases.reserve(std::min(all, recipe_.max_windows + recipe_.max_windows / 64));
  for (RowId row = 0; row < counts.size(); ++row) {
    if (counts[row] == 0) continue;
    const RowId first = row * problem_.stride;
    Case each = problem_.case_of(first, counts[row]);
    for (size_t t = 0; t < problem_.targets && !balance.empty(); ++t) {
      each.weight *= balance[problem_.output_of(first, t)];
    }
    for (const uint32_t offset : offsets) {
      each.row = first + offset;
      if (cases.empty() || windows.keeps(each.row)) cases.push_back(each);
    }
  }
  return cases;
}

}  // namespace sapwood::ensemble
