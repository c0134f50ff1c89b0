// What ID3 and C4.5 share: information gain, and a branch for each level.
//
// While a tree is a draft, a categorical rule lists just the levels that have cases, and level i of
// the list takes branch i. `finish` then gives all the other levels one empty leaf between them.
#pragma once

#include "classic/case_partition.hpp"
#include "classic/class_weights.hpp"
#include "classic/growing_tree.hpp"

namespace sapwood::quinlan {

// C4.5 compares with an absolute tolerance.
inline constexpr double kEpsilon = 1e-6;
inline bool exceeds(double a, double b) { return a - b > kEpsilon; }
inline bool at_most(double a, double b) { return a - b < kEpsilon; }
inline bool is_zero(double a) { return magnitude(a) < kEpsilon; }

inline bool can_cut(double low, double high) { return low + 1e-5 < high; }

struct Score {
  bool candidate = false;
  double gain = 0;
  double split_information = 0;
  double ratio = 0;
  Rank low = 0, high = 0;  // the two sides of a numeric cut

  explicit operator bool() const { return candidate; }
};

struct Workspace {
  Sorter sorter;
  ClassWeights left, right;
};

class Scorer {
 public:
  explicit Scorer(const Problem& problem) : problem_(problem) {}

  Workspace make_workspace() const {
    return {{}, ClassWeights(problem_.outputs()), ClassWeights(problem_.outputs())};
  }

  // Gives the node the facts, values and impurity of the cases that `weights` holds.
  void summarize(GrowingNode& node, size_t cases, ClassWeights& weights) const;

  // A candidate has two branches of at least `min_weight`.
  Score score_levels(FeatureId feature, const GrowingNode& node, std::span<const Case> cases,
                     double min_weight, Workspace& workspace) const;

  // C4.5's best cut, charged for the number of cuts that it was chosen from.
  Score score_cuts(FeatureId feature, const GrowingNode& node, std::span<const Case> cases,
                   double min_weight, Workspace& workspace) const;

 private:
  Score complete(Score score, double weight, double known, double branch_terms) const;

  const Problem& problem_;
  const Information information_{kEpsilon};
};

// The cases by branch, with those that lack the column shared in proportion to the others' weight.
struct Routing {
  std::vector<LevelId> levels;  // for a categorical rule: that of each branch
  std::vector<Branch> branches;
  bool shares = false;  // whether any case is shared
};

// A categorical rule keeps the branches that it has, and gains one for each new level.
Routing route_cases(const Problem& problem, const SplitRule& rule, Cases cases);

// Makes the node's rule fit the descent, keeping each child with its level.
void align_children(GrowingNode& node, const Routing& routing);

// Gives the node its rule and notes, but not yet its children.
std::vector<Branch> split(const Problem& problem, GrowingNode& node, SplitRule rule,
                          const Score& score, Cases cases);

void finish(const Problem& problem, GrowingNode& root, bool shares_missing);

}  // namespace sapwood::quinlan
