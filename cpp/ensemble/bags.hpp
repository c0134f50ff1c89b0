// Row and column sampling for forests and bagging. A tree's *bag* is its sample of the rows.
//
// A row that is drawn several times becomes one case with a larger weight. The draws depend only on
// the seed and the tree's index, so a bag is regenerated when it is needed, and never stored.
//
// Weights have no effect on a fully grown tree's pure leaves. So a bootstrap draws rows in
// proportion to their weights instead, and each draw then has the same weight.
#pragma once

#include "base/random.hpp"
#include "ensemble/settings.hpp"

namespace sapwood::ensemble {

// Draws indices below `all`, and returns them in the order drawn. Drawing all of them without
// replacement gives them in ascending order. `rates` is as in Bags, for just those rows.
std::vector<uint32_t> draw_rows(const Settings& settings, size_t tree, size_t all,
                                std::span<const double> rates);
std::vector<FeatureId> draw_features(const Settings& settings, size_t tree, size_t all);

// Draws indices with replacement, in proportion to the weights.
std::vector<uint32_t> draw_by_weight(size_t count, std::span<const double> weights, RandomKey key);

// A partial Fisher-Yates shuffle: moves a random sample of `count` items to the front.
void shuffle(std::span<uint32_t> items, size_t count, RandomKey key);

class Bags {
 public:
  // Both must outlive it.
  Bags(const Problem& problem, const Settings& settings);

  // Each input row's relative sampling rate, with a mean of 1. Empty if sampling is uniform.
  const std::vector<double>& rates() const { return rates_; }

  // The probability that a bootstrap leaves the row out. It is used only as a relative weight, so
  // it is 1 if sampling is uniform.
  double chance_left_out(RowId row) const;

  // How many times each input row was drawn for the tree.
  std::vector<uint32_t> draw_counts(size_t tree) const;

  std::vector<Case> cases(size_t tree) const;

 private:
  const Problem& problem_;
  const Settings& settings_;
  std::vector<uint32_t> fold_of_row_;
  std::vector<double> rates_;
  std::vector<double> weights_;  // of one draw of each row; empty if all are 1
};

}  // namespace sapwood::ensemble
