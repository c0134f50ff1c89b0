#include "serve/shap_layout.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace sapwood {
namespace {

struct TreeRules {
  std::vector<ShapRule> rules;
  std::vector<EdgeRoute> routes;  // by edge
  bool are_binary = true;         // whether each split has one rule, and sends a row left or right
};

template <class T>
ShapRule::Items append(std::span<const T> items, std::vector<T>& all) {
  all.insert(all.end(), items.begin(), items.end());
  return {static_cast<uint32_t>(all.size() - items.size()), static_cast<uint32_t>(items.size())};
}

// It adds the rules' thresholds and words to the layout.
TreeRules rules_of(const ShapPlan& plan, size_t index, ShapLayout& layout) {
  const Tree& tree = plan.model.trees[index];
  const TreePlan& own = plan.trees[index];
  TreeRules result{{}, std::vector<EdgeRoute>(own.edges.size())};
  const auto begin_split = [&](uint32_t edge, uint32_t branches) {
    for (uint32_t branch = 0; branch < branches; ++branch, edge = own.edges[edge].end) {
      result.routes[edge] = {static_cast<uint32_t>(result.rules.size()), branch};
    }
  };
  for (const PlainSplit& split : own.plain_splits) {
    begin_split(split.left, 2);
    ShapRule& flat = result.rules.emplace_back();
    flat.input = split.input;
    flat.otherwise = split.unplaced_go_right;
    flat.has_one_threshold = split.words == 0;
    if (flat.has_one_threshold) {
      flat.threshold = split.threshold;
    } else {
      flat.kind = split.members_go_right ? RuleKind::kRightSubset : RuleKind::kLeftSubset;
      flat.items = append({split.subset, split.words}, layout.words);
    }
  }
  for (const auto [id, first_edge] : own.other_splits) {
    const Node node = tree.nodes()[id];
    begin_split(first_edge, node.children + (node.unplaced == kStopHere));
    for (const Rule& rule : tree.rules(node)) {
      ShapRule& flat = result.rules.emplace_back();
      flat.items = uses_thresholds(rule.kind) ? append(tree.thresholds(rule), layout.thresholds)
                                              : append(tree.level_words(rule), layout.words);
      flat.input = plan.input_of_feature[rule.feature];
      flat.otherwise = ShapRule::kNextRule;
      flat.kind = rule.kind;
    }
    result.rules.back().otherwise = node.unplaced == kStopHere ? node.children : node.unplaced;
    result.are_binary &= node.children == 2 && node.rule_count == 1 && node.unplaced < 2;
  }
  return result;
}

// A Walker that appends its calls to `steps`.
struct StepRecorder {
  struct Frame {
    uint32_t end, column, earlier;
    bool is_last;
    double b;
    size_t entered;  // its step
    Range left;      // the steps of its left child, if that is done
  };

  const TreePlan& tree;
  const TreeRules& rules;
  uint32_t points;
  std::span<Frame> frames;
  std::vector<ShapStep>& steps;

  Frame* root() const { return frames.data(); }

  bool enter(Frame* own, uint32_t edge) const {
    const Edge& path = tree.edges[edge];
    const Frame& parent = own[-1];
    const EdgeRoute route = rules.routes[edge];
    auto branch = route.branch == 0 ? ShapStep::kOnlyLeft : ShapStep::kOnlyRight;
    if (parent.left.size() > 0) {
      branch = ShapStep::kRightOfBoth;
      steps[parent.left.begin].branch = steps[parent.left.end - 1].branch = ShapStep::kLeftOfBoth;
    }
    const double before = root()[path.earlier].b;
    own->b = before * path.share, own->entered = steps.size(), own->left = {};
    steps.push_back({.column = path.column,
                     .next_input = 0,
                     .depth = static_cast<uint8_t>(own - root()),
                     .earlier = static_cast<uint8_t>(path.earlier),
                     .kind = ShapStep::kEnter,
                     .branch = branch,
                     .points = points,
                     .rule = rules.rules[route.first_rule],
                     .value = 0,
                     .before = before,
                     .share = path.share});
    return true;
  }

