// What the four single-tree learners have in common, and the way in to them.
#pragma once

#include <memory>
#include <string>

#include "classic/growing_tree.hpp"
#include "data/examples.hpp"
#include "model/model.hpp"

namespace sapwood {

// An algorithm with its settings.
class TreeLearner {
 public:
  virtual ~TreeLearner() = default;

  // How to hold a table of `width` columns, for one tree or for many.
  virtual RankOptions ranking(size_t /*width*/, bool /*many*/) const { return {}; }

  // Weights whose mean is below this are scaled up to a mean of 1.
  virtual double min_mean_weight() const { return 1; }

  // Throws if the settings cannot apply to this problem.
  virtual void check(const Problem& problem) const;

  // What a model's history says of any tree that is grown on this problem.
  virtual History history_entries(const Problem&) const { return {}; }

  // One of many trees. The cases are of distinct rows, in ascending order.
  virtual Tree grow(Context& context, const Problem& problem, std::vector<Case> cases,
                    uint64_t seed) const = 0;

  // Adds the only tree to `model`, which has all else. It may use up the problem's lists.
  virtual void fit(Context& context, Problem& problem, TableSource& source, std::vector<Case> cases,
                   Model& model) const;

  // For each feature, its best split of these cases, or a leaf if it has none.
  virtual std::vector<GrowingNode> candidates(Context& context, Problem& problem,
                                              std::vector<Case> cases) const = 0;
};

std::unique_ptr<TreeLearner> read_id3(ParameterReader& in);
std::unique_ptr<TreeLearner> read_c45(ParameterReader& in);
std::unique_ptr<TreeLearner> read_cart(ParameterReader& in, bool classifies);
std::unique_ptr<TreeLearner> read_chaid(ParameterReader& in);

// For "id3", "c45", "cart" or "chaid". It leaves the settings that are in force in `settings`.
std::unique_ptr<TreeLearner> read_learner(const std::string& family, Parameters& settings,
                                          bool classifies);

// Checks the settings, and returns those in force.
Parameters tree_settings(const std::string& family, Parameters given, bool classifies);

// One learner with its data. It is good for one call. The table must outlive it.
class TreeFit {
 public:
  // `empty_model` gives the family, the settings, the schema and the classes.
  TreeFit(Context& context, Model empty_model, LabelledRows rows, TreeExtras extras);

  Model model() &&;

  // A model with a tree for each feature: its best split of the given share of each row.
  Model candidates(std::span<const double> shares) &&;

 private:
  Context& context_;
  TableSource& source_;
  Model model_;
  std::unique_ptr<TreeLearner> learner_;
  Problem problem_;
};

}  // namespace sapwood
