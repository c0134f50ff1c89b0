#include "grow/symmetric.hpp"

#include "grow/candidates.hpp"

namespace sapwood {
namespace {

class SymmetricGrower {
 public:
  SymmetricGrower(Backend& backend, LevelSearch& search, const GrowSettings& settings,
                  const TreeConstraints& tree_constraints, int64_t rows)
      : backend_(backend),
        search_(search),
        settings_(settings),
        tree_constraints_(tree_constraints),
        slots_(backend.slots()),
        nodes_{Candidate{rows, 0, tree_constraints.root()}},
        level_(nodes_[0].constraints) {
    nodes_[0].constraints.rules.split_noise = {};  // noise is drawn per level
    if (could_split(0)) open_.push_back({0});
  }

  GrownTree grow() {
    while (level_.depth < settings_.max_depth && !open_.empty()) {
      open_ = for_each_batch(open_, kNone, [&](auto batch) { search_.add_gains(level_, batch); });
      std::vector<LevelNode> cached;
      std::vector<Open> others;
      for (const Open each : open_) {
        const SlotId slot = nodes_[each.partition].slot;
        slot == kNone ? others.push_back(each) : cached.push_back(in_slot(each.partition, slot));
      }
      const ColumnId column = search_.choose(level_, cached);
      if (column == kNone) break;
      for_each_batch(others, column, [&](auto batch) { search_.set_splits(batch); });
      apply_splits();
      level_ = tree_constraints_.child(level_, {{{0, kEveryBin}}, column}, false);
    }
    return accepted_tree(nodes_, settings_.pruned_gain);
  }

 private:
  // An open node. If `parent` is set, this stands for both children, and the larger one's
  // histograms come from subtraction.
  struct Open {
    PartitionId partition;
    Candidate* parent = nullptr;
  };

  bool could_split(PartitionId partition) const {
    return settings_.could_split(nodes_[partition].rows, 0);
  }

  LevelNode in_slot(PartitionId partition, SlotId slot) {
    return {slot, &nodes_[partition].constraints, &nodes_[partition].split};
  }

  // Visits the nodes in batches that fit the pool, building the histograms that are not cached. The
  // order does not depend on the pool's size. Returns the nodes visited, each listed separately.
  std::vector<Open> for_each_batch(std::span<const Open> open, ColumnId only,
                                   FunctionRef<void(std::span<const LevelNode>)> visit) {
    std::vector<Open> visited;
    std::vector<NodeSearch> builds;
    std::vector<LevelNode> batch;
    const auto run = [&] {
      if (!builds.empty()) search_.build(builds, only);
      if (!batch.empty()) visit(batch);
      const auto cache_or_free = [&](PartitionId partition, SlotId slot) {
        slots_.cache_or_free(slot, nodes_[partition], only == kNone && could_split(partition));
      };
      for (const NodeSearch& search : builds) {
        if (search.sibling != kNone) cache_or_free(search.sibling, search.sibling_slot);
        cache_or_free(search.partition, search.slot);
      }
      builds.clear(), batch.clear();
    };
    const auto want = [&](PartitionId partition, SlotId slot) {
      if (could_split(partition))
        batch.push_back(in_slot(partition, slot)), visited.push_back({partition});
    };
    for (const auto [partition, parent] : open) {
      if (nodes_[partition].slot != kNone) {
        want(partition, nodes_[partition].slot);
        continue;
      }
      if (!slots_.has_free()) run();
      NodeSearch& search = builds.emplace_back(
          NodeSearch{partition, slots_.take(), nodes_[partition].rows, nullptr});
      want(partition, search.slot);
      if (!parent) continue;
      search.sibling = parent->larger_child(), search.sibling_slot = slots_.take_from(*parent);
      want(search.sibling, search.sibling_slot);
    }
    run();
    return visited;
  }

  void apply_splits() {
    std::vector<NodeSplit> node_splits;
    for (const Open each : std::exchange(open_, {})) {
      Candidate& node = nodes_[each.partition];
      node.accepted = node.split.found();
      if (!node.accepted) {
        open_.push_back(each);
        continue;
      }
      add_children(nodes_, node);
      node.partitioned = level_.depth + 1 < settings_.max_depth && could_split(node.larger_child());
      if (!node.partitioned) {
        if (node.slot != kNone) slots_.cache_or_free(slots_.take_from(node), node, false);
        continue;
      }
      node_splits.push_back({each.partition, node.left, &node.split});
      for (const PartitionId child : {node.left, node.left + 1}) {
        nodes_[child].constraints =
            tree_constraints_.bounded_child(node.constraints, node.split, child != node.left);
      }
      const bool subtracts = node.slot != kNone;
      if (subtracts || could_split(node.smaller_child())) {
        open_.push_back({node.smaller_child(), subtracts ? &node : nullptr});
      }
      if (!subtracts) open_.push_back({node.larger_child()});
    }
    backend_.apply_splits(node_splits);
  }

  Backend& backend_;
  LevelSearch& search_;
  const GrowSettings& settings_;
  const TreeConstraints& tree_constraints_;
  HistogramPool slots_;
  Candidates nodes_;
  NodeConstraints level_;  // its depth, and the columns that all earlier levels allow it
  std::vector<Open> open_;
};

}  // namespace

GrownTree grow_symmetric(Backend& backend, LevelSearch& search, const GrowSettings& settings,
                         const TreeConstraints& tree_constraints, int64_t rows) {
  return SymmetricGrower(backend, search, settings, tree_constraints, rows).grow();
}

}  // namespace sapwood
