// The rows and columns that each tree of a forest or a bagging learns from.
//
// A row that is drawn several times is one case of greater weight. Every draw follows from the seed
// and the tree's number, so a bag is made again when it is needed, and never kept.
//
// A full tree has pure leaves, where weights change nothing. So a bootstrap draws rows in
// proportion to their weights, and every draw then weighs the same.
#pragma once

#include "base/random.hpp"
#include "ensemble/settings.hpp"

namespace sapwood::ensemble {

// Some of the numbers below `all`, in the order drawn; or if that is just all of them, ascending.
// `rates` are as in Bags, for just those rows.
std::vector<uint32_t> draw_rows(const Settings& settings, size_t tree, size_t all,
                                std::span<const double> rates);
std::vector<FeatureId> draw_features(const Settings& settings, size_t tree, size_t all);

// Draws places with replacement, in proportion to the weights.
std::vector<uint32_t> draw_by_weight(size_t count, std::span<const double> weights, RandomKey key);

// Puts `count` of the items first, at random.
void shuffle(std::span<uint32_t> items, size_t count, RandomKey key);

class Bags {
 public:
  // Both must outlive it.
  Bags(const Problem& problem, const Settings& settings);

  // How often each of the caller's rows is drawn, with a mean of 1; or empty if all are alike.
  const std::vector<double>& rates() const { return rates_; }

  // The chance that a bootstrap leaves the row out, or 1 if all rows have the same.
  double chance_left_out(RowId row) const;

  // How often each of the caller's rows is in the tree's bag.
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