  void leave(Frame* own) const {
    steps.push_back(steps[own->entered]);
    steps.back().kind = ShapStep::kLeave;
    own[-1].left = {own->entered, steps.size()};
  }

  void visit(Frame* own, LeafValue leaf) const {
    enter(own, leaf.edge);
    steps.back().kind = ShapStep::kVisit;
    steps.back().value = leaf.value;
    own[-1].left = {own->entered, steps.size()};
  }
};

class LayoutBuilder {
 public:
  LayoutBuilder(const ShapPlan& plan, bool with_background, ShapLayout& layout)
      : plan_(plan),
        layout_(layout),
        may_record_(!with_background && !layout.interactions),
        trees_(plan.trees.size()),
        queues_(layout.groups * plan.model.outputs()) {}

  void build() {
    for (const auto& [count, rule] : plan_.quadratures) {
      points_[count] = {layout_.points.size(), layout_.points.size() + rule.size()};
      layout_.points.insert(layout_.points.end(), rule.begin(), rule.end());
    }
    for (size_t group = 0; group < layout_.groups; ++group) {
      const Range trees = piece({0, plan_.trees.size()}, group, layout_.groups);
      for (size_t tree = trees.begin; tree < trees.end; ++tree) add_tree(tree, group);
    }
    if (std::max({layout_.rules.size(), layout_.thresholds.size(), layout_.words.size()}) > kNone) {
      fail("the model is too large to explain on a GPU. Copy the table to the host.");
    }
    if (may_record_) layout_.steps.reserve(plan_.edges * 3 / 2);
    const auto is_done = [](const Queue& queue) { return queue.next == queue.walks.size(); };
    while (!std::ranges::all_of(queues_, is_done)) {
      for (const auto kernel : {ShapPass::kSteps, ShapPass::kSingleRow, ShapPass::kJointRow}) {
        add_pass(kernel);
      }
    }
  }

 private:
  struct FlatTree {
    ShapPass::Kernel kernel;
    TreeRules rules;
    size_t first_edge, first_leaf;
  };
  struct Walk {
    size_t tree;
    Range leaves;
    uint32_t points;
  };
  // The walks that add to one group's sums for one output.
  struct Queue {
    std::vector<Walk> walks;
    size_t next = 0;
  };

  void add_tree(size_t index, size_t group) {
    const TreePlan& tree = plan_.trees[index];
    FlatTree& flat = trees_[index];
    flat.rules = rules_of(plan_, index, layout_);
    const bool records = may_record_ && flat.rules.are_binary && tree.depth <= ShapStep::kMostDepth;
    flat.kernel = !tree.joint_tests.empty() ? ShapPass::kJointRow
                  : records                 ? ShapPass::kSteps
                                            : ShapPass::kSingleRow;
    if (flat.kernel != ShapPass::kSteps) add_edges(tree, flat);
    for (const TreePlan::Term& term : tree.terms) {
      Queue& queue = queues_[group * plan_.model.outputs() + term.output];
      const Range points = points_.at(term.points);
      for (size_t i = points.begin; i < points.end; ++i) {
        queue.walks.push_back({index, term.leaves, static_cast<uint32_t>(i)});
      }
    }
  }

  void add_edges(const TreePlan& tree, FlatTree& flat) {
    flat.first_edge = layout_.edges.size(), flat.first_leaf = layout_.leaves.size();
    layout_.edges.insert(layout_.edges.end(), tree.edges.begin(), tree.edges.end());
    layout_.leaves.insert(layout_.leaves.end(), tree.leaves.begin(), tree.leaves.end());
    if (!tree.joint_tests.empty()) {
      layout_.joint_tests.resize(layout_.edges.size());
      std::ranges::copy(tree.joint_tests, &layout_.joint_tests[flat.first_edge]);
    }
    const auto first_rule = static_cast<uint32_t>(layout_.rules.size());
    layout_.rules.insert(layout_.rules.end(), flat.rules.rules.begin(), flat.rules.rules.end());
    for (const EdgeRoute route : flat.rules.routes) {
      layout_.routes.push_back({first_rule + route.first_rule, route.branch});
    }
  }

