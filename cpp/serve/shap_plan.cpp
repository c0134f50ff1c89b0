#include "serve/shap_plan.hpp"

#include <algorithm>

#include "serve/inputs.hpp"
#include "serve/tree_output.hpp"

namespace sapwood {
namespace {

// A path with more columns than this needs more quadrature points than one walk holds. Such leaves
// are rare, so they get their own walks.
constexpr size_t kShallowColumns = 2 * QuadraturePoints::kMost;

// Trees are summed in groups, so that threads can share even one row. Each group needs its own
// buffer of sums, so it must hold enough edges to be worth that.
constexpr size_t kMostGroups = 32, kLeastGroupEdges = 4096, kEdgesPerSum = 16;

std::vector<double> scales_of(const Model& model) {
  std::vector<double> scales;
  double total = 0;
  for (size_t index = 0; index < model.trees.size(); ++index) {
    total += scales.emplace_back(model.tree_weight(index));
  }
  for (double& scale : scales) scale /= model.blend == Blend::kSum ? 1 : total;
  return scales;
}

// Each node's share of the training weight of its parent's children. If they have none, as in a
// linear model's trees, the branch for a missing value gets it all.
std::vector<double> shares_of(const Tree& tree) {
  std::vector<double> shares(tree.nodes().size(), 1);
  for (const Node& node : tree.nodes()) {
    const auto own = std::span(shares).subspan(node.first_child, node.children);
    double total = 0;
    for (size_t i = 0; i < own.size(); ++i) total += own[i] = tree.children(node)[i].facts.weight;
    for (size_t i = 0; i < own.size(); ++i) {
      const double if_weightless =
          node.unplaced == kStopHere ? 1.0 / node.children : i == node.unplaced;
      own[i] = total > 0 ? own[i] / total : if_weightless;
    }
  }
  return shares;
}

// Whether the kernels can credit the tree's derived columns of two inputs to those inputs exactly.
bool has_only_joint_pairs(const Model& model, const Tree& tree) {
  std::map<FeatureId, InputColumns> pair_of_column;
  for (const Rule& rule : tree.rules()) {
    const InputColumns inputs = model.input_columns(rule.feature);
    if (!inputs.is_pair()) continue;
    for (const FeatureId column : {inputs.first, inputs.second}) {
      if (pair_of_column.try_emplace(column, inputs).first->second != inputs) return false;
    }
  }
  return pair_of_column.empty() || tree.is_plain_binary();
}

// The derived columns that are players of their own in some tree.
std::vector<FeatureId> derived_players(const Model& model) {
  std::vector<FeatureId> players;
  for (const Tree& tree : model.trees) {
    if (model.derived.empty() || has_only_joint_pairs(model, tree)) continue;
    for (const Rule& rule : tree.rules()) {
      if (model.input_columns(rule.feature).is_pair()) players.push_back(rule.feature);
    }
  }
  keep_distinct(players);
  return players;
}

class TreePlanner {
 public:
  explicit TreePlanner(const ShapPlan& model_plan)
      : model_plan_(model_plan),
        tree_output_(model_plan.model),
        last_depths_(model_plan.features.size()) {}

  TreePlan plan(size_t index) {
    const Tree& tree = model_plan_.model.trees[index];
    const std::vector<double> shares = shares_of(tree);
    plan_ = {};
    found_.clear();
    find_joint_columns(tree);
    plan_.edges.reserve(shares.size());
    plan_.plain_splits.reserve(shares.size() / 2);
    plan_.edges.push_back({1, 0, 0, 1});
    if (!tree.nodes()[0].is_leaf()) open(tree, 0);
    while (!path_.empty()) {
      Visit& top = path_.back();
      if (top.branch == top.children + top.stops) {
        close();
        continue;
      }
      const bool stops = top.branch == top.children;
      const NodeId id = stops ? top.node : top.first_child + top.branch;
      const auto edge = static_cast<uint32_t>(plan_.edges.size());
      ++top.branch;
      plan_.edges.push_back({edge + 1, top.column, top.earlier, stops ? 0 : shares[id]});
      if (!joint_columns_.empty()) plan_.joint_tests.push_back(top.joint);
      if (!stops && !tree.nodes()[id].is_leaf()) {
        open(tree, id);
        continue;
      }
      tree_output_.add_at(tree, id, [&](uint32_t k, double value) {
        if (value == 0) return;
        found_.push_back(
            {tree.first_output() + k, columns_, {edge, value * model_plan_.tree_scales[index]}});
      });
    }
    gather_terms();
    return std::move(plan_);
  }

