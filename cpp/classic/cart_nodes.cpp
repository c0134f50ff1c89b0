#include "classic/cart_nodes.hpp"

#include <array>

namespace sapwood::cart {

NodeStore::Handle NodeStore::add(size_t thread, Link link, const GrowingNode& node) {
  Lists& own = lists_[thread];
  own.nodes.push_back({link, node.stats.rows, node.stats.weight, node.impurity, own.values.size(),
                       static_cast<uint32_t>(node.values.size())});
  for (const NodeValue& value : node.values) own.values.push_back(value);
  return {static_cast<uint32_t>(thread), static_cast<uint32_t>(own.nodes.size() - 1)};
}

void NodeStore::split(Handle handle, GrowingNode& node) {
  Lists& own = lists_[handle.thread];
  own.nodes[handle.index].split = static_cast<uint32_t>(own.splits.size());
  const SplitRule& first = node.rules[0];
  const bool is_plain = node.rules.size() == 1 && first.kind == RuleKind::kThresholds;
  own.splits.push_back({node.stats.gain, is_plain ? first.thresholds[0] : 0, first.feature,
                        node.unplaced, is_plain ? kNone : static_cast<uint32_t>(own.rules.size()),
                        node.saw_missing});
  if (!is_plain) own.rules.push_back(std::move(node.rules));
}

std::vector<NodeStore::Handle> NodeStore::breadth_first() const {
  std::vector<std::vector<std::array<Handle, 2>>> children;  // by thread and node
  size_t count = 0;
  for (const Lists& own : lists_) count += children.emplace_back(own.nodes.size()).size();
  std::vector<Handle> order(1);
  order.reserve(count);
  for (uint32_t thread = 0; thread < lists_.size(); ++thread) {
    for (uint32_t index = 0; const Record& node : lists_[thread].nodes) {
      const auto [parent, side] = node.link;
      Handle& place =
          parent.index == kNone ? order[0] : children[parent.thread][parent.index][side];
      place = {thread, index++};
    }
  }
  for (size_t id = 0; id < order.size(); ++id) {
    const auto [left, right] = children[order[id].thread][order[id].index];
    if (left.index != kNone) order.push_back(left), order.push_back(right);
  }
  return order;
}

Tree NodeStore::to_tree(uint32_t outputs, FunctionRef<bool(NodeId)> prunes) const {
  constexpr size_t kAhead = 8;
  const std::vector<Handle> order = breadth_first();
  const auto record = [&](size_t id) -> const Record& {
    return lists_[order[id].thread].nodes[order[id].index];
  };
  TreeBuilder builder(outputs);
  std::vector<uint8_t> is_kept(order.size());
  is_kept[0] = true;
  for (NodeId id = 0, next_child = 1; id < order.size(); ++id) {
    if (id + 2 * kAhead < order.size()) {
      __builtin_prefetch(&record(id + 2 * kAhead));
      const Record& soon = record(id + kAhead);
      const Lists& its = lists_[order[id + kAhead].thread];
      __builtin_prefetch(its.values.data() + soon.first_value);
      __builtin_prefetch(its.splits.data() + (soon.split == kNone ? 0 : soon.split));
    }
    const Record& node = record(id);
    const NodeId left = next_child;
    next_child += node.split == kNone ? 0 : 2;
    if (!is_kept[id]) continue;
    const Lists& own = lists_[order[id].thread];
    const std::span values(own.values.data() + node.first_value, node.value_count);
    if (node.split == kNone || prunes(id)) {
      builder.add_node({node.rows, node.weight}, values, node.impurity, false);
      continue;
    }
    is_kept[left] = is_kept[left + 1] = true;
    const SplitRecord& split = own.splits[node.split];
    builder.add_node({node.rows, node.weight, split.gain}, values, node.impurity,
                     split.saw_missing);
    const SplitRule plain{split.feature, RuleKind::kThresholds, {split.threshold}};
    builder.add_split(2, split.unplaced,
                      split.listed == kNone ? std::span(&plain, 1) : own.rules[split.listed]);
  }
  return std::move(builder).finish();
}

}  // namespace sapwood::cart