  // Takes from each queue for as long as its walks are this kernel's.
  void add_pass(ShapPass::Kernel kernel) {
    const bool records = kernel == ShapPass::kSteps;
    const auto items = [&] { return records ? layout_.steps.size() : layout_.walks.size(); };
    ShapPass pass{kernel, {layout_.runs.size(), 0}};
    for (size_t sums = 0; sums < queues_.size(); ++sums) {
      auto& [walks, next] = queues_[sums];
      const size_t first = items();
      for (; next < walks.size() && trees_[walks[next].tree].kernel == kernel; ++next) {
        const Walk& walk = walks[next];
        pass.most_points = std::max(pass.most_points, layout_.points[walk.points].count);
        pass.most_depth = std::max(pass.most_depth, plan_.trees[walk.tree].depth);
        records ? record(walk) : add_walk(walk);
      }
      const Range own{first, items()};
      if (own.size() > 0) layout_.runs.push_back({sums, own, records ? link_inputs(own) : 0});
    }
    pass.runs.end = layout_.runs.size();
    if (pass.runs.size() > 0) layout_.passes.push_back(pass);
  }

  void add_walk(const Walk& walk) {
    const FlatTree& tree = trees_[walk.tree];
    const Range leaves{tree.first_leaf + walk.leaves.begin, tree.first_leaf + walk.leaves.end};
    layout_.walks.push_back({tree.first_edge, leaves, walk.points});
  }

  void record(const Walk& walk) {
    const TreePlan& tree = plan_.trees[walk.tree];
    std::vector<StepRecorder::Frame> frames(tree.depth + 1);
    frames[0].b = 1;
    ShapWalk job{};
    job.edges = tree.edges.data();
    job.leaves = tree.leaves.data() + walk.leaves.begin;
    job.leaves_end = tree.leaves.data() + walk.leaves.end;
    walk_leaves(job,
                StepRecorder{tree, trees_[walk.tree].rules, walk.points, frames, layout_.steps});
  }

  // Fills in a run's `next_input`, and returns the first input that it tests.
  uint32_t link_inputs(Range steps) {
    uint32_t next = 0;
    for (size_t i = steps.end; i-- > steps.begin;) {
      ShapStep& step = layout_.steps[i];
      step.next_input = next;
      if (step.tests_split()) next = step.rule.input;
    }
    return next;
  }

  const ShapPlan& plan_;
  ShapLayout& layout_;
  const bool may_record_;
  std::vector<FlatTree> trees_;
  std::vector<Queue> queues_;
  std::map<size_t, Range> points_;  // in the layout, by the rule's number of points
};

}  // namespace

bool explains_on_gpu(const ShapPlan& plan) {
  const Model& model = plan.model;
  for (size_t index = 0; model.blend == Blend::kVote && index < plan.trees.size(); ++index) {
    for (const TreePlan::OtherSplit split : plan.trees[index].other_splits) {
      if (model.trees[index].nodes()[split.node].unplaced == kShareOut) return false;
    }
  }
  return model.slopes.empty() && (plan.features.empty() || !model.is_derived(plan.features.back()));
}

ShapLayout layout_of(const ShapPlan& plan, bool interactions, bool with_background) {
  if (!explains_on_gpu(plan)) {
    fail(
        "a GPU cannot explain linear terms, divided votes, or derived columns that are players of "
        "their own. Copy the table to the host.");
  }
  ShapLayout layout{};
  layout.interactions = interactions;
  layout.columns = plan.features.size();
  layout.sums_per_output = plan.sums_per_output(interactions);
  layout.groups = plan.groups(interactions);
  layout.inputs = plan.inputs;
  layout.input_of_feature = plan.input_of_feature;
  LayoutBuilder(plan, with_background, layout).build();
  return layout;
}

}  // namespace sapwood
