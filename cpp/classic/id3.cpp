// ID3 (Quinlan 1986): split on the column with the largest information gain, until none gains.
#include "base/error.hpp"
#include "classic/learner.hpp"
#include "classic/multiway.hpp"
#include "classic/quinlan.hpp"

namespace sapwood {
namespace {

class Id3 {
 public:
  using Workspace = quinlan::Workspace;
  using Score = quinlan::Score;

  explicit Id3(const Problem& problem) : problem_(problem), scorer_(problem) {
    for (FeatureId id = 0; id < problem.width(); ++id) {
      if (problem.table.columns[id].categorical) continue;
      fail("column '", problem.table.schema.name(id),
           "' is continuous, but ID3 splits only on categories.");
    }
  }

  Workspace make_workspace(size_t) const { return scorer_.make_workspace(); }

  bool summarize(GrowingNode& node, std::span<const Case> cases, size_t,
                 Workspace& workspace) const {
    workspace.left.assign(cases);
    scorer_.summarize(node, cases.size(), workspace.left);
    return node.values.size() > 1;
  }

  Score score(FeatureId feature, const GrowingNode& node, std::span<const Case> cases,
              Workspace& workspace) const {
    return scorer_.score_levels(feature, node, cases, 0, workspace);
  }

  FeatureId choose(std::span<const Score> scores) const {
    FeatureId best = kNone;
    double to_beat = kTie;
    for (FeatureId feature = 0; feature < scores.size(); ++feature) {
      if (scores[feature].gain <= to_beat) continue;
      best = feature;
      to_beat = scores[feature].gain + kTie;
    }
    return best;
  }

  std::vector<Branch> split(GrowingNode& node, FeatureId feature, const Score& score,
                            Cases cases) const {
    return quinlan::split(problem_, node, listed_rule(feature, {}), score, std::move(cases));
  }

 private:
  const Problem& problem_;
  const quinlan::Scorer scorer_;
};

class Id3Learner final : public TreeLearner {
  Tree grow(Context& context, const Problem& problem, std::vector<Case> cases,
            uint64_t) const override {
    GrowingNode root =
        MultiwayGrower(context, problem, Id3(problem)).grow_tree(Cases(std::move(cases)));
    quinlan::finish(problem, root, false);
    return to_tree(root, problem.outputs());
  }

  std::vector<Tree> candidates(Context& context, Problem& problem,
                               std::vector<Case> cases) const override {
    std::vector<GrowingNode> stumps = MultiwayGrower(context, problem, Id3(problem)).stumps(cases);
    for (GrowingNode& stump : stumps) quinlan::finish(problem, stump, false);
    return to_trees(stumps, problem.outputs());
  }
};

}  // namespace

std::unique_ptr<TreeLearner> read_id3(ParameterReader&, bool) {
  return std::make_unique<Id3Learner>();
}

}  // namespace sapwood
