// The nodes of a CART tree while it grows, as small records in a list for each thread.
//
// A full tree has about two nodes for each case. As linked GrowingNodes, they took a third of a
// forest's time to allocate, flatten and free.
#pragma once

#include "classic/growing_tree.hpp"

namespace sapwood::cart {

class NodeStore {
 public:
  struct Handle {
    uint32_t thread = 0, index = kNone;
  };

  // Where a node hangs. The root has no parent.
  struct Link {
    Handle parent;
    uint32_t side = 0;
  };

  explicit NodeStore(size_t threads) : lists_(threads) {}

  // Stores the node as a leaf.
  Handle add(size_t thread, Link link, const GrowingNode& node);

  // Stores the node's gain and rules, and may move the rules out of it. Only the thread that added
  // the node may call this, and both children must be added later.
  void split(Handle handle, GrowingNode& node);

  // `prunes` is asked about each split, by its NodeId in the whole tree.
  Tree to_tree(uint32_t outputs, FunctionRef<bool(NodeId)> prunes) const;
  Tree to_tree(uint32_t outputs) const {
    return to_tree(outputs, [](NodeId) { return false; });
  }

 private:
  struct Record {
    Link link;
    uint32_t rows;
    double weight, impurity;
    size_t first_value;
    uint32_t value_count;
    uint32_t split = kNone;
  };

  // Most splits have one rule, which is a threshold. Any other has its rules listed.
  struct SplitRecord {
    double gain, threshold;
    FeatureId feature;
    uint32_t unplaced;
    uint32_t listed;  // or kNone
    bool saw_missing;
  };

  struct alignas(64) Lists {
    std::vector<Record> nodes;
    std::vector<NodeValue> values;
    std::vector<SplitRecord> splits;
    std::vector<std::vector<SplitRule>> rules;
  };

  std::vector<Handle> breadth_first() const;

  std::vector<Lists> lists_;
};

}  // namespace sapwood::cart
