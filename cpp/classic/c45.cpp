// C4.5, release 8 (Quinlan 1993 and 1996), with the tolerances and the ties of Weka's J48.
#include "base/radix_sort.hpp"
#include "classic/c45_pruning.hpp"
#include "classic/learner.hpp"
#include "classic/multiway.hpp"
#include "data/cuts.hpp"

namespace sapwood {
namespace {

using quinlan::at_most;
using quinlan::exceeds;

// The largest double that is at most `t`, within the tolerance.
double last_at_most(double t) {
  uint64_t low = order_key(t);
  for (uint64_t high = order_key(kInfinity); high - low > 1;) {
    const uint64_t middle = low + (high - low) / 2;
    (at_most(from_order_key(middle), t) ? low : high) = middle;
  }
  return from_order_key(low);
}

// Moves a threshold down to a value that its column has.
class ThresholdSnapper {
 public:
  explicit ThresholdSnapper(const RankedColumn& column) : values_(column.values) {
    if (std::ranges::adjacent_find(values_, are_close) == values_.end()) return;
    first_row_.resize(values_.size() + 1);
    std::visit(
        [&](const auto& codes) {
          for (auto row = RowId(codes.size()); row-- > 0;) first_row_[codes[row]] = row;
        },
        column.codes);
  }

  // J48 scans the rows in order, and keeps a value if it exceeds the best so far by the tolerance.
  // We get the same result without the scan: row order matters only among values within the
  // tolerance of each other, and then only the first row of each value.
  double snap(double midpoint) const {
    const auto beyond = std::ranges::upper_bound(values_, last_at_most(midpoint));
    std::vector<Rank> close{static_cast<Rank>(beyond - values_.begin() - 1)};
    while (close.back() > 0 && are_close(values_[close.back() - 1], values_[close.back()])) {
      close.push_back(close.back() - 1);
    }
    if (close.size() > 1) std::ranges::sort(close, {}, [&](Rank rank) { return first_row_[rank]; });
    double held = values_[close[0]];
    for (const Rank rank : close) held = exceeds(values_[rank], held) ? values_[rank] : held;
    return held;
  }

 private:
  static bool are_close(double low, double high) { return !exceeds(high, low); }

  std::span<const double> values_;
  std::vector<RowId> first_row_;  // by rank
};

class C45 {
 public:
  using Workspace = quinlan::Workspace;
  using Score = quinlan::Score;

  C45(const Problem& problem, double min_weight)
      : problem_(problem), scorer_(problem), min_weight_(min_weight) {
    double rows = 0;
    for (RowId row = 0; row < problem.table.rows; ++row) rows += problem.weight(row);
    for (const RankedColumn& column : problem.table.columns) {
      snappers_.emplace_back(column);
      averaged_.push_back(!column.categorical || !at_most(0.3 * rows, column.missing));
    }
    if (std::ranges::count(averaged_, true) == 0) averaged_.flip();
  }

  Workspace make_workspace(size_t) const { return scorer_.make_workspace(); }

  bool summarize(GrowingNode& node, std::span<const Case> cases, size_t,
                 Workspace& workspace) const {
    workspace.left.assign(cases);
    scorer_.summarize(node, cases.size(), workspace.left);
    const double weight = node.stats.weight;
    return !exceeds(2 * min_weight_, weight) &&
           !quinlan::is_zero(weight - workspace.left.heaviest());
  }

  Score score(FeatureId feature, const GrowingNode& node, std::span<const Case> cases,
              Workspace& workspace) const {
    return problem_.table.columns[feature].categorical
               ? scorer_.score_levels(feature, node, cases, min_weight_, workspace)
               : scorer_.score_cuts(feature, node, cases, min_weight_, workspace);
  }

  // The best gain ratio among the columns of at least average gain.
  FeatureId choose(std::span<const Score> scores) const {
    double gains = 0, count = 0;
    for (FeatureId feature = 0; feature < scores.size(); ++feature) {
      if (!scores[feature] || !averaged_[feature]) continue;
      gains += scores[feature].gain;
      ++count;
    }
    FeatureId best = kNone;
    double best_ratio = 0;
    for (FeatureId feature = 0; feature < scores.size() && count > 0; ++feature) {
      const Score& score = scores[feature];
      if (!score || score.gain < gains / count - 1e-3 || !exceeds(score.ratio, best_ratio))
        continue;
      best = feature;
      best_ratio = score.ratio;
    }
    return best;
  }

  std::vector<Branch> split(GrowingNode& node, FeatureId feature, const Score& score,
                            Cases cases) const {
    const RankedColumn& column = problem_.table.columns[feature];
    if (column.categorical) {
      return quinlan::split(problem_, node, listed_rule(feature, {}), score, std::move(cases));
    }
    const double low = column.values[score.low];
    const double shown = snappers_[feature].snap(threshold_between(low, column.values[score.high]));
    const SplitRule rule{feature, RuleKind::kThresholds, {std::max(last_at_most(shown), low)}};
    std::vector<Branch> branches = quinlan::split(problem_, node, rule, score, std::move(cases));
    node.notes.emplace_back("threshold", shown);
    return branches;
  }

 private:
  const Problem& problem_;
  const quinlan::Scorer scorer_;
  const double min_weight_;
  std::vector<ThresholdSnapper> snappers_;
  // By feature. A column with very many levels is left out of the average gain.
  std::vector<bool> averaged_;
};

// The features that vary, but whose values all lie too close together to be cut.
std::vector<double> crowded_features(const RankedTable& table) {
  std::vector<double> features;
  for (FeatureId feature = 0; feature < table.columns.size(); ++feature) {
    const std::vector<double>& values = table.columns[feature].values;
    if (values.size() > 1 && !quinlan::can_cut(values.front(), values.back())) {
      features.push_back(feature);
    }
  }
  return features;
}

class C45Learner final : public TreeLearner {
 public:
  explicit C45Learner(ParameterReader& in)
      : min_weight_(
            double(in.count("min_samples_leaf", 2, {1},
                            "At least two branches of a split must get this much weight."))),
        prunes_(in.flag(
            "prune", true,
            "Whether to prune. A subtree that corrects no training row is removed either way.")),
        pruning_{in.real("confidence", 0.25, {0, 0.5, true},
                         "The confidence factor of the pessimistic error estimate. A lower one "
                         "prunes more."),
                 in.flag("subtree_raising", true,
                         "Whether pruning may replace a node with its heaviest branch.")} {}

  Tree grow(Context& context, const Problem& problem, std::vector<Case> cases,
            uint64_t) const override {
    GrowingNode root =
        MultiwayGrower(context, problem, C45(problem, min_weight_)).grow_tree(Cases(cases));
    quinlan::collapse(root);
    if (prunes_) quinlan::prune(context, problem, root, Cases(std::move(cases)), pruning_);
    quinlan::finish(problem, root, true);
    return to_tree(root, problem.outputs());
  }

  History history_entries(const Problem& problem) const override {
    return {{"crowded_features", crowded_features(problem.table)}};
  }

  std::vector<Tree> candidates(Context& context, Problem& problem,
                               std::vector<Case> cases) const override {
    auto stumps = MultiwayGrower(context, problem, C45(problem, min_weight_)).stumps(cases);
    for (GrowingNode& stump : stumps) quinlan::finish(problem, stump, true);
    return to_trees(stumps, problem.outputs());
  }

 private:
  const double min_weight_;
  const bool prunes_;
  const quinlan::Pruning pruning_;
};

}  // namespace

std::unique_ptr<TreeLearner> read_c45(ParameterReader& in, bool) {
  return std::make_unique<C45Learner>(in);
}

}  // namespace sapwood
