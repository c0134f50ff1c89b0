// What ID3 and C4.5 share: information gain, and a branch for each level.
//
// While a tree grows, a categorical rule lists only the levels that have cases, and the i-th listed
// level takes branch i. `finish` then adds one empty leaf for all the other levels.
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

  // Sets the node's statistics, values and impurity from the class weights of its cases.
  void summarize(GrowingNode& node, size_t cases, ClassWeights& weights) const;

  // Scores a branch for each level. At least two branches must weigh `min_weight` or more.
  Score score_levels(FeatureId feature, const GrowingNode& node, std::span<const Case> cases,
                     double min_weight, Workspace& workspace) const;

  // C4.5's best threshold. Its gain has the MDL penalty for the number of candidate thresholds.
  Score score_cuts(FeatureId feature, const GrowingNode& node, std::span<const Case> cases,
                   double min_weight, Workspace& workspace) const;

 private:
  Score complete(Score score, double weight, double known, double branch_terms) const;

  const Problem& problem_;
  const Information information_{kEpsilon};
};

// A node's cases by branch. Cases with a missing value go down every branch, in proportion to the
// weight of the other cases there.
struct Routing {
  std::vector<LevelId> levels;  // for a categorical rule: each branch's level
  std::vector<Branch> branches;
  bool shares = false;  // whether any case is shared
};

// A categorical rule keeps the branches that it has, and gains one for each new level.
Routing route_cases(const Problem& problem, const SplitRule& rule, Cases cases);

// Updates a categorical rule to the routing's levels, keeping each child with its level.
void align_children(GrowingNode& node, const Routing& routing);

// Gives the node its rule and notes, but not yet its children.
std::vector<Branch> split(const Problem& problem, GrowingNode& node, SplitRule rule,
                          const Score& score, Cases cases);

// Adds the leaves for absent levels, and sets the gains and where missing values go.
void finish(const Problem& problem, GrowingNode& root, bool shares_missing);

}  // namespace sapwood::quinlan
