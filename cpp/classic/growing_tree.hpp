// A tree while it is grown and pruned. Nothing here recurses, so it may be of any depth.
#pragma once

#include <utility>
#include <vector>

#include "classic/problem.hpp"
#include "model/tree.hpp"

namespace sapwood {

inline constexpr const char* kImpurityNote = "impurity";
inline constexpr const char* kSawMissingNote = "saw_missing";  // TreeBuilder always writes it

inline double gini_term(double share) { return share * (1 - share); }

// A primary or surrogate split. Tree documents the fields.
struct SplitRule {
  FeatureId feature = 0;
  RuleKind kind = RuleKind::kThresholds;
  SmallVector<double, 1> thresholds = {};
  std::vector<uint32_t> words = {};
  double agreement = 1;  // of a surrogate with the primary split
  double adjusted_agreement = 1;

  // The branch of a rank of the rule's column, or kNone.
  uint32_t branch_of(const RankedColumn& column, Rank rank) const;
};

// `branches` pairs levels with their branches, in any order.
SplitRule listed_rule(FeatureId feature, std::vector<std::pair<LevelId, uint32_t>> branches);

struct GrowingNode {
  NodeFacts stats;
  double impurity = 0;
  NodeValues values;  // in ascending order of output

  std::vector<SplitRule> rules;
  std::vector<GrowingNode> children;
  uint32_t unplaced = 0;
  bool saw_missing = false;  // whether any case had a missing value for the primary split
  std::vector<std::pair<const char*, double>> notes;  // on the split

  double estimate = 0;  // C4.5's pruning: the estimated errors of the subtree

  GrowingNode() {
  }  // with `= default`, a vector would first fill each node with zeros, which is slow
  GrowingNode(GrowingNode&&) = default;
  GrowingNode& operator=(GrowingNode&&) = default;
  ~GrowingNode() {
    if (!is_leaf()) drop_children();
  }

  bool is_leaf() const { return children.empty(); }
  void make_leaf();

  // The first child wins a tie.
  uint32_t heaviest_child() const;

 private:
  void drop_children();
};

// Builds a Tree and its notes from nodes in breadth-first order. Impurities take a fifth of a
// tree's bytes, so they are not stored when they can be recomputed from the class proportions
// (Gini). impurities_of returns them either way.
class TreeBuilder {
 public:
  explicit TreeBuilder(uint32_t outputs) : tree_(0, outputs), all_gini_(outputs > 1) {}

  void add_node(NodeFacts facts, std::span<const NodeValue> values, double impurity,
                bool saw_missing);

  // These two are for the latest node.
  void add_split(uint32_t children, uint32_t unplaced, std::span<const SplitRule> rules);
  void add_note(const char* name, double value);

  Tree finish() &&;

 private:
  Tree tree_;
  bool all_gini_;
  NarrowReals impurities_, saw_missing_;
  std::map<std::string, std::vector<double>> notes_;
  // By rule, and empty until there is a surrogate. A primary split has an agreement of 1.
  std::vector<double> agreements_, adjusted_agreements_;
};

std::vector<double> impurities_of(const Tree& tree);

// A node's index in this list is its NodeId.
std::vector<GrowingNode*> breadth_first(GrowingNode& root);

Tree to_tree(GrowingNode& root, uint32_t outputs);
std::vector<Tree> to_trees(std::span<GrowingNode> roots, uint32_t outputs);

// Gives each split the gain that its nodes' weights and impurities imply.
void derive_gains(GrowingNode& root);

}  // namespace sapwood
