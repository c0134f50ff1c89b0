// The candidate nodes of a growing tree, and the pool that caches their histograms.
#pragma once

#include <deque>
#include <utility>

#include "grow/grower.hpp"

namespace sapwood {

// A candidate's index in Candidates is its PartitionId.
struct Candidate {
  int64_t rows = 0;
  size_t depth = 0;
  NodeConstraints constraints = {};
  Split split = {};
  SlotId slot = kNone;       // while its histograms are cached
  PartitionId left = kNone;  // once expanded
  bool partitioned = false;  // whether its rows were partitioned between its children
  bool accepted = false;

  PartitionId smaller_child() const { return left + (split.left.rows > split.right.rows); }
  PartitionId larger_child() const { return left + (split.left.rows <= split.right.rows); }
};

using Candidates = std::deque<Candidate>;

// Gives a node that has a split its children.
inline void add_children(Candidates& nodes, Candidate& node) {
  node.left = static_cast<PartitionId>(nodes.size());
  nodes.push_back({node.split.left.rows, node.depth + 1});
  nodes.push_back({node.split.right.rows, node.depth + 1});
}

// The accepted splits as a tree, pruned bottom-up of those that gain at most `pruned_gain`.
inline GrownTree accepted_tree(Candidates& nodes, double pruned_gain) {
  for (size_t partition = nodes.size(); pruned_gain > 0 && partition-- > 0;) {
    Candidate& node = nodes[partition];
    node.accepted = node.accepted && (node.split.gain > pruned_gain || nodes[node.left].accepted ||
                                      nodes[node.left + 1].accepted);
  }
  GrownTree tree{{{}, kNone, nodes[0].rows, 0}};
  std::vector<PartitionId> sources{0};
  for (size_t id = 0; id < tree.size(); ++id) {
    Candidate& node = nodes[sources[id]];
    if (!node.accepted) continue;
    tree[id].split = std::move(node.split);
    tree[id].left = static_cast<NodeId>(tree.size());
    for (const PartitionId child : {node.left, node.left + 1}) {
      tree.push_back({{}, kNone, nodes[child].rows, node.partitioned ? child : kNone});
      sources.push_back(child);
    }
  }
  return tree;
}

// Allocates histogram slots. A slot is free, in use, or cached by a node. A quarter are never
// cached, so that a batch can always proceed.
class HistogramPool {
 public:
  explicit HistogramPool(size_t slots) : slots_(slots) {}

  bool has_free() const { return !free_.empty() || fresh_ < slots_; }

  SlotId take() {
    if (free_.empty()) return fresh_++;
    const SlotId slot = free_.back();
    free_.pop_back();
    return slot;
  }

  // Takes back the node's cached slot, or returns kNone.
  SlotId take_from(Candidate& node) {
    cached_ -= node.slot != kNone;
    return std::exchange(node.slot, kNone);
  }

  // Caches the slot in the node if that is wanted and the pool allows it, and otherwise frees it.
  void cache_or_free(SlotId slot, Candidate& node, bool wanted) {
    if (!wanted || cached_ >= slots_ - slots_ / 4) return free_.push_back(slot);
    node.slot = slot;
    ++cached_;
  }

 private:
  const size_t slots_;
  size_t cached_ = 0;
  SlotId fresh_ = 0;
  std::vector<SlotId> free_;
};

}  // namespace sapwood