 private:
  struct Visit {
    NodeId node, first_child;
    uint32_t children;
    bool stops;
    uint32_t edge, column, earlier;
    JointTest joint;
    uint32_t branch = 0;

    // The number of columns that it adds to the path. Joint columns both count from their first
    // split.
    uint32_t new_columns() const { return earlier > 0 ? 0 : joint.partner == kNone ? 1 : 2; }
  };
  struct Found {
    uint32_t output;
    uint32_t columns;  // on its path
    LeafValue leaf;

    std::pair<uint32_t, bool> term() const { return {output, columns > kShallowColumns}; }
  };

  void find_joint_columns(const Tree& tree) {
    joint_columns_.clear();
    if (model_plan_.model.derived.empty() || !has_only_joint_pairs(model_plan_.model, tree)) return;
    for (const Rule& rule : tree.rules()) {
      const InputColumns inputs = model_plan_.model.input_columns(rule.feature);
      if (!inputs.is_pair() || std::ranges::count(plan_.joint_features, rule.feature) > 0) continue;
      plan_.joint_features.push_back(rule.feature);
      joint_columns_.push_back(inputs);
    }
    if (!joint_columns_.empty()) plan_.joint_tests.emplace_back();
  }

  // The column and the JointTest for the edges of a split on this feature.
  std::pair<uint32_t, JointTest> column_and_joint_test(FeatureId feature) const {
    const InputColumns inputs = model_plan_.model.input_columns(feature);
    const FeatureId id = inputs.first;
    for (const InputColumns joint_pair : joint_columns_) {
      if (id != joint_pair.first && id != joint_pair.second) continue;
      const JointTest::Tests alone =
          id == joint_pair.first ? JointTest::kFirst : JointTest::kSecond;
      return {model_plan_.input_of_feature[joint_pair.first],
              {model_plan_.input_of_feature[joint_pair.second],
               inputs == joint_pair ? JointTest::kBoth : alone}};
    }
    return {model_plan_.input_of_feature[inputs.is_pair() ? feature : id], {}};
  }

  // Enters the inner node that the newest edge leads to.
  void open(const Tree& tree, NodeId id) {
    const Node node = tree.nodes()[id];
    const Rule rule = tree.rules(node)[0];
    const auto left = static_cast<uint32_t>(plan_.edges.size());
    const auto [column, joint] = column_and_joint_test(rule.feature);
    path_.push_back({id, node.first_child, node.children, node.unplaced == kStopHere, left - 1,
                     column, last_depths_[column], joint});
    columns_ += path_.back().new_columns();
    last_depths_[column] = static_cast<uint32_t>(path_.size());
    plan_.depth = std::max(plan_.depth, path_.size());

    if (!tree.is_plain(node) || rule.count == 0) {
      return plan_.other_splits.push_back({id, left});
    }
    PlainSplit split{left,
                     0,
                     {},
                     model_plan_.input_of_feature[rule.feature],
                     rule.kind == RuleKind::kRightSubset,
                     node.unplaced == 1};
    if (uses_thresholds(rule.kind)) {
      split.threshold = tree.thresholds(rule)[0];
    } else {
      split.words = rule.count;
      split.subset = tree.level_words(rule).data();
    }
    plan_.plain_splits.push_back(split);
    if (joint.tests != JointTest::kBoth) return;
    const auto& features = plan_.joint_features;
    split.input =
        static_cast<uint32_t>(std::ranges::find(features, rule.feature) - features.begin());
    plan_.joint_splits.push_back(split);
  }

  void close() {
    const Visit& top = path_.back();
    plan_.edges[top.edge].end = static_cast<uint32_t>(plan_.edges.size());
    last_depths_[top.column] = top.earlier;
    columns_ -= top.new_columns();
    path_.pop_back();
  }

  void gather_terms() {
    if (!std::ranges::is_sorted(found_, {}, &Found::term)) {
      std::ranges::stable_sort(found_, {}, &Found::term);
    }
    plan_.leaves.reserve(found_.size());
    for (size_t i = 0; i < found_.size(); ++i) {
      if (i == 0 || found_[i].term() != found_[i - 1].term()) {
        plan_.terms.push_back({found_[i].output, 0, {i, i}});
      }
      TreePlan::Term& term = plan_.terms.back();
      term.points = std::max(term.points, ceil_div(found_[i].columns, 2));
      ++term.leaves.end;
      plan_.leaves.push_back(found_[i].leaf);
    }
  }

