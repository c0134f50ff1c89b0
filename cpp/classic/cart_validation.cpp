#include "classic/cart_validation.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "classic/cart_grower.hpp"
#include "serve/predictor.hpp"

namespace sapwood::cart {
namespace {

Fold fold_of(std::span<const uint32_t> fold_of_row, size_t index) {
  Fold fold;
  for (RowId row = 0; row < fold_of_row.size(); ++row) {
    (fold_of_row[row] == index ? fold.held_out : fold.training).push_back(row);
  }
  return fold;
}

std::vector<Case> training_cases(const Problem& problem, const Fold& fold) {
  std::vector<uint32_t> times(problem.table.rows);
  for (const RowId row : fold.training) ++times.at(row);
  std::vector<Case> cases;
  for (RowId row = 0; row < times.size(); ++row) {
    if (times[row] > 0) cases.push_back(problem.case_of(row, times[row]));
  }
  if (cases.empty()) fail("cv gave a fold with no rows to learn from.");
  return cases;
}

// Sums the held-out loss of each pruned tree.
class Validator {
 public:
  Validator(const Problem& problem, const Settings& settings, const PruningPath& path)
      : problem_(problem), settings_(settings) {
    for (const PruningStep& step : path.steps) {
      if (steps_.empty() || survives(step.alpha, steps_.back().alpha)) steps_.push_back(step);
      steps_.back() = step;
    }
    // Each pruned tree is optimal over a range of alphas. Evaluate it at their geometric mean.
    for (size_t i = 0; i < steps_.size(); ++i) {
      const double alpha = steps_[i].alpha;
      tried_.push_back(i + 1 < steps_.size() ? std::sqrt(alpha) * std::sqrt(steps_[i + 1].alpha)
                                             : 10 * alpha);
    }
    losses_.resize(steps_.size() + 1);
    squares_.resize(steps_.size() + 1);
  }

  // As alpha grows, a row is predicted first by its leaf, and then by each ancestor in turn as the
  // subtree below that is pruned.
  void add_fold(const Model& model, std::span<const NodeId> node_of_row,
                std::span<const RowId> held_out) {
    const Tree& tree = model.trees[0];
    const std::vector<double> alphas =
        pruning_path(tree, settings_.risk, model.classes).alpha_of_node;
    std::vector<NodeId> parent(alphas.size(), kNone);
    std::vector<size_t> first_pruned(alphas.size());
    for (NodeId id = 0; id < alphas.size(); ++id) {
      std::fill_n(parent.begin() + tree.nodes()[id].first_child, tree.nodes()[id].children, id);
      const auto is_split = [&](double alpha) { return survives(alphas[id], alpha); };
      first_pruned[id] = size_t(std::ranges::partition_point(tried_, is_split) - tried_.begin());
    }
    for (const RowId row : held_out) {
      if (row >= node_of_row.size()) fail("cv gave a row that the table lacks.");
      const double weight = problem_.weight(row);
      weight_ += weight;
      ++rows_;
      size_t from = 0;
      for (NodeId id = node_of_row[row]; id != kNone; id = parent[id]) {
        const size_t to = id == 0 ? steps_.size() : first_pruned[parent[id]];
        if (to == from) continue;
        const double loss =
            problem_.error_at(tree, id, row, settings_.criterion == Criterion::kAbsolute);
        losses_[from] += weight * loss, losses_[to] -= weight * loss;
        squares_[from] += weight * loss * loss, squares_[to] -= weight * loss * loss;
        from = to;
      }
    }
  }

  double choose(History& history) const {
    if (rows_ == 0) fail("cv gave no rows to hold out.");
    std::vector<double>&means = history["cv_loss"], &errors = history["cv_standard_error"];
    double loss = 0, squares = 0;
    for (size_t i = 0; i < steps_.size(); ++i) {
      const double mean = (loss += losses_[i]) / weight_;
      const double variance = std::max(0.0, (squares += squares_[i]) / weight_ - mean * mean);
      means.push_back(mean);
      errors.push_back(std::sqrt(variance / rows_));
      history["cv_alpha"].push_back(steps_[i].alpha);
      history["cv_leaves"].push_back(static_cast<double>(steps_[i].leaves));
    }
    const auto best = size_t(std::ranges::min_element(means) - means.begin());
    size_t chosen = steps_.size() - 1;
    while (chosen > best && survives(means[chosen], means[best] + errors[best])) --chosen;
    return steps_[chosen].alpha;
  }

 private:
  const Problem& problem_;
  const Settings& settings_;
  std::vector<PruningStep> steps_;  // one for each distinct alpha
  std::vector<double> tried_;
  std::vector<double> losses_, squares_;  // differences from the previous step
  double weight_ = 0, rows_ = 0;
};

}  // namespace

double choose_alpha(Context& context, const Problem& problem, const Settings& settings,
                    TableSource& source, const PruningPath& path, Model& model) {
  const std::vector<Fold>& given = problem.extras.folds;
  const size_t rows = problem.table.rows, folds = given.empty() ? settings.folds : given.size();
  const auto fold_of_row = assign_folds(problem, given.empty() ? folds : 1, settings.seed);
  Validator validator(problem, settings, path);
  std::vector<NodeId> node_of_row(rows);
  for (size_t index = 0; index < folds; ++index) {
    const Fold fold = given.empty() ? fold_of(fold_of_row, index) : given[index];
    const std::vector<Case> cases = training_cases(problem, fold);
    const NodeStore nodes =
        grow_tree(context, problem, settings, Limits(settings, cases, cases.size()), cases,
                  copy_lists(context, problem.table, cases));
    Model trial = model;
    trial.trees.push_back(nodes.to_tree(problem.outputs()));
    const Predictor predictor(freeze(std::move(trial)));
    scan_checked(source, {0, problem.width()}, [&](const TableView& batch, size_t first_row) {
      predictor.apply(context, batch, std::span(node_of_row).subspan(first_row, batch.rows));
    });
    validator.add_fold(predictor.model(), node_of_row, fold.held_out);
  }
  return validator.choose(model.history);
}

}  // namespace sapwood::cart
