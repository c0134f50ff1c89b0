#include "classic/learner.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace sapwood {
namespace {

// Leaves the settings that are in force in `settings`.
std::unique_ptr<TreeLearner> read_learner(const std::string& family, Parameters& settings,
                                          bool classifies) {
  ParameterReader in(std::move(settings));
  std::unique_ptr<TreeLearner> learner;
  if (family == "id3" && classifies) learner = read_id3(in);
  if (family == "c45" && classifies) learner = read_c45(in);
  if (family == "cart") learner = read_cart(in, classifies);
  if (family == "chaid") learner = read_chaid(in);
  if (!learner) fail("there is no '", family, "' ", classifies ? "classifier." : "regressor.");
  settings = in.finish();
  return learner;
}

std::vector<double> usable_weights(std::span<const double> given, double least_mean) {
  if (given.empty()) return {};
  const double largest = std::ranges::max(given);
  double relative_mean = 0;
  for (const double weight : given) relative_mean += weight / largest;
  relative_mean /= static_cast<double>(given.size());
  std::vector<double> weights(given.begin(), given.end());
  if (relative_mean * largest < least_mean) {
    for (double& weight : weights) weight = weight / largest / relative_mean;
  }
  if (std::ranges::all_of(weights, [](double weight) { return weight == 1; })) return {};
  return weights;
}

}  // namespace

Parameters tree_settings(const std::string& family, Parameters given, bool classifies) {
  read_learner(family, given, classifies);
  return given;
}

TreeFit::TreeFit(Context& context, Model outline, LabelledRows rows, TreeExtras extras)
    : context_(context), source_(rows.table), model_(std::move(outline)) {
  problem_.classifies = !model_.classes.empty();
  learner_ = read_learner(model_.family, model_.settings, problem_.classifies);

  std::vector<size_t> classes;
  for (const Classes& target : model_.classes) classes.push_back(target.labels.size());
  if (classes.empty()) {
    classes.resize(
        std::max<size_t>(rows.targets.values.size() / std::max<size_t>(source_.rows(), 1), 1));
  }
  check_targets(rows.targets, source_.rows(), classes);
  if (classes.size() > 1 && model_.family != "cart") fail("only CART learns several targets.");
  problem_.targets = classes.size();
  problem_.first_output = {0};
  for (const size_t count : classes) {
    problem_.first_output.push_back(problem_.outputs() + std::max(uint32_t(count), 1u));
  }
  problem_.y = rows.targets.values;
  problem_.weights = usable_weights(rows.targets.weights, learner_->least_mean_weight());
  problem_.extras = std::move(extras);
  problem_.table = rank_table(context, source_, std::move(model_.schema), learner_->ranking());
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
  for (Draft& stump : learner_->candidates(context_, problem_, std::move(cases))) {
    model_.trees.push_back(to_tree(stump, problem_.outputs()));
  }
  return std::move(model_);
}

}  // namespace sapwood
