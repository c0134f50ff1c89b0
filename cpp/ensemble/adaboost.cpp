// AdaBoost: SAMME (Zhu, Zou, Rosset and Hastie 2009) for classes, and R2 (Drucker 1997) for
// numbers.
#include <cfloat>
#include <numeric>

#include "base/error.hpp"
#include "base/random.hpp"
#include "ensemble/bags.hpp"
#include "ensemble/ensemble.hpp"
#include "ensemble/router.hpp"

namespace sapwood::ensemble {
namespace {

constexpr size_t kRowsPerTask = 4096;

class AdaBooster {
 public:
  AdaBooster(Context& context, const Problem& problem, const Settings& settings, Model& model)
      : context_(context),
        problem_(problem),
        settings_(settings),
        model_(model),
        rows_(problem.table.rows) {
    std::iota(rows_.begin(), rows_.end(), 0);
    for (const RowId row : rows_) weights_.push_back(problem.weight(row));
    total_ = std::accumulate(weights_.begin(), weights_.end(), 0.0);
  }

  // Runs one boosting round, and returns whether to continue.
  bool step() {
    const size_t round = model_.trees.size();
    Tree tree = grow_member(context_, problem_, settings_, cases(round), round);
    const std::vector<double> losses = losses_of(tree);
    const double error =
        std::inner_product(losses.begin(), losses.end(), weights_.begin(), 0.0) / total_;
    if (error <= 0) return keep(std::move(tree), 1, 0), false;

    const double others = problem_.classifies ? problem_.outputs() - 1 : 1;
    const double odds =
        error < 1 ? log_positive((1 - error) / std::max(error, DBL_MIN)) : -kInfinity;
    const double weight = settings_.learning_rate * (odds + log_positive(others));
    if (!(weight > 0) || error >= others / (others + 1)) {  // no better than chance
      if (round > 0) return false;
      if (problem_.classifies) {
        fail(
            "the first tree is no better than chance, so AdaBoost cannot use it. Give it deeper "
            "trees.");
      }
      return keep(std::move(tree), 1, error), false;
    }
    keep(std::move(tree), weight, error);
    reweight(losses, weight);
    return true;
  }

 private:
  // SAMME passes the boosting weights to the tree. R2 resamples by the ratio of each row's boosting
  // weight to its sample weight. A drawn row keeps its sample weight, so that a heavy row does not
  // take every draw.
  std::vector<Case> cases(size_t round) const {
    std::vector<double> weights = weights_;
    if (!problem_.classifies) {
      for (const RowId row : rows_) weights[row] /= problem_.weight(row);
      const std::vector<RowId> drawn =
          draw_by_weight(rows_.size(), weights, random_key(settings_.seed, Purpose::kBag, round));
      std::ranges::fill(weights, 0);
      for (const RowId row : drawn) weights[row] += problem_.weight(row);
    }
    std::vector<Case> cases;
    cases.reserve(rows_.size());
    for (const RowId row : rows_) {
      if (weights[row] > 0) cases.push_back(problem_.case_of(row, 1, weights[row]));
    }
    return cases;
  }

  // Each row's loss, from 0 to 1.
  std::vector<double> losses_of(const Tree& tree) {
    std::vector<double> losses(rows_.size());
    const Router router(problem_.table, tree);
    context_.parallel_for(
        ceil_div(rows_.size(), kRowsPerTask), rows_.size() * 20, [&](size_t task, size_t) {
          const Range some = run(task, kRowsPerTask, rows_.size());
          TreeOutput tree_output(model_);
          router.predict(std::span(rows_).subspan(some.begin, some.size()), tree_output,
                         [&](size_t i, uint32_t output, double value) {
                           const double y = problem_.target(rows_[some.begin + i]);
                           losses[some.begin + i] =
                               problem_.classifies ? output != y : magnitude(value - y);
                         });
        });
    if (const double largest = std::ranges::max(losses); !problem_.classifies && largest > 0) {
      for (double& loss : losses) {
        loss /= largest;
        if (settings_.loss == Loss::kSquare) loss *= loss;
        if (settings_.loss == Loss::kExponential) loss = 1 - exp_negative(-loss);
      }
    }
    return losses;
  }

  void keep(Tree tree, double weight, double error) {
    model_.trees.push_back(std::move(tree));
    model_.tree_weights.push_back(weight);
    model_.history["errors"].push_back(error);
  }

  // The weights are renormalised to their original total, because C4.5 and CHAID depend on their
  // scale. As in scikit-learn, each has a floor of machine epsilon: times that total for SAMME, and
  // times the row's sample weight for R2.
  void reweight(std::span<const double> losses, double tree_weight) {
    const double worst = std::ranges::max(losses), if_right = exp_negative(-tree_weight * worst);
    double total = 0;
    for (const RowId row : rows_) {
      const double loss = losses[row];
      weights_[row] *= loss == 0       ? if_right
                       : loss == worst ? 1
                                       : exp_negative(tree_weight * (loss - worst));
      total += weights_[row];
    }
    for (const RowId row : rows_) {
      const double least = DBL_EPSILON * (problem_.classifies ? total_ : problem_.weight(row));
      weights_[row] = std::max(weights_[row] / total * total_, least);
    }
  }

  Context& context_;
  const Problem& problem_;
  const Settings& settings_;
  Model& model_;
  std::vector<RowId> rows_;
  std::vector<double> weights_;
  double total_;
};

}  // namespace

void boost(Context& context, const Problem& problem, const Settings& settings, Model& model,
           Progress progress) {
  if (!model.trees.empty()) fail("AdaBoost cannot go on from an earlier model.");
  AdaBooster booster(context, problem, settings, model);
  while (model.trees.size() < settings.trees && booster.step()) progress(1);
}

}  // namespace sapwood::ensemble
