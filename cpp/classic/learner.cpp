#include "classic/learner.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace sapwood {

size_t read_max_depth(ParameterReader& in) {
  return in.limit("max_depth", {}, 1, "The maximum depth of a tree, or None for no limit.")
      .value_or(kLargestCount);
}

std::span<const TreeFamily> tree_families() {
  static constexpr TreeFamily kFamilies[] = {
      {.name = "cart",
       .read = read_cart,
       .regresses = true,
       .keeps_declared_order = false,
       .separates_class_weights = false,
       .takes_missing_values = true,
       .takes_numbers = true,
       .column_setting = "monotonic_cst"},
      {.name = "id3",
       .read = read_id3,
       .regresses = false,
       .keeps_declared_order = true,
       .separates_class_weights = false,
       .takes_missing_values = false,
       .takes_numbers = false,
       .column_setting = ""},
      {.name = "c45",
       .read = read_c45,
       .regresses = false,
       .keeps_declared_order = true,
       .separates_class_weights = false,
       .takes_missing_values = true,
       .takes_numbers = true,
       .column_setting = ""},
      {.name = "chaid",
       .read = read_chaid,
       .regresses = true,
       .keeps_declared_order = true,
       .separates_class_weights = true,
       .takes_missing_values = true,
       .takes_numbers = true,
       .column_setting = "ordinal_features"},
  };
  return kFamilies;
}

const TreeFamily& read_tree_family(ParameterReader& in, const std::string& name) {
  std::vector<std::string_view> names;
  for (const TreeFamily& family : tree_families()) names.push_back(family.name);
  return tree_families()[in.choice(name, std::string(names[0]), names, kInternal)];
}

const TreeFamily& tree_family(const std::string& name) {
  ParameterReader in({{"family", name}});
  return read_tree_family(in, "family");
}

std::unique_ptr<TreeLearner> read_learner(const TreeFamily& family, Parameters& settings,
                                          bool classifies, Declarations* declared) {
  if (!classifies && !family.regresses) fail("there is no '", family.name, "' regressor.");
  ParameterReader in(std::move(settings), declared);
  std::unique_ptr<TreeLearner> learner = family.read(in, classifies);
  settings = in.finish();
  return learner;
}

void TreeLearner::fit(Context& context, Problem& problem, TableSource&, std::vector<Case> cases,
                      Model& model) const {
  model.trees.push_back(grow(context, problem, std::move(cases), 0));
}

void TreeLearner::check(const Problem& problem) const {
  if (problem.targets > 1) fail("only CART learns several targets.");
}

TreeFit::TreeFit(Context& context, Model empty_model, LabelledRows rows, TreeExtras extras)
    : context_(context), source_(rows.table), model_(std::move(empty_model)) {
  learner_ = read_learner(tree_family(model_.family), model_.settings, !model_.classes.empty());
  problem_ = make_problem(model_.classes, rows, std::move(extras), learner_->min_mean_weight());
  const RankOptions options = learner_->ranking(model_.schema.features.size(), false);
  problem_.table = rank_table(context, source_, std::move(model_.schema), options);
  learner_->check(problem_);
  model_.history = learner_->history_entries(problem_);
  model_.schema = problem_.table.schema;
  model_.base_scores.assign(problem_.outputs(), 0);
}

Model TreeFit::model() && {
  std::vector<Case> cases(problem_.table.rows);
  for (RowId row = 0; row < cases.size(); ++row) cases[row] = problem_.case_of(row);
  learner_->fit(context_, problem_, source_, std::move(cases), model_);
  return std::move(model_);
}

Model TreeFit::candidates(std::span<const double> shares) && {
  if (shares.size() != problem_.table.rows) fail("the shares do not match the table's rows.");
  std::vector<Case> cases;
  for (RowId row = 0; row < shares.size(); ++row) {
    if (shares[row] > 0) cases.push_back(problem_.case_of(row, shares[row]));
  }
  if (cases.empty()) fail("none of these rows reaches the node.");
  model_.trees = learner_->candidates(context_, problem_, std::move(cases));
  return std::move(model_);
}

}  // namespace sapwood
