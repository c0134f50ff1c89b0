#include "grow/grower.hpp"

#include <algorithm>
#include <deque>
#include <set>
#include <tuple>
#include <utility>

namespace sapwood {
namespace {

// A node that may end up in the tree. Its place in the list is its PartId.
struct Candidate {
  int64_t rows = 0;
  size_t depth = 0;
  Split split = {};
  SlotId slot = kNone;   // while its histograms are kept for its children
  PartId left = kNone;   // once expanded
  bool divided = false;  // whether its children's rows were set apart
  bool accepted = false;
};

using Candidates = std::deque<Candidate>;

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

  std::vector<PartId> next_batch() {
    while (splits_left_ > 0 && !queue_.empty() && expanded(*queue_.begin())) accept_first();
    // A leaf that is among the best few, with many splits still to make, is all but sure of one.
    const size_t wanted =
        by_level_ ? splits_left_ : std::min(ceil_div(splits_left_, 4), leaf_batch_);
    std::vector<PartId> batch;
    for (auto entry = queue_.begin(); entry != queue_.end() && batch.size() < wanted; ++entry) {
      if (!expanded(*entry)) batch.push_back(entry->part);
    }
    return batch;
  }

 private:
  struct Entry {
    size_t level;
    double gain;
    size_t arrival;
    PartId part;

    bool operator<(const Entry& other) const {
      return std::tie(level, other.gain, arrival) < std::tie(other.level, gain, other.arrival);
    }
  };

  bool expanded(const Entry& entry) const { return nodes_[entry.part].left != kNone; }

  void offer(PartId part) {
    const Candidate& node = nodes_[part];
    if (!node.split.found()) return;
    queue_.insert({by_level_ ? node.depth : 0, node.split.gain, arrivals_++, part});
  }

  void accept_first() {
    Candidate& node = nodes_[queue_.begin()->part];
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

// Finds nodes' splits within the backend's slots. Where a parent's histograms were kept, only the
// smaller child's are built from rows.
class Searcher {
 public:
  Searcher(Backend& backend, Candidates& nodes, const GrowSettings& settings)
      : backend_(backend), nodes_(nodes), settings_(settings), slots_(backend.slots()) {}

  bool could_split(const Candidate& node) const { return could_split(node.rows, node.depth); }

  void add_root() {
    if (could_split(nodes_[0])) add(0, true);
  }

  void add_children(Candidate& parent) {
    const bool left_smaller = parent.split.left_rows <= parent.split.right_rows;
    const PartId smaller = parent.left + !left_smaller, larger = parent.left + left_smaller;
    const bool scan_smaller = could_split(nodes_[smaller]);
    if (parent.slot != kNone) return add(smaller, scan_smaller, larger, &parent);
    if (scan_smaller) add(smaller, true);
    add(larger, true);
  }

  void run() {
    if (searches_.empty()) return;
    std::vector<Found> found = backend_.find_splits(searches_);
    for (size_t i = 0; i < searches_.size(); ++i) {
      const Search& search = searches_[i];
      if (siblings_[i] != kNone) record(siblings_[i], found[i].sibling, search.sibling_slot);
      record(search.part, found[i].own, search.slot);
    }
    searches_.clear();
    siblings_.clear();
  }

 private:
  bool could_split(int64_t rows, size_t depth) const {
    return depth < settings_.max_depth && rows >= 2 * settings_.min_leaf_rows;
  }

  void add(PartId part, bool scanned, PartId sibling = kNone, Candidate* parent = nullptr) {
    if (free_.empty() && fresh_ == slots_) run();
    if (free_.empty()) free_.push_back(fresh_++);
    const SlotId inherited = parent ? std::exchange(parent->slot, kNone) : kNone;
    kept_ -= inherited != kNone;
    searches_.push_back({part, free_.back(), nodes_[part].rows, scanned, inherited});
    siblings_.push_back(sibling);
    free_.pop_back();
  }

  // A quarter of the slots are never kept, so that there is always room to work.
  void record(PartId part, Split& split, SlotId slot) {
    Candidate& node = nodes_[part];
    node.split = std::move(split);
    const int64_t larger_child = std::max(node.split.left_rows, node.split.right_rows);
    if (could_split(larger_child, node.depth + 1) && kept_ < slots_ - slots_ / 4) {
      node.slot = slot;
      ++kept_;
    } else {
      free_.push_back(slot);
    }
  }

  Backend& backend_;
  Candidates& nodes_;
  const GrowSettings& settings_;
  const size_t slots_;
  size_t kept_ = 0;
  SlotId fresh_ = 0;
  std::vector<SlotId> free_;
  std::vector<Search> searches_;
  std::vector<PartId> siblings_;
};

// Gives each node of the batch its children. Returns the divisions that further growth needs.
std::vector<Division> expand(Candidates& nodes, std::span<const PartId> batch,
                             const Searcher& searcher, bool last_batch) {
  std::vector<Division> divisions;
  for (const PartId part : batch) {
    Candidate& node = nodes[part];
    node.left = static_cast<PartId>(nodes.size());
    const Candidate& left = nodes.emplace_back(Candidate{node.split.left_rows, node.depth + 1});
    const Candidate& right = nodes.emplace_back(Candidate{node.split.right_rows, node.depth + 1});
    node.divided = !last_batch && (searcher.could_split(left) || searcher.could_split(right));
    if (node.divided) divisions.push_back({part, node.left, &node.split});
  }
  return divisions;
}

GrownTree accepted_tree(Candidates& nodes) {
  GrownTree tree{{{}, kNone, nodes[0].rows, 0}};
  std::vector<PartId> sources{0};
  for (size_t id = 0; id < tree.size(); ++id) {
    Candidate& node = nodes[sources[id]];
    if (!node.accepted) continue;
    tree[id].split = std::move(node.split);
    tree[id].left = static_cast<NodeId>(tree.size());
    for (const PartId child : {node.left, node.left + 1}) {
      tree.push_back({{}, kNone, nodes[child].rows, node.divided ? child : kNone});
      sources.push_back(child);
    }
  }
  return tree;
}

}  // namespace

GrownTree grow(Backend& backend, const GrowSettings& settings, int64_t rows) {
  Candidates nodes{Candidate{rows}};
  Searcher searcher(backend, nodes, settings);
  searcher.add_root();
  searcher.run();

  Frontier frontier(nodes, settings, backend.leaf_batch());
  for (auto batch = frontier.next_batch(); !batch.empty(); batch = frontier.next_batch()) {
    const auto divisions = expand(nodes, batch, searcher, batch.size() == frontier.splits_left());
    backend.divide(divisions);
    for (const Division& division : divisions) searcher.add_children(nodes[division.part]);
    searcher.run();
  }
  return accepted_tree(nodes);
}

}  // namespace sapwood
