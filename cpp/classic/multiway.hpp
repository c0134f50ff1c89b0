// The growth that ID3, C4.5 and CHAID share: score every column, choose one, and divide the cases.
//
// An algorithm supplies:
//
//   Room, room(worker)              a thread's scratch space
//   describe(node, cases, depth, room)   fills in the node, and says whether it may be split
//   Score, score(feature, node, cases, room)   a column's best split, which is true if it has one
//   choose(scores)                  the feature to split on, or kNone
//   split(node, feature, score, cases)   gives the node its rule, and returns the branches
#pragma once

#include "classic/division.hpp"
#include "classic/draft.hpp"
#include "classic/growth.hpp"

namespace sapwood {

template <class Algorithm>
class MultiwayGrower {
 public:
  MultiwayGrower(Context& context, const Problem& problem, const Algorithm& algorithm)
      : context_(context), width_(problem.width()), algorithm_(algorithm) {
    for (size_t worker = 0; worker < context.threads(); ++worker) {
      rooms_.push_back({algorithm.room(worker)});
    }
  }

  Draft grow_tree(Cases cases) {
    Draft root;
    grow(context_, Bud{&root, {std::move(cases)}, 0, width_},
         [&](Bud& bud, Crew crew, std::vector<Bud>& buds) { split(bud, crew, buds); });
    return root;
  }

  std::vector<Draft> stumps(const std::vector<Case>& cases) {
    std::vector<Draft> roots(width_);
    context_.parallel_for(width_, width_ * cases.size() * 10, [&](size_t index, size_t worker) {
      const auto feature = static_cast<FeatureId>(index);
      auto& room = rooms_[worker].room;
      Draft& root = roots[feature];
      algorithm_.describe(root, cases, 0, room);
      const auto score = algorithm_.score(feature, root, cases, room);
      if (!score) return;
      for (const Branch& branch : algorithm_.split(root, feature, score, Cases(cases))) {
        algorithm_.describe(root.children.emplace_back(), branch.gather().items, 1, room);
      }
    });
    return roots;
  }

 private:
  struct Bud {
    Draft* node;
    Branch cases;
    size_t depth;
    size_t width;

    size_t cells() const { return cases.size() * width; }
  };

  struct alignas(64) OwnLine {
    typename Algorithm::Room room;
  };

  void split(Bud& bud, Crew crew, std::vector<Bud>& buds) {
    Draft& node = *bud.node;
    const Cases cases = bud.cases.gather();
    if (!algorithm_.describe(node, cases.items, bud.depth, rooms_[crew.leader()].room)) return;
    std::vector<typename Algorithm::Score> scores(width_);
    crew.for_each(width_, bud.cells(), [&](size_t feature, size_t worker) {
      scores[feature] =
          algorithm_.score(FeatureId(feature), node, cases.items, rooms_[worker].room);
    });
    const FeatureId feature = algorithm_.choose(scores);
    if (feature == kNone) return;
    std::vector<Branch> branches = algorithm_.split(node, feature, scores[feature], cases);
    node.children.resize(branches.size());
    for (size_t i = 0; i < branches.size(); ++i) {
      buds.push_back({&node.children[i], std::move(branches[i]), bud.depth + 1, width_});
    }
  }

  Context& context_;
  const size_t width_;
  const Algorithm& algorithm_;
  std::vector<OwnLine> rooms_;
};

}  // namespace sapwood
