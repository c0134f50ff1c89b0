#include "serve/flatten.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/radix_sort.hpp"
#include "serve/tree_output.hpp"

namespace sapwood {
namespace {

uint32_t checked(size_t index) {
  if (index >= FlatNode::kInWords / 2)
    fail("the model is too large for a GPU. Copy X to the host.");
  return static_cast<uint32_t>(index);
}

class Flattener {
 public:
  Flattener(const Model& model, FlatTrees& flat)
      : model_(model),
        flat_(flat),
        slots_(2 * model.features(), kNone),
        tree_output_(model),
        has_vectors_(std::ranges::any_of(model.trees, [](auto& x) { return x.width() > 1; })) {}

  void run() {
    assign_slots();
    for (size_t index = 0; index < model_.trees.size(); ++index) add_tree(index);
    if (has_vectors_) flat_.first_values.push_back(checked(flat_.values.size()));
  }

 private:
  // An ordered categorical column may have both kinds of key.
  static size_t source_of(const Rule& rule) {
    return 2 * size_t{rule.feature} + uses_thresholds(rule.kind);
  }

  void assign_slots() {
    struct Use {
      size_t source;
      uint64_t rows = 0;
      std::vector<double> thresholds = {};
    };
    std::vector<Use> uses;
    for (const Tree& tree : model_.trees) {
      for (const Node& node : tree.nodes()) {
        for (const Rule& rule : tree.rules(node)) {
          uint32_t& slot = slots_[source_of(rule)];
          if (slot == kNone) slot = checked(uses.size()), uses.push_back({source_of(rule)});
          uses[slot].rows += node.facts.rows;
          if (!uses_thresholds(rule.kind)) continue;
          for (const double cut : tree.thresholds(rule)) uses[slot].thresholds.push_back(cut);
        }
      }
    }
    std::sort(uses.begin(), uses.end(), [](auto& a, auto& b) { return a.rows > b.rows; });
    for (Use& use : uses) {
      std::vector<double>& cuts = use.thresholds;
      radix_sort(cuts, [](double cut) { return order_key(cut); });
      cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
      slots_[use.source] = checked(flat_.sources.size());
      flat_.sources.push_back({static_cast<FeatureId>(use.source / 2),
                               checked(flat_.thresholds.size()), checked(cuts.size() + 1) - 1});
      flat_.thresholds.insert(flat_.thresholds.end(), cuts.begin(), cuts.end());
    }
  }

  uint32_t key_of_threshold(uint32_t slot, double threshold) const {
    const KeySource& source = flat_.sources[slot];
    const double* first = flat_.thresholds.data() + source.first_threshold;
    const double* found = std::lower_bound(first, first + source.thresholds, threshold);
    return key_of_rank(static_cast<uint32_t>(found - first));
  }

  void add_tree(size_t index) {
    const Tree& tree = model_.trees[index];
    const bool is_median = model_.blend == Blend::kMedian;
    FlatTree own{checked(flat_.nodes.size()), 0, is_median ? checked(index) : tree.first_output()};
    NodeId id = 0, level_end = 1, children_end = 1;
    for (const Node& node : tree.nodes()) {
      if (id == level_end) ++own.depth, level_end = children_end;
      children_end += node.children;
      flat_.nodes.push_back(node.is_leaf() ? FlatNode{} : split(tree, node, node.first_child - id));
      flat_.shares_out |= !node.is_leaf() && node.unplaced == kShareOut;
      add_values(tree, id++, is_median ? 1 : model_.tree_weight(index));
    }
    flat_.trees.push_back(own);
  }

  void add_values(const Tree& tree, NodeId id, double weight) {
    if (has_vectors_) {
      flat_.first_values.push_back(checked(flat_.values.size()));
    } else {
      flat_.values.push_back(0);
    }
    if (const Node node = tree.nodes()[id]; !node.is_leaf() && node.unplaced != kStopHere) return;
    tree_output_.add_at(tree, id, [&](uint32_t output, double value) {
      if (has_vectors_) flat_.values.emplace_back(), flat_.value_outputs.push_back(output);
      flat_.values.back() = weight * value;
    });
  }

  FlatNode split(const Tree& tree, const Node& node, uint32_t distance) {
    std::vector<uint32_t>& words = flat_.words;
    const Rule rule = tree.rules(node)[0];
    const uint32_t slot = slots_[source_of(rule)],
                   step = slot << FlatNode::kDistanceBits | distance;
    const uint32_t in_words = FlatNode::kInWords + checked(words.size());
    if (!tree.is_plain(node) || slot >> FlatNode::kSlotBits ||
        distance >> FlatNode::kDistanceBits) {
      words.insert(words.end(), {distance, node.unplaced, node.rule_count});
      for (const Rule& each : tree.rules(node)) add_step_function(tree, each);
      return {in_words, 1u << FlatNode::kDistanceBits};
    }
    if (uses_thresholds(rule.kind))
      return {key_of_threshold(slot, tree.thresholds(rule)[0]) - node.unplaced, step};
    words.insert(words.end(), {rule.count, rule.kind == RuleKind::kRightSubset, node.unplaced});
    words.insert(words.end(), tree.level_words(rule).begin(), tree.level_words(rule).end());
    return {in_words, step};
  }

  // Each interval's branch is what the plain walk gives a value in it.
  void add_step_function(const Tree& tree, const Rule& rule) {
    const uint32_t slot = slots_[source_of(rule)];
    const double beyond = uses_thresholds(rule.kind) ? kInfinity : double{kNone - 1};
    std::vector<uint32_t> tops, branches;
    const auto add_interval = [&](uint32_t top, double value) {
      tops.push_back(top);
      branches.push_back(branch_for(tree, rule, value));
    };
    const auto add_level = [&](size_t level) {
      const auto value = static_cast<double>(level);
      if (tops.back() < level_code(value) - 1) add_interval(level_code(value) - 1, beyond);
      add_interval(level_code(value), value);
    };
    add_interval(0, kNaN);
    if (uses_thresholds(rule.kind)) {
      for (const double cut : tree.thresholds(rule)) add_interval(key_of_threshold(slot, cut), cut);
    } else if (rule.kind == RuleKind::kListedLevels) {
      for (const LevelId level : ListedLevels{tree.level_words(rule)}.levels()) add_level(level);
    } else {
      for_each_bit(tree.level_words(rule), add_level);
    }
    branches.push_back(branch_for(tree, rule, beyond));
    std::vector<uint32_t>& words = flat_.words;
    words.insert(words.end(), {slot, checked(tops.size())});
    words.insert(words.end(), tops.begin(), tops.end());
    words.insert(words.end(), branches.begin(), branches.end());
  }

  const Model& model_;
  FlatTrees& flat_;
  std::vector<uint32_t> slots_;  // by source_of
  TreeOutput tree_output_;
  const bool has_vectors_;
};

}  // namespace

FlatTrees flatten(const Model& model) {
  if (!model.parts.empty()) {
    fail(
        "a GPU cannot predict with a model that is made of other models, such as a deep forest. "
        "Copy X to the host.");
  }
  FlatTrees flat;
  Flattener(model, flat).run();
  return flat;
}

}  // namespace sapwood
