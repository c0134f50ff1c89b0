#include "grow/grower.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "grow/candidates.hpp"

namespace sapwood {
namespace {

// Decides which nodes to expand next, and which expansions the tree keeps.
class Frontier {
 public:
  Frontier(Candidates& nodes, const GrowSettings& settings, size_t leaf_batch)
      : nodes_(nodes),
        by_level_(settings.policy == GrowPolicy::kDepthwise || settings.max_leaves == kNoLimit),
        leaf_batch_(leaf_batch),
        splits_left_(settings.max_leaves - 1) {
    offer(0);
  }

  size_t splits_left() const { return splits_left_; }

  std::vector<PartitionId> next_batch() {
    while (splits_left_ > 0 && !queue_.empty() && expanded(*queue_.begin())) accept_first();
    // Speculate only on the best few leaves, which will almost surely be split if many splits
    // remain.
    const size_t wanted =
        by_level_ ? splits_left_ : std::min(ceil_div(splits_left_, 4), leaf_batch_);
    std::vector<PartitionId> batch;
    for (auto entry = queue_.begin(); entry != queue_.end() && batch.size() < wanted; ++entry) {
      if (!expanded(*entry)) batch.push_back(entry->partition);
    }
    return batch;
  }

 private:
  struct Entry {
    size_t level;
    double gain;
    size_t arrival;
    PartitionId partition;

    bool operator<(const Entry& other) const {
      return std::tie(level, other.gain, arrival) < std::tie(other.level, gain, other.arrival);
    }
  };

  bool expanded(const Entry& entry) const { return nodes_[entry.partition].left != kNone; }

  void offer(PartitionId partition) {
    const Candidate& node = nodes_[partition];
    if (!node.split.found()) return;
    queue_.insert({by_level_ ? node.depth : 0, node.split.gain, arrivals_++, partition});
  }

  void accept_first() {
    Candidate& node = nodes_[queue_.begin()->partition];
    queue_.erase(queue_.begin());
    node.accepted = true;
    --splits_left_;
    offer(node.left);
    offer(node.left + 1);
  }

  Candidates& nodes_;
  const bool by_level_;
  const size_t leaf_batch_;
  size_t splits_left_;
  size_t arrivals_ = 0;
  std::set<Entry> queue_;
};

// Batches split searches to fit the histogram pool. Where a parent's histograms are cached, only
// the smaller child's are built from rows, and the larger child's come from histogram subtraction.
class Searcher {
 public:
  Searcher(Backend& backend, Candidates& nodes, const GrowSettings& settings,
           const TreeConstraints& tree_constraints)
      : backend_(backend),
        nodes_(nodes),
        settings_(settings),
        tree_constraints_(tree_constraints),
        min_rows_to_cache_(backend.min_rows_to_cache()),
        slots_(backend.slots()) {}

  bool could_split(PartitionId partition) const {
    return settings_.could_split(nodes_[partition].rows, nodes_[partition].depth);
  }

  void add_root() {
    nodes_[0].constraints = tree_constraints_.root();
    if (could_split(0)) add(0);
  }

  void add_children_of(Candidate& parent) {
    for (const PartitionId child : {parent.left, parent.left + 1}) {
      if (could_split(child))
        nodes_[child].constraints =
            tree_constraints_.child(parent.constraints, parent.split, child != parent.left);
    }
    parent.constraints = {};
    if (parent.slot != kNone) return add(parent.smaller_child(), &parent);
    if (could_split(parent.smaller_child())) add(parent.smaller_child());
    add(parent.larger_child());
  }

  void run() {
    if (searches_.empty()) return;
    std::vector<BestSplits> found = backend_.find_splits(searches_);
    for (size_t i = 0; i < searches_.size(); ++i) {
      const NodeSearch& search = searches_[i];
      if (search.sibling != kNone) record(search.sibling, found[i].sibling, search.sibling_slot);
      record(search.partition, found[i].own, search.slot);
    }
    searches_.clear();
  }

 private:
  bool may_cache(const Candidate& node) const {
    return node.rows >= min_rows_to_cache_ && settings_.could_split(node.rows, node.depth + 1);
  }

  void add(PartitionId partition, Candidate* parent = nullptr) {
    if (!slots_.has_free()) run();
    NodeSearch search{partition, slots_.take(), nodes_[partition].rows,
                      could_split(partition) ? &nodes_[partition].constraints : nullptr};
    search.caches = may_cache(nodes_[partition]);
    if (parent) {
      search.sibling_slot = slots_.take_from(*parent);
      search.sibling = parent->larger_child();
      search.sibling_constraints = &nodes_[search.sibling].constraints;
      search.caches_sibling = may_cache(nodes_[search.sibling]);
    }
    searches_.push_back(search);
  }

  void record(PartitionId partition, Split& split, SlotId slot) {
    Candidate& node = nodes_[partition];
    node.split = std::move(split);
    const int64_t larger_child = std::max(node.split.left.rows, node.split.right.rows);
    slots_.cache_or_free(slot, node,
                         may_cache(node) && settings_.could_split(larger_child, node.depth + 1));
  }

  Backend& backend_;
  Candidates& nodes_;
  const GrowSettings& settings_;
  const TreeConstraints& tree_constraints_;
  const int64_t min_rows_to_cache_;
  HistogramPool slots_;
  std::vector<NodeSearch> searches_;
};

// Gives each node of the batch its children. Returns the splits whose rows must be partitioned for
// growth to continue.
std::vector<NodeSplit> expand(Candidates& nodes, std::span<const PartitionId> batch,
                              const Searcher& searcher, bool last_batch) {
  std::vector<NodeSplit> node_splits;
  for (const PartitionId partition : batch) {
    Candidate& node = nodes[partition];
    add_children(nodes, node);
    node.partitioned = !last_batch && searcher.could_split(node.larger_child());
    if (node.partitioned) node_splits.push_back({partition, node.left, &node.split});
  }
  return node_splits;
}

}  // namespace

// Speculation can open more nodes than the tree has leaves, and a quarter of a pool is not cached.
size_t most_slots(const GrowSettings& settings) {
  const size_t by_depth = size_t{1} << (std::clamp<size_t>(settings.max_depth, 1, 31) - 1);
  const size_t open = std::min(by_depth, 2 * std::min(settings.max_leaves, by_depth));
  return open + ceil_div(open, 3);
}

GrownTree grow(Backend& backend, const GrowSettings& settings,
               const TreeConstraints& tree_constraints, int64_t rows) {
  Candidates nodes{Candidate{rows}};
  Searcher searcher(backend, nodes, settings, tree_constraints);
  searcher.add_root();
  searcher.run();

  Frontier frontier(nodes, settings, backend.leaf_batch());
  for (auto batch = frontier.next_batch(); !batch.empty(); batch = frontier.next_batch()) {
    const auto node_splits = expand(nodes, batch, searcher, batch.size() == frontier.splits_left());
    backend.apply_splits(node_splits);
    for (const NodeSplit& node_split : node_splits)
      searcher.add_children_of(nodes[node_split.partition]);
    searcher.run();
  }
  return accepted_tree(nodes, settings.pruned_gain);
}

}  // namespace sapwood
