#include "serve/single_row_trees.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/radix_sort.hpp"
#include "serve/walk.hpp"

namespace sapwood {
namespace {

constexpr uint64_t kHighestKey = ~uint64_t{0};
constexpr size_t kForms = 3;

// Down to this depth a group steps unconditionally. Deeper, it stops once all its trees are at
// leaves.
constexpr uint32_t kUncheckedDepth = 8;

uint32_t checked(size_t index) {
  if (index >= kNone) fail("the model's trees are too large to score a row at a time.");
  return static_cast<uint32_t>(index);
}

}  // namespace

SingleRowTrees::SingleRowTrees(const Model& model)
    : yields_values_(model.blend == Blend::kSum &&
                     std::ranges::all_of(model.trees, [](const Tree& tree) {
                       return tree.width() == 1 && tree.is_plain_binary();
                     })) {
  std::vector<uint32_t> key_of_source(model.features() * kForms);
  for (size_t index = 0; index < model.trees.size(); ++index) {
    if (index % kGroupTrees == 0) {
      groups_.push_back({.first_step = steps_.size(), .first_subset = subsets_.size()});
      steps_.push_back({0, 0, 0});
    }
    if (model.trees[index].is_plain_binary())
      add_tree(model.trees[index], index % kGroupTrees, key_of_source);
    const Group& group = groups_.back();
    if (group.has_subsets) subsets_.resize(group.first_subset + steps_.size() - group.first_step);
  }
  steps_.shrink_to_fit();
}

void SingleRowTrees::add_tree(const Tree& tree, size_t lane, std::vector<uint32_t>& key_of_source) {
  const auto key = [&](FeatureId feature, Form form) {
    uint32_t& known = key_of_source[feature * kForms + static_cast<size_t>(form)];
    if (known == 0) {
      sources_.push_back({feature, form});
      known = checked(sources_.size());
    }
    return known;
  };
  Group& group = groups_.back();
  const uint32_t root = group.roots[lane] = checked(steps_.size() - group.first_step);
  checked(root + tree.nodes().size());
  NodeId id = 0, next_level = 1, last_child = 0;
  uint32_t depth = 0;
  for (const Node& node : tree.nodes()) {
    if (id == next_level) ++depth, next_level = last_child + 1;
    if (node.is_leaf()) {
      const uint64_t end = yields_values_ ? std::bit_cast<uint64_t>(tree.value(id)) : id;
      steps_.push_back({end, 0, root + id});
    } else if (const Rule rule = tree.rules(node)[0]; uses_thresholds(rule.kind)) {
      const Form form = node.unplaced == 0 ? Form::kMissingLowest : Form::kMissingHighest;
      steps_.push_back(
          {order_key(tree.thresholds(rule)[0]), key(rule.feature, form), root + node.first_child});
    } else {
      steps_.push_back({kHighestKey, key(rule.feature, Form::kCode), root + node.first_child});
      subsets_.resize(group.first_subset + root + id);
      subsets_.push_back(subset_of(tree, node));
      group.has_subsets = true;
    }
    if (!node.is_leaf()) last_child = node.first_child + 1;
    ++id;
  }
  group.depth = std::max(group.depth, depth);
}

SingleRowTrees::Subset SingleRowTrees::subset_of(const Tree& tree, const Node& node) {
  const Rule rule = tree.rules(node)[0];
  const size_t first = words_.size();
  words_.resize(first + rule.count + 1, node.unplaced == 1 ? kNone : 0);
  if ((rule.kind == RuleKind::kRightSubset) != node.unplaced) {
    for_each_bit(tree.level_words(rule), [&](size_t level) {
      words_[first + (level + 1) / 32] ^= uint32_t{1} << (level + 1) % 32;
    });
  }
  return {checked(first), checked(size_t{rule.count} * 32 + 1)};
}

void SingleRowTrees::make_keys(const double* values, double* keys) const {
  *keys++ = 0;
  for (const auto [feature, form] : sources_) {
    const double value = values[feature];
    const uint64_t missing = form == Form::kMissingHighest ? kHighestKey : 0;
    const uint64_t number = value == value ? order_key(value) : missing;
    *keys++ = std::bit_cast<double>(form == Form::kCode ? level_code(value) : number);
  }
}

template <bool kHasSubsets>
void SingleRowTrees::descend(const Group& group, const double* keys, uint64_t* ends) const {
  const Step* const steps = steps_.data() + group.first_step;
  const Subset* const subsets = subsets_.data() + group.first_subset;
  uint32_t at[kGroupTrees];
  std::ranges::copy(group.roots, at);
  const auto step_all = [&] {
    uint32_t moved = 0;
#pragma GCC unroll 8
    for (uint32_t& place : at) {
      const Step& step = steps[place];
      const auto key = std::bit_cast<uint64_t>(keys[step.key]);
      uint32_t next = step.first_child + (key > step.threshold);
      if constexpr (kHasSubsets) {
        const Subset subset = subsets[place];
        const uint64_t code = key & -uint64_t{key < subset.codes};
        next += words_[subset.first_word + code / 32] >> code % 32 & 1;
      }
      moved |= next ^ place;
      place = next;
    }
    return moved != 0;
  };
  for (uint32_t depth = 0; depth < std::min(group.depth, kUncheckedDepth); ++depth) step_all();
  for (uint32_t depth = kUncheckedDepth; depth < group.depth && step_all();) ++depth;
  for (size_t lane = 0; lane < kGroupTrees; ++lane) ends[lane] = steps[at[lane]].threshold;
}

void SingleRowTrees::descend(size_t index, const double* keys, uint64_t* ends) const {
  const Group& group = groups_[index];
  group.has_subsets ? descend<true>(group, keys, ends) : descend<false>(group, keys, ends);
}

}  // namespace sapwood
