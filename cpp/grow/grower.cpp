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
  Searcher(Backend& backend, Candidates& nodes, const GrowSettings& settings, const Scopes& scopes)
      : backend_(backend),
        nodes_(nodes),
        settings_(settings),
        scopes_(scopes),
        least_kept_rows_(backend.least_kept_rows()),
        slots_(backend.slots()) {}

  bool could_split(PartId part) const {
    return settings_.could_split(nodes_[part].rows, nodes_[part].depth);
  }

  void add_root() {
    nodes_[0].scope = scopes_.root();
    if (could_split(0)) add(0);
  }

  void add_children_of(Candidate& parent) {
    for (const PartId child : {parent.left, parent.left + 1}) {
      if (could_split(child))
        nodes_[child].scope = scopes_.child(parent.scope, parent.split, child != parent.left);
    }
    parent.scope = {};
    if (parent.slot != kNone) return add(parent.smaller_child(), &parent);
    if (could_split(parent.smaller_child())) add(parent.smaller_child());
    add(parent.larger_child());
  }

  void run() {
    if (searches_.empty()) return;
    std::vector<Found> found = backend_.find_splits(searches_);
    for (size_t i = 0; i < searches_.size(); ++i) {
      const Search& search = searches_[i];
      if (search.sibling != kNone) record(search.sibling, found[i].sibling, search.sibling_slot);
      record(search.part, found[i].own, search.slot);
    }
    searches_.clear();
  }

 private:
  bool may_keep(const Candidate& node) const {
    return node.rows >= least_kept_rows_ && settings_.could_split(node.rows, node.depth + 1);
  }

  void add(PartId part, Candidate* parent = nullptr) {
    if (!slots_.has_free()) run();
    Search search{part, slots_.take(), nodes_[part].rows,
                  could_split(part) ? &nodes_[part].scope : nullptr};
    search.keeps = may_keep(nodes_[part]);
    if (parent) {
      search.sibling_slot = slots_.take_from(*parent);
      search.sibling = parent->larger_child();
      search.sibling_scope = &nodes_[search.sibling].scope;
      search.keeps_sibling = may_keep(nodes_[search.sibling]);
    }
    searches_.push_back(search);
  }

  void record(PartId part, Split& split, SlotId slot) {
    Candidate& node = nodes_[part];
    node.split = std::move(split);
    const int64_t larger_child = std::max(node.split.left.rows, node.split.right.rows);
    slots_.settle(slot, node,
                  may_keep(node) && settings_.could_split(larger_child, node.depth + 1));
  }

  Backend& backend_;
  Candidates& nodes_;
  const GrowSettings& settings_;
  const Scopes& scopes_;
  const int64_t least_kept_rows_;
  SlotPool slots_;
  std::vector<Search> searches_;
};

// Gives each node of the batch its children. Returns the divisions that further growth needs.
std::vector<Division> expand(Candidates& nodes, std::span<const PartId> batch,
                             const Searcher& searcher, bool last_batch) {
  std::vector<Division> divisions;
  for (const PartId part : batch) {
    Candidate& node = nodes[part];
    add_children(nodes, node);
    node.divided = !last_batch && searcher.could_split(node.larger_child());
    if (node.divided) divisions.push_back({part, node.left, &node.split});
  }
  return divisions;
}

}  // namespace

GrownTree grow(Backend& backend, const GrowSettings& settings, const Scopes& scopes, int64_t rows) {
  Candidates nodes{Candidate{rows}};
  Searcher searcher(backend, nodes, settings, scopes);
  searcher.add_root();
  searcher.run();

  Frontier frontier(nodes, settings, backend.leaf_batch());
  for (auto batch = frontier.next_batch(); !batch.empty(); batch = frontier.next_batch()) {
    const auto divisions = expand(nodes, batch, searcher, batch.size() == frontier.splits_left());
    backend.divide(divisions);
    for (const Division& division : divisions) searcher.add_children_of(nodes[division.part]);
    searcher.run();
  }
  return accepted_tree(nodes, settings.pruned_gain);
}

}  // namespace sapwood
