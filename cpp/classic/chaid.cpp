// CHAID (Kass 1980): merge each column's categories, and split on the most significant column.
#include "base/error.hpp"
#include "classic/chaid_merging.hpp"
#include "classic/learner.hpp"
#include "classic/multiway.hpp"

namespace sapwood {
namespace {

constexpr size_t kMaxChaidLevels = 10'000;  // merging tests every pair of them

struct Settings {
  double log_alpha_merge, log_alpha_split;
  bool bonferroni;
  size_t max_depth, min_split, min_leaf, max_bins;
};

class Chaid {
 public:
  struct Workspace {
    Sorter sorter;
    ClassWeights weights;
    size_t thread;
  };

  struct Score {
    std::vector<Rank> categories;  // those at the node, ascending
    std::vector<uint32_t> branches;
    size_t groups = 0;
    chaid::Test test;
    double log_p = 0, log_p_adjusted = 0;

    explicit operator bool() const { return groups > 1; }
  };

  Chaid(Context& context, const Problem& problem, const Settings& settings)
      : context_(context), problem_(problem), settings_(settings) {
    for (const RankedColumn& column : problem.table.columns)
      ordinal_.push_back(!column.categorical);
    for (const FeatureId feature : problem.extras.ordinal) ordinal_.at(feature) = true;
    for (const Feature& feature : problem.table.schema.features) {
      if (feature.levels.size() <= kMaxChaidLevels) continue;
      fail("column '", feature.name, "' has ", feature.levels.size(),
           " levels, and CHAID's limit is ", kMaxChaidLevels,
           ". Group its levels, or leave it out.");
    }
  }

  Workspace make_workspace(size_t thread) const {
    return {{}, ClassWeights(problem_.outputs()), thread};
  }

  bool summarize(GrowingNode& node, std::span<const Case> cases, size_t depth,
                 Workspace& workspace) const {
    node.stats = {static_cast<uint32_t>(cases.size()), weight_of(cases)};
    if (problem_.classifies) {
      workspace.weights.assign(cases);
      node.values = workspace.weights.shares();
      for (const NodeValue& share : node.values) node.impurity += gini_term(share.value);
    } else {
      chaid::Moments moments;
      for (const Case& each : cases) moments.add({each.weight, problem_.target(each.row)});
      node.values = {{0, moments.mean}};
      node.impurity = moments.squares / moments.weight;
    }
    double frequency = 0;
    for (const Case& each : cases) frequency += problem_.frequency(each);
    const double size = std::max(frequency, static_cast<double>(cases.size()));
    return node.impurity > 0 && depth < settings_.max_depth && size >= double(settings_.min_split);
  }

  Score score(FeatureId feature, const GrowingNode& node, std::span<const Case> cases,
              Workspace& workspace) const {
    const Entries sorted = workspace.sorter.sort(problem_.table.columns[feature], cases);
    if (sorted.front().rank == sorted.back().rank) return {};
    return problem_.classifies
               ? merge(chaid::ChiSquare(problem_, node), feature, cases, sorted, workspace.thread)
               : merge(chaid::Anova(problem_, node), feature, cases, sorted, workspace.thread);
  }

  // The least adjusted p-value, then the larger statistic, then the first column.
  FeatureId choose(std::span<const Score> scores) const {
    const auto differs = [](double a, double b) {
      return a != b && magnitude(a - b) > kTie * std::min(magnitude(a), magnitude(b));
    };
    const auto beats = [&](const Score& a, const Score& b) {
      if (differs(a.log_p_adjusted, b.log_p_adjusted)) return a.log_p_adjusted < b.log_p_adjusted;
      return differs(a.test.statistic, b.test.statistic) && a.test.statistic > b.test.statistic;
    };
    FeatureId best = kNone;
    for (FeatureId feature = 0; feature < scores.size(); ++feature) {
      const Score& score = scores[feature];
      if (!score || score.log_p_adjusted >= settings_.log_alpha_split) continue;
      if (best == kNone || beats(score, scores[best])) best = feature;
    }
    return best;
  }

  std::vector<Branch> split(GrowingNode& node, FeatureId feature, const Score& score,
                            Cases cases) const {
    const RankedColumn& column = problem_.table.columns[feature];
    const std::vector<uint32_t> routes = route(column, cases.items, [&](Rank rank) {
      return score.branches[size_t(std::ranges::lower_bound(score.categories, rank) -
                                   score.categories.begin())];
    });
    const CasePartition partition(std::move(cases), routes, score.groups);
    std::vector<Branch> branches;
    for (uint32_t i = 0; i < score.groups; ++i) {
      branches.push_back(partition.branch(i, 0));
      if (partition.own_weight(i) > partition.own_weight(node.unplaced)) node.unplaced = i;
    }
    node.saw_missing = score.categories.back() == column.missing;
    if (node.saw_missing) node.unplaced = score.branches.back();
    node.rules.push_back(rule_of(feature, score, score.categories.size() - node.saw_missing));
    node.notes = {{"statistic", score.test.statistic},
                  {"dof", score.test.dof},
                  {"log_p", score.log_p},
                  {"log_p_adjusted", score.log_p_adjusted}};
    return branches;
  }