  const ShapPlan& model_plan_;
  TreeOutput tree_output_;
  TreePlan plan_;
  std::vector<Visit> path_;
  std::vector<uint32_t> last_depths_;  // by column: of its last split on the path, or 0
  uint32_t columns_ = 0;               // on the path
  std::vector<Found> found_;
  std::vector<InputColumns> joint_columns_;  // the inputs of each of the tree's joint features
};

}  // namespace

ShapPlan::ShapPlan(Context& context, const Model& explained)
    : model(explained),
      input_of_feature(model.features(), kNone),
      tree_scales(scales_of(model)),
      trees(model.trees.size()) {
  const std::vector<FeatureId> used = used_features(model);
  features = input_columns_of(model, used);
  std::ranges::copy(derived_players(model), std::back_inserter(features));
  inputs = features;
  for (const FeatureId feature : used) {
    if (model.is_derived(feature) && !std::ranges::binary_search(features, feature))
      inputs.push_back(feature);
  }
  for (uint32_t input = 0; input < inputs.size(); ++input) input_of_feature[inputs[input]] = input;
  size_t nodes = 0;
  for (const Tree& tree : model.trees) nodes += tree.nodes().size();
  std::vector<TreePlanner> planners(context.threads(), TreePlanner(*this));
  context.parallel_for(trees.size(), 30 * nodes, [&](size_t index, size_t thread) {
    trees[index] = planners[thread].plan(index);
  });
  for (const TreePlan& tree : trees) {
    edges += tree.edges.size();
    most_edges = std::max(most_edges, tree.edges.size());
    most_depth = std::max(most_depth, tree.depth);
    for (const TreePlan::Term& term : tree.terms) {
      if (quadratures.contains(term.points)) continue;
      context.poll();
      quadratures[term.points] = gauss_legendre(term.points);
    }
  }
}

size_t ShapPlan::sums_per_output(bool interactions) const {
  return interactions ? features.size() * (features.size() + 1) / 2 : features.size();
}

size_t ShapPlan::groups(bool interactions) const {
  const size_t sums = sums_per_output(interactions) * model.outputs();
  return std::clamp<size_t>(edges / (kLeastGroupEdges + kEdgesPerSum * sums), 1,
                            std::clamp<size_t>(trees.size(), 1, kMostGroups));
}

std::vector<double> mean_over_leaves(const Model& model) {
  std::vector<double> means = model.base_scores;
  const std::vector<double> scales = scales_of(model);
  TreeOutput tree_output(model);
  for (size_t index = 0; index < model.trees.size(); ++index) {
    const Tree& tree = model.trees[index];
    std::vector<double> reach = shares_of(tree);
    for (NodeId id = 0; id < reach.size(); ++id) {
      const Node node = tree.nodes()[id];
      for (uint32_t i = 0; i < node.children; ++i) reach[node.first_child + i] *= reach[id];
      if (!node.is_leaf()) continue;
      tree_output.add_at(tree, id, [&](uint32_t k, double value) {
        means[tree.first_output() + k] += scales[index] * reach[id] * value;
      });
    }
  }
  return means;
}

std::vector<double> trends_of(const Model& model, FeatureId feature) {
  std::vector<double> trends(model.outputs());
  const std::vector<double> scales = scales_of(model);
  TreeOutput tree_output(model);
  for (size_t index = 0; index < model.trees.size(); ++index) {
    const Tree& tree = model.trees[index];
    // By node: its share of the weight, and its branches' distances from the mean, summed.
    std::vector<double> reach = shares_of(tree), distance(reach.size());
    for (NodeId id = 0; id < reach.size(); ++id) {
      const Node node = tree.nodes()[id];
      if (node.is_leaf()) {
        tree_output.add_at(tree, id, [&](uint32_t k, double value) {
          trends[tree.first_output() + k] += scales[index] * reach[id] * distance[id] * value;
        });
        continue;
      }
      const Rule rule = tree.rules(node)[0];
      const double step = rule.feature != feature ? 0 : rule.kind == RuleKind::kThresholds ? 1 : -1;
      double mean = 0;
      for (uint32_t i = 0; i < node.children; ++i) mean += i * reach[node.first_child + i];
      for (uint32_t i = 0; i < node.children; ++i) {
        distance[node.first_child + i] = distance[id] + step * (i - mean);
        reach[node.first_child + i] *= reach[id];
      }
    }
  }
  return trends;
}

}  // namespace sapwood
