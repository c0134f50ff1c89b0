// The grower that ID3, C4.5 and CHAID share: score every column, pick one, and partition the cases.
//
// An algorithm supplies:
//
//   Workspace, make_workspace(thread)              a thread's scratch space
//   summarize(node, cases, depth, workspace)       fills in the node; returns whether it may split
//   Score, score(feature, node, cases, workspace)  a column's best split; false if it has none
//   choose(scores)                                 the feature to split on, or kNone
//   split(node, feature, score, cases)             sets the node's rule, and returns the branches
#pragma once

#include "classic/case_partition.hpp"
#include "classic/growing_tree.hpp"
#include "classic/node_scheduler.hpp"

namespace sapwood {

template <class Algorithm>
class MultiwayGrower {
 public:
  MultiwayGrower(Context& context, const Problem& problem, const Algorithm& algorithm)
      : context_(context), width_(problem.width()), algorithm_(algorithm) {
    for (size_t thread = 0; thread < context.threads(); ++thread) {
      workspaces_.push_back({algorithm.make_workspace(thread)});
    }
  }

  GrowingNode grow_tree(Cases cases) {
    GrowingNode root;
    grow(context_, OpenNode{&root, {std::move(cases)}, 0, width_},
         [&](OpenNode& open, NodeThreads threads, std::vector<OpenNode>& frontier) {
           split(open, threads, frontier);
         });
    return root;
  }

  std::vector<GrowingNode> stumps(const std::vector<Case>& cases) {
    std::vector<GrowingNode> roots(width_);
    context_.parallel_for(width_, width_ * cases.size() * 10, [&](size_t index, size_t thread) {
      const auto feature = static_cast<FeatureId>(index);
      auto& workspace = workspaces_[thread].workspace;
      GrowingNode& root = roots[feature];
      algorithm_.summarize(root, cases, 0, workspace);
      const auto score = algorithm_.score(feature, root, cases, workspace);
      if (!score) return;
      for (const Branch& branch : algorithm_.split(root, feature, score, Cases(cases))) {
        algorithm_.summarize(root.children.emplace_back(), branch.gather().items, 1, workspace);
      }
    });
    return roots;
  }

 private:
  struct OpenNode {
    GrowingNode* node;
    Branch cases;
    size_t depth;
    size_t width;

    size_t cells() const { return cases.size() * width; }
  };

  struct alignas(64) PaddedWorkspace {
    typename Algorithm::Workspace workspace;
  };

  void split(OpenNode& open, NodeThreads threads, std::vector<OpenNode>& frontier) {
    GrowingNode& node = *open.node;
    const Cases cases = open.cases.gather();
    if (!algorithm_.summarize(node, cases.items, open.depth,
                              workspaces_[threads.leader()].workspace))
      return;
    std::vector<typename Algorithm::Score> scores(width_);
    threads.for_each(width_, open.cells(), [&](size_t feature, size_t thread) {
      scores[feature] =
          algorithm_.score(FeatureId(feature), node, cases.items, workspaces_[thread].workspace);
    });
    const FeatureId feature = algorithm_.choose(scores);
    if (feature == kNone) return;
    std::vector<Branch> branches = algorithm_.split(node, feature, scores[feature], cases);
    node.children.resize(branches.size());
    for (size_t i = 0; i < branches.size(); ++i) {
      frontier.push_back({&node.children[i], std::move(branches[i]), open.depth + 1, width_});
    }
  }

  Context& context_;
  const size_t width_;
  const Algorithm& algorithm_;
  std::vector<PaddedWorkspace> workspaces_;
};

}  // namespace sapwood
