// Row and column sampling for forests and bagging. A tree's *bag* is its sample of the rows.
//
// A row that is drawn several times becomes one case with a larger weight. The draws depend only on
// the seed and the tree's index, so a bag is regenerated when it is needed, and never stored.
//
// Weights have no effect on a fully grown tree's pure leaves. So a bootstrap draws rows in
// proportion to their weights instead, and each draw then has the same weight.
//
// If the rows have groups, whole groups are drawn in place of rows, by their rows' mean weight.
#pragma once

#include <optional>

#include "base/random.hpp"
#include "ensemble/settings.hpp"

namespace sapwood::ensemble {

// Draws rows below `all`, and returns them in the order drawn. Drawing all of them without
// replacement gives them in ascending order, group by group. `rates` is as in Bags.
std::vector<uint32_t> draw_rows(const Settings& settings, size_t tree, size_t all,
                                std::span<const double> rates);
std::vector<FeatureId> draw_features(const Settings& settings, size_t tree, size_t all);

// The features that a tree may split on: the input columns that it draws, and then the derived
// columns of those, less any pairs that overlap others.
std::vector<FeatureId> features_for_tree(const Settings& settings, size_t tree,
                                         const Schema& schema);

// The places of a transform's inputs among the drawn columns. There are none unless both were
// drawn, and in their order, since the tree must be a model over those columns too.
std::optional<InputColumns> places_among(std::span<const FeatureId> drawn, InputColumns inputs);

// Draws indices with replacement, in proportion to the weights.
std::vector<uint32_t> draw_by_weight(size_t count, std::span<const double> weights, RandomKey key);

// A partial Fisher-Yates shuffle: moves a random sample of `count` items to the front.
void shuffle(std::span<uint32_t> items, size_t count, RandomKey key);

class Bags {
 public:
  // Both must outlive it.
  Bags(const Problem& problem, const Settings& settings);

  // The relative sampling rate of each input row, or of each group, with a mean of 1. Empty if
  // sampling is uniform.
  const std::vector<double>& rates() const { return rates_; }

  // The probability that a bootstrap leaves the row out. It is used only as a relative weight, so
  // it is 1 if sampling is uniform.
  double chance_left_out(RowId row) const;

  // How many times each input row was drawn for the tree.
  std::vector<uint32_t> draw_counts(size_t tree) const;

  // The input rows in `range` that are out of the tree's bag. A row that counts several cases is
  // out if its first case is.
  std::vector<RowId> left_out(size_t tree, Range range) const;

  std::vector<Case> cases(size_t tree) const;

 private:
  // A unit is what one draw takes: a group, or a row if there are no groups.
  size_t unit_of(RowId row) const { return settings_.groups.empty() ? row : settings_.groups[row]; }
  std::vector<uint8_t> rows_of_fold(size_t tree) const;
  std::vector<uint32_t> unit_counts(size_t tree, std::span<const uint8_t> allowed) const;

  const Problem& problem_;
  const Settings& settings_;
  size_t units_;
  std::vector<uint32_t> fold_of_row_;
  std::vector<double> rates_;
  std::vector<double> weights_;  // of one draw of each row; empty if all are 1
};

}  // namespace sapwood::ensemble