 private:
  template <class Table>
  Score merge(Table table, FeatureId feature, std::span<const Case> cases, Entries sorted,
              size_t thread) const {
    Score score;
    std::vector<size_t> rows;
    for_each_group(sorted, [&](Entries group) {
      score.categories.push_back(group[0].rank);
      rows.push_back(group.size());
      table.add(cases, group);
    });
    const bool has_missing = score.categories.back() == problem_.table.columns[feature].missing;
    const Scale scale = !ordinal_[feature] ? Scale::kNominal
                        : has_missing      ? Scale::kFloating
                                           : Scale::kOrdinal;
    const auto poll = [&] { context_.poll(thread); };
    chaid::Merger merger(table, scale, std::move(rows), poll);
    merger.merge_alike(settings_.log_alpha_merge);
    merger.merge_small(settings_.min_leaf);
    score.groups = merger.groups().size();
    if (!score) return {};
    score.branches = merger.branches();
    score.test = table.test(merger.groups());
    score.log_p_adjusted = score.log_p = Table::log_p(score.test);
    if (settings_.bonferroni) {
      const double ways = log_groupings(scale, score.categories.size(), score.groups);
      score.log_p_adjusted = std::min(score.log_p + ways, 0.0);
    }
    return score;
  }

  // In an ordinal column, a level or bin absent from the node goes with the next one present.
  SplitRule rule_of(FeatureId feature, const Score& score, size_t known) const {
    const RankedColumn& column = problem_.table.columns[feature];
    if (!column.categorical) {
      SplitRule rule{feature};
      for (size_t i = 0; i + 1 < known; ++i) {
        if (score.branches[i] == score.branches[i + 1]) continue;
        rule.thresholds.push_back(column.values[score.categories[i]]);
      }
      if (rule.thresholds.size() + 1 < score.groups) rule.thresholds.push_back(kInfinity);
      return rule;
    }
    std::vector<std::pair<LevelId, uint32_t>> levels;
    for (size_t i = 0; i < known; ++i) {
      const LevelId own = score.categories[i];
      const LevelId first = ordinal_[feature] ? LevelId(levels.size()) : own;
      const LevelId end = ordinal_[feature] && i + 1 == known ? column.missing : own + 1;
      for (LevelId level = first; level < end; ++level)
        levels.emplace_back(level, score.branches[i]);
    }
    return listed_rule(feature, std::move(levels));
  }

  Context& context_;
  const Problem& problem_;
  const Settings settings_;
  std::vector<bool> ordinal_;
};

Settings read_settings(ParameterReader& in) {
  const Bounds levels{1e-300, 1};
  return {
      log_positive(in.real(
          "alpha_merge", 0.05, levels,
          "Two groups of a column's categories merge if their test gives a p-value above this.")),
      log_positive(in.real("alpha_split", 0.05, levels,
                           "A node is split if the best column's p-value is below this.")),
      in.flag("bonferroni", true,
              "Whether to multiply a column's p-value by the number of ways to form its groups."),
      read_max_depth(in),
      in.count("min_samples_split", 30, {2},
               "The minimum number of rows, or the minimum weight, in a node that is split."),
      in.count("min_samples_leaf", 1, {1},
               "A group with fewer rows than this joins the group most like it."),
      in.count("max_bins", 10, {2, 255},
               "Numeric columns are cut into this many bins of about equal count, and are then "
               "ordinal.")};
}

class ChaidLearner final : public TreeLearner {
 public:
  explicit ChaidLearner(ParameterReader& in) : settings_(read_settings(in)) {}

  RankOptions ranking(size_t, bool) const override {
    return {.max_bins = settings_.max_bins, .equal_counts = true};
  }

  Tree grow(Context& context, const Problem& problem, std::vector<Case> cases,
            uint64_t) const override {
    const Chaid chaid(context, problem, settings_);
    GrowingNode root = MultiwayGrower(context, problem, chaid).grow_tree(Cases(std::move(cases)));
    derive_gains(root);
    return to_tree(root, problem.outputs());
  }

  std::vector<Tree> candidates(Context& context, Problem& problem,
                               std::vector<Case> cases) const override {
    auto stumps =
        MultiwayGrower(context, problem, Chaid(context, problem, settings_)).stumps(cases);
    for (GrowingNode& stump : stumps) derive_gains(stump);
    return to_trees(stumps, problem.outputs());
  }

 private:
  const Settings settings_;
};

}  // namespace

std::unique_ptr<TreeLearner> read_chaid(ParameterReader& in, bool) {
  return std::make_unique<ChaidLearner>(in);
}

}  // namespace sapwood
