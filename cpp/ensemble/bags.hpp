// The rows and columns that each tree of a forest or a bagging learns from.
//
// A row that is drawn several times is one case of greater weight. Every draw follows from the seed
// and the tree's number, so a bag is made again when it is needed, and never kept.
#pragma once

#include "base/random.hpp"
#include "ensemble/recipe.hpp"

namespace sapwood::ensemble {

// Some of the numbers below `all`, in the order drawn; or if that is just all of them, ascending.
std::vector<uint32_t> draw_rows(const Recipe& recipe, size_t tree, size_t all);
std::vector<FeatureId> draw_features(const Recipe& recipe, size_t tree, size_t all);

// Puts `count` of the items first, at random.
void shuffle(std::span<uint32_t> items, size_t count, RandomKey key);

class Bags {
 public:
  // Both must outlive it.
  Bags(const Problem& problem, const Recipe& recipe);

  // How often each of the caller's rows is in the tree's bag.
  std::vector<uint32_t> times(size_t tree) const;

  std::vector<Case> cases(size_t tree) const;

 private:
  std::vector<double> balancing_weights(std::span<const uint32_t> times) const;

  const Problem& problem_;
  const Recipe& recipe_;
  std::vector<uint32_t> fold_of_row_;
};

}  // namespace sapwood::ensemble
