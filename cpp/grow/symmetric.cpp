#include "grow/symmetric.hpp"

#include "grow/candidates.hpp"
#include "grow/split_search.hpp"

namespace sapwood {
namespace {

// One column's gains at each cut, summed over a level's nodes in their order.
struct ColumnGains {
  LevelRanking ranking;
  std::vector<double> without_missing, missing_right, missing_left;
};

class SymmetricGrower {
 public:
  SymmetricGrower(Context& context, const Binning& binning, Backend& backend,
                  const GrowSettings& settings, const TreeConstraints& tree_constraints,
                  int64_t rows)
      : binning_(binning),
        backend_(backend),
        settings_(settings),
        tree_constraints_(tree_constraints),
        kernels_(context.kernels<ScanKernels>()),
        searches_(context.threads(), SplitSearch(context)),
        slots_(backend.slots()),
        nodes_{Candidate{rows, 0, tree_constraints.root()}},
        shared_(nodes_[0].constraints),
        gains_(binning.columns.size()) {
    nodes_[0].constraints.rules.split_noise = {};  // noise is drawn per level
    if (could_split(0)) open_.push_back({0});
  }

  GrownTree grow() {
    for (level_ = 0; level_ < settings_.max_depth && !open_.empty(); ++level_) {
      for_each_histogram(kNone, [&](Candidate& node, ColumnId id, Histogram histogram,
                                    size_t thread) { add_gains(node, id, histogram, thread); });
      const Split chosen = choose();
      if (!chosen.found()) break;
      for_each_histogram(
          chosen.column, [&](Candidate& node, ColumnId, Histogram histogram, size_t thread) {
            node.split = at_node(chosen, node, cumulated(chosen.column, histogram, thread));
          });
      apply_splits();
      shared_ = tree_constraints_.child(shared_, {{{0, kEveryBin}}, chosen.column}, false);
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

  // Visits the open nodes' histograms, building any that are not cached. The order does not depend
  // on the pool's size. Afterwards `open_` lists each node separately.
  template <class Visit>
  void for_each_histogram(ColumnId only, const Visit& visit) {
    std::vector<NodeSearch> builds;
    std::vector<PartitionId> partitions;
    std::vector<SlotId> slots;
    const auto run = [&] {
      if (!builds.empty()) backend_.build(builds, only);
      backend_.read(slots, only,
                    [&](size_t place, ColumnId id, Histogram histogram, size_t thread) {
                      visit(nodes_[partitions[place]], id, histogram, thread);
                    });
      const auto cache_or_free = [&](PartitionId partition, SlotId slot) {
        slots_.cache_or_free(slot, nodes_[partition], only == kNone && could_split(partition));
      };
      for (const NodeSearch& search : builds) {
        if (search.sibling != kNone) cache_or_free(search.sibling, search.sibling_slot);
        cache_or_free(search.partition, search.slot);
      }
      builds.clear(), partitions.clear(), slots.clear();
    };
    const auto want = [&](PartitionId partition, SlotId slot) {
      if (could_split(partition))
        partitions.push_back(partition), slots.push_back(slot), open_.push_back({partition});
    };
    for (const auto [partition, parent] : std::exchange(open_, {})) {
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
  }

  Histogram cumulated(ColumnId id, Histogram histogram, size_t thread) {
    if (!binning_.columns[id].categorical) return histogram;
    return searches_[thread].cumulate_by_rank(histogram, gains_[id].ranking);
  }

  void add_gains(const Candidate& node, ColumnId id, Histogram histogram, size_t thread) {
    ColumnGains& gains = gains_[id];
    if (level_ == 0 && binning_.columns[id].categorical) {
      gains.ranking = searches_[thread].rank(histogram, node.constraints.rules);
    }
    if (!shared_.allows(id)) return;
    histogram = cumulated(id, histogram, thread);
    const auto add = [&](std::vector<double>& sums, bool missing_left) {
      sums.resize(histogram.bins);
      kernels_.add_gains(histogram, node.constraints.rules_for(id), missing_left, sums.data());
    };
    gains.without_missing.resize(histogram.bins);
    if (histogram.rows()[kMissingBin] == 0) return add(gains.without_missing, false);
    add(gains.missing_right, false);
    add(gains.missing_left, true);
  }

  // The column's best cut. Its score is its gain without noise.
  Cut best_cut(ColumnGains& gains, SplitNoise split_noise) const {
    std::vector<double>& left = gains.missing_left;
    std::vector<double>& right = left.empty() ? gains.without_missing : gains.missing_right;
    for (size_t bin = 0; bin < left.size(); ++bin) {
      right[bin] += gains.without_missing[bin], left[bin] += gains.without_missing[bin];
    }
    Cut cut;
    kernels_.improve_by_gains(cut, right.data(), right.size(), false, split_noise);
    kernels_.improve_by_gains(cut, left.data(), left.size(), true, split_noise);
    if (cut.score > 0) cut.score = (cut.missing_left ? left : right)[cut.last_left];
    return cut;
  }

  // Chooses the level's split. Its score is the summed gain, or the merit under split noise. Ties
  // are broken as in a single node.
  Split choose() {
    Split best;
    for (ColumnId id = 0; id < gains_.size(); ++id) {
      ColumnGains& gains = gains_[id];
      const SplitNoise split_noise = shared_.rules.split_noise.of(id);
      const bool has_missing = !gains.missing_left.empty();
      Cut cut = best_cut(gains, split_noise);
      cut.score = gains.ranking.discount.applied_to(cut.score, 0);
      if (split_noise && cut.score > 0) cut.score = split_noise.merit(cut.score);
      if (cut.score > best.score) best = {{cut, 0, has_missing}, id};
      gains.without_missing.clear(), gains.missing_right.clear(), gains.missing_left.clear();
    }
    return best;
  }

  // The level's split as applied to one node, or no split if the node skips this level.
  Split at_node(const Split& chosen, const Candidate& node, Histogram histogram) const {
    const SplitRules rules = node.constraints.rules_for(chosen.column);
    const Sums total = histogram.at(histogram.bins - 1), missing = histogram.at(kMissingBin);
    const Sums up_to = histogram.at(chosen.last_left);
    Cut cut = chosen;
    cut.score =
        cut_score(side_of(cut.missing_left ? up_to : up_to - missing), side_of(total), rules);
    if (!(cut.score > min_split_score(side_of(total), rules))) return {};
    Split split{assess(cut, total, missing, up_to, rules), chosen.column};
    split.saw_missing = chosen.saw_missing;
    split.level = static_cast<uint32_t>(level_);
    if (binning_.columns[chosen.column].categorical)
      gains_[chosen.column].ranking.set_category_sides(split);
    return split;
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
      node.partitioned = level_ + 1 < settings_.max_depth && could_split(node.larger_child());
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

  const Binning& binning_;
  Backend& backend_;
  const GrowSettings& settings_;
  const TreeConstraints& tree_constraints_;
  const ScanKernels kernels_;
  std::vector<SplitSearch> searches_;  // by thread
  HistogramPool slots_;
  Candidates nodes_;
  NodeConstraints shared_;  // the columns allowed at this level, given all earlier levels
  std::vector<ColumnGains> gains_;
  std::vector<Open> open_;
  size_t level_ = 0;
};

}  // namespace

GrownTree grow_symmetric(Context& context, const Binning& binning, Backend& backend,
                         const GrowSettings& settings, const TreeConstraints& tree_constraints,
                         int64_t rows) {
  return SymmetricGrower(context, binning, backend, settings, tree_constraints, rows).grow();
}

}  // namespace sapwood
