// The interface of the single-tree learners, and the table of them.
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

  // The entries for a model's history that hold for any tree that is grown on this problem.
  virtual History history_entries(const Problem&) const { return {}; }

  // One of many trees. The cases are of distinct rows, in ascending order.
  virtual Tree grow(Context& context, const Problem& problem, std::vector<Case> cases,
                    uint64_t seed) const = 0;

  // Adds the only tree to `model`, whose other fields are set. It may use up presorted columns.
  virtual void fit(Context& context, Problem& problem, TableSource& source, std::vector<Case> cases,
                   Model& model) const;

  // For each feature, its best split of these cases, or a leaf if it has none.
  virtual std::vector<Tree> candidates(Context& context, Problem& problem,
                                       std::vector<Case> cases) const = 0;
};

// "max_depth", or kLargestCount for None.
size_t read_max_depth(ParameterReader& in);

std::unique_ptr<TreeLearner> read_id3(ParameterReader& in, bool classifies);
std::unique_ptr<TreeLearner> read_c45(ParameterReader& in, bool classifies);
std::unique_ptr<TreeLearner> read_cart(ParameterReader& in, bool classifies);
std::unique_ptr<TreeLearner> read_chaid(ParameterReader& in, bool classifies);

// A kind of single tree, and how its rows are to be prepared. It may be grown alone or in an
// ensemble.
struct TreeFamily {
  std::string_view name;
  std::unique_ptr<TreeLearner> (&read)(ParameterReader& in, bool classifies);
  bool regresses;
  bool keeps_declared_order;     // of levels and classes, which then breaks ties
  bool separates_class_weights;  // whether it takes them in TreeExtras, apart from the rows'
  bool takes_missing_values;
  bool takes_numbers;
  std::string_view column_setting;  // "monotonic_cst", "ordinal_features", or empty
};

// The first is an ensemble's default.
std::span<const TreeFamily> tree_families();

// Reads the setting `name`, which is one of the families' names.
const TreeFamily& read_tree_family(ParameterReader& in, const std::string& name);

// It leaves the settings that are in force in `settings`.
std::unique_ptr<TreeLearner> read_learner(const TreeFamily& family, Parameters& settings,
                                          bool classifies, Declarations* declared = nullptr);

const TreeFamily& tree_family(const std::string& name);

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
