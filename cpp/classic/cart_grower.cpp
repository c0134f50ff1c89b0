// Each node owns a contiguous slice of the cases, which a split partitions in place.
#include "classic/cart_grower.hpp"

#include <cfloat>
#include <numeric>

#include "classic/cart_direct_splitter.hpp"
#include "classic/cart_histogram_splitter.hpp"
#include "classic/cart_partitioner.hpp"
#include "classic/cart_reliability.hpp"
#include "classic/cart_surrogates.hpp"
#include "classic/node_scheduler.hpp"

namespace sapwood::cart {
namespace {

struct OpenNode {
  NodeStore::Link link;
  std::span<Case> cases;
  size_t width;                       // how many columns it searches, at most
  std::vector<ActiveColumn> columns;  // empty under max_features, where each node samples
  size_t depth = 0;
  uint64_t path = 0;                             // seeds the node's random draws
  double lower = -kInfinity, upper = kInfinity;  // monotone bounds on the node's value
  // Whether high-cardinality columns are searched without the reliability guard, because nothing
  // else could split this node or one of its ancestors.
  bool unguarded = false;
  // Each guarded column's effect variance, as estimated so far by Reliability.
  std::vector<double> effects = {};
  NodeStore::Handle handle = {};  // once it has been summarized

  size_t cells() const { return cases.size() * (width + 1); }
};

constexpr size_t kMostSpareLists = 64;

using Frontier = std::vector<OpenNode>;

class Grower {
 public:
  Grower(Context& context, const Problem& problem, const Settings& settings, const Limits& limits,
         Lists lists)
      : context_(context),
        problem_(problem),
        settings_(settings),
        limits_(limits),
        drawn_(settings.searches_all(problem.width())
                   ? 0
                   : settings.searched_features(problem.width())),
        columns_(problem.table, std::move(lists)) {
    for (FeatureId feature = 0; feature < problem.width(); ++feature) {
      if (has_many_levels(problem.table.columns[feature])) guarded_.push_back(feature);
    }
    for (size_t thread = 0; thread < context.threads(); ++thread) {
      workspaces_.push_back({{problem, settings.criterion, information_},
                             make_sort_splitter(problem, settings, limits),
                             {problem, settings, limits},
                             {context, problem, settings, limits},
                             Reliability(settings)});
      std::vector<FeatureId>& permutation = workspaces_.back().permutation;
      permutation.resize(drawn_ > 0 ? problem.width() : 0);
      std::iota(permutation.begin(), permutation.end(), 0);
    }
    for (FeatureId feature = 0; feature < problem.width(); ++feature) {
      is_direct_.push_back(workspaces_[0].histogram_splitter.supports(feature) &&
                           DirectSplitter::supports(problem.table.columns[feature]));
    }
  }

  NodeStore grow_tree(std::span<Case> cases, Range features) {
    nodes_ = NodeStore(context_.threads());
    OpenNode open{{}, cases, drawn_ > 0 ? drawn_ : features.size(), {}};
    for (auto feature = FeatureId(features.begin); feature < features.end && !drawn_; ++feature) {
      if (problem_.table.columns.is_shared(feature)) continue;  // it holds only zeros
      open.columns.push_back(columns_.at_root(feature));
    }
    settings_.is_best_first() ? grow_best_first(std::move(open)) : grow_all(std::move(open));
    return std::move(nodes_);
  }

 private:
  struct alignas(64) Workspace {
    // State for the current node. Only the leader thread's `targets` and `node` are used.
    NodeTargets targets;
    std::unique_ptr<SortSplitter> sort_splitter;
    HistogramSplitter histogram_splitter;
    DirectSplitter direct_splitter;
    Reliability reliability;
    GrowingNode node = {};
    std::vector<std::vector<ActiveColumn>> spare_columns = {};  // of finished leaves, for reuse
    std::vector<std::optional<Split>> splits = {};              // nullopt for a constant column
    std::vector<FeatureId> permutation = {};  // of the features; the identity between nodes
    std::vector<uint32_t> swaps = {};
    std::vector<FeatureId> features = {};
    std::vector<ActiveColumn> drawn = {};
    std::vector<DirectSearch> direct = {};
    std::vector<size_t> unsearched = {}, unbatched = {};
    std::vector<uint32_t> sides = {};
    Partitioner partitioner = {};
    // Scratch space for the column that this thread is searching.
    Sorter sorter = {};
    std::vector<Entry> entries = {};
  };

  void grow_all(OpenNode root) {
    grow(context_, std::move(root), [&](OpenNode& next, NodeThreads threads, Frontier& frontier) {
      if (const Split split = find_split(next, threads))
        return apply_split(next, split, threads, frontier);
      auto& spare = workspaces_[threads.leader()].spare_columns;
      if (drawn_ == 0 && spare.size() < kMostSpareLists) spare.push_back(std::move(next.columns));
    });
  }

  void grow_best_first(OpenNode root) {
    struct Candidate {
      OpenNode open;
      Split split;
      size_t age;  // the oldest wins a tie
    };
    const auto is_worse = [](const Candidate& a, const Candidate& b) {
      return std::pair(a.split.score(), b.age) < std::pair(b.split.score(), a.age);
    };
    const NodeThreads threads(context_);
    std::vector<Candidate> heap;
    Frontier unsearched;
    unsearched.push_back(std::move(root));
    for (size_t leaves = 1, age = 0;; ++leaves) {
      for (OpenNode& open : std::exchange(unsearched, {})) {
        Split split = find_split(open, threads);
        if (!split) continue;
        heap.push_back({std::move(open), std::move(split), age++});
        std::ranges::push_heap(heap, is_worse);
      }
      if (heap.empty() || leaves == settings_.max_leaves) return;
      std::ranges::pop_heap(heap, is_worse);
      // `targets` has been overwritten by another node since the search.
      workspaces_[0].targets.summarize(heap.back().open.cases, workspaces_[0].node);
      apply_split(heap.back().open, heap.back().split, threads, unsearched);
      heap.pop_back();
    }
  }

  SortedColumn sorted(const OpenNode& open, ActiveColumn active, size_t thread) {
    return columns_.at(open.cases, active, workspaces_[thread].sorter);
  }

  int sign_of(FeatureId feature) const {
    return problem_.extras.monotone.empty() ? 0 : problem_.extras.monotone[feature];
  }

  // With two classes the bounds are on the share of the second.
  void bound_value(const OpenNode& open, NodeValues& values) const {
    const double own = problem_.classifies && values.back().output == 0 ? 0 : values.back().value;
    if (open.lower <= own && own <= open.upper) return;
    const double bounded = own < open.lower ? open.lower : open.upper;
    values = {{0, bounded}};
    if (problem_.classifies) values = {{0, 1 - bounded}, {1, bounded}};
  }

  // Computes the node's statistics and returns its best split, if any. It also drops the columns
  // that turn out to be constant at the node.
  Split find_split(OpenNode& open, NodeThreads threads) {
    Workspace& workspace = workspaces_[threads.leader()];
    const bool varies = workspace.targets.summarize(open.cases, workspace.node);
    bound_value(open, workspace.node.values);
    open.handle = nodes_.add(threads.leader(), open.link, workspace.node);
    if (!varies || open.depth >= settings_.max_depth ||
        workspace.node.stats.weight < 2 * limits_.leaf_weight ||
        open.cases.size() < std::max(limits_.split_rows, 2 * limits_.leaf_rows)) {
      return {};
    }
    if (open.depth == 0) find_effects(open, threads.leader());
    Split best = search_node(open, threads);
    if (!best && !guarded_.empty() && !std::exchange(open.unguarded, true))
      best = search_node(open, threads);
    if (!best) return {};
    if (open.unguarded) best.discount = 0;
    const double tolerance = workspace.targets.tolerance;
    if (best.low != best.high) {
      best.threshold = problem_.table.columns[best.feature].threshold(best.low, best.high);
    }
    best.gain = best.gain > tolerance ? best.gain : 0;
    return best.gain + tolerance < limits_.gain * double(problem_.targets) ? Split{} : best;
  }

  // Estimates the guarded columns' effects at the root, which has the most evidence for them. Under
  // max_features the root's search might not sample them.
  void find_effects(OpenNode& root, size_t thread) {
    Workspace& workspace = workspaces_[thread];
    root.effects.resize(guarded_.size());
    for (size_t i = 0; i < guarded_.size() && drawn_ > 0; ++i) {
      workspace.targets.prepare_sweep();
      workspace.reliability.assess(workspace.targets, sorted(root, {guarded_[i]}, thread),
                                   root.effects[i]);
    }
  }

  Split search_node(OpenNode& open, NodeThreads threads) {
    Split best = drawn_ > 0 ? search_drawn(open, threads) : search_active(open, threads);
    // scikit-learn accepts a split with zero gain, since a later split may gain. rpart does not.
    if (settings_.max_surrogates > 0 &&
        best.gain <= workspaces_[threads.leader()].targets.tolerance)
      best = {};
    return best;
  }

  bool is_guarded(const OpenNode& open, FeatureId feature) const {
    return !guarded_.empty() && !open.unguarded && has_many_levels(problem_.table.columns[feature]);
  }

  bool uses_histogram(const OpenNode& open, const NodeTargets& targets, FeatureId feature) const {
    return HistogramSplitter::suits(targets) &&
           workspaces_[0].histogram_splitter.supports(feature) && !is_guarded(open, feature);
  }

  // Gives each feature's key for a random split.
  auto keys_at(const OpenNode& open) const {
    return [draws = settings_.random_splits, seed = settings_.seed,
            node = mix(open.path)](FeatureId id) {
      return draws ? random_key(seed, Purpose::kRandomSplit, node + id) : RandomKey{};
    };
  }

  // Sets `split`, or resets it if the column is constant at the node.
  void search(OpenNode& open, const NodeTargets& targets, ActiveColumn active, size_t position,
              size_t thread, std::optional<Split>& split) {
    if (!uses_histogram(open, targets, active.feature)) {
      split = search_sorted(open, targets, active, thread);
      return;
    }
    HistogramSplitter& splitter = workspaces_[thread].histogram_splitter;
    splitter.search(targets, active.feature,
                    splitter.builder().build(targets, active.feature, position),
                    keys_at(open)(active.feature), split);
  }

  std::optional<Split> search_sorted(OpenNode& open, const NodeTargets& targets,
                                     ActiveColumn active, size_t thread) {
    Workspace& workspace = workspaces_[thread];
    const RandomKey key = keys_at(open)(active.feature);
    const SortedColumn column = sorted(open, active, thread);
    if (column.is_constant()) return std::nullopt;
    const Constraint constraint{sign_of(active.feature), open.lower, open.upper};
    if (!is_guarded(open, active.feature))
      return workspace.sort_splitter->search(targets, column, constraint, key);
    double& effect =
        open.effects[size_t(std::ranges::lower_bound(guarded_, active.feature) - guarded_.begin())];
    const auto [reliability, entries] = workspace.reliability.assess(targets, column, effect);
    if (reliability == 0) return Split{};
    Split split = workspace.sort_splitter->search(
        targets, {active.feature, column.column, entries, column.rows}, constraint, key);
    // A random subset has not been fitted to noise, so its gain needs no discount.
    if (split && !settings_.random_splits) split.discount = reliability * reliability;
    return split;
  }

  // For tiny nodes. An early column often splits them into pure children, and then no later column
  // can win, so stop there.
  Split search_until_pure(OpenNode& open, std::span<const ActiveColumn> columns, size_t thread) {
    const NodeTargets& targets = workspaces_[thread].targets;
    const double whole =
        workspaces_[thread].node.impurity * double(problem_.targets) * targets.total.weight;
    Split best;
    std::optional<Split> split;
    for (const ActiveColumn active : columns) {
      search(open, targets, active, kNone, thread, split);
      if (split && split->score() > best.score() + targets.tolerance) best = std::move(*split);
      if (best.score() + targets.tolerance / 2 > whole) break;
    }
    return best;
  }

  bool suits_direct(const NodeTargets& targets) const {
    return workspaces_[0].direct_splitter.suits(targets) && HistogramSplitter::suits(targets);
  }

  // Searches the columns that the direct splitter can, and lists the rest in `unsearched`.
  void search_directly(const OpenNode& open, std::span<const ActiveColumn> columns,
                       NodeThreads threads) {
    Workspace& workspace = workspaces_[threads.leader()];
    std::vector<DirectSearch>& direct = workspace.direct;
    direct.clear(), workspace.unsearched.clear();
    const bool suits = suits_direct(workspace.targets);
    const auto key_for = keys_at(open);
    for (size_t i = 0; i < columns.size(); ++i) {
      const FeatureId feature = columns[i].feature;
      (suits && is_direct_[feature])
          ? direct.push_back({feature, key_for(feature), &workspace.splits[i]})
          : workspace.unsearched.push_back(i);
    }
    if (direct.empty()) return;
    const DirectNode node = workspace.direct_splitter.describe(workspace.targets);
    const auto search_batch = [&](size_t index, size_t thread) {
      const Range some = run(index, kDirectColumns, direct.size());
      workspaces_[thread].direct_splitter.search(node, open.cases,
                                                 {&direct[some.begin], some.size()});
    };
    threads.for_each(ceil_div(direct.size(), kDirectColumns), open.cells() / 4, search_batch);
    for (const DirectSearch& each : direct) {
      if (!each.is_done)
        workspace.unsearched.push_back(size_t(each.split - workspace.splits.data()));
    }
  }

  // Searches those of the rest that can be batched, and lists the others in `unbatched`.
  void search_batches(const OpenNode& open, std::span<const ActiveColumn> columns,
                      NodeThreads threads) {
    Workspace& workspace = workspaces_[threads.leader()];
    workspace.unbatched.clear();
    HistogramSplitter& splitter = workspace.histogram_splitter;
    HistogramBuilder& builder = splitter.builder();
    size_t positions[HistogramBuilder::kMaxBatch], count = 0;
    FeatureId features[HistogramBuilder::kMaxBatch];
    for (const size_t& i : workspace.unsearched) {
      const FeatureId feature = columns[i].feature;
      if (threads.is_single() && uses_histogram(open, workspace.targets, feature) &&
          builder.can_batch(problem_.table.columns[feature])) {
        positions[count] = i, features[count++] = feature;
      } else {
        workspace.unbatched.push_back(i);
      }
      if (count == 0 || (count < HistogramBuilder::kMaxBatch && &i != &workspace.unsearched.back()))
        continue;
      builder.build_batch(workspace.targets, {features, count});
      for (size_t k = 0; k < count; ++k) {
        splitter.search(workspace.targets, features[k], builder.batch_result(features[k], k),
                        keys_at(open)(features[k]), workspace.splits[positions[k]]);
      }
      count = 0;
    }
  }

  // Any split of two cases is pure. A third of a full regression tree's splits are such.
  static bool is_pair(const OpenNode& open) { return open.cases.size() == 2; }

  // Returns the best split on these columns, and the first wins a tie. Each column's result is left
  // in the leader's `splits`, unless search_until_pure is used.
  Split search_each(OpenNode& open, std::span<const ActiveColumn> columns, NodeThreads threads) {
    constexpr size_t kFewCases = 16;
    Workspace& workspace = workspaces_[threads.leader()];
    const auto is_histogram = [&](ActiveColumn active) {
      return uses_histogram(open, workspace.targets, active.feature);
    };
    if (!std::ranges::all_of(columns, is_histogram)) workspace.targets.prepare_sweep();
    const auto is_direct = [&](ActiveColumn active) { return is_direct_[active.feature]; };
    if (is_pair(open) ||
        (drawn_ > 0 && open.cases.size() <= kFewCases &&
         !(suits_direct(workspace.targets) && std::ranges::any_of(columns, is_direct))))
      return search_until_pure(open, columns, threads.leader());
    if (workspace.splits.size() < columns.size()) workspace.splits.resize(columns.size());
    search_directly(open, columns, threads);
    search_batches(open, columns, threads);
    if (!workspace.unbatched.empty()) {
      workspace.features.clear();
      for (const size_t i : workspace.unbatched) workspace.features.push_back(columns[i].feature);
      workspace.histogram_splitter.builder().fetch(workspace.targets, workspace.features);
      const size_t count = workspace.unbatched.size();
      threads.for_each(count, count * open.cases.size(), [&](size_t position, size_t thread) {
        const size_t i = workspace.unbatched[position];
        search(open, workspace.targets, columns[i], thread == threads.leader() ? position : kNone,
               thread, workspace.splits[i]);
      });
    }
    Split* best = nullptr;
    double to_beat = -kInfinity;
    for (std::optional<Split>& split : std::span(workspace.splits).first(columns.size())) {
      if (!split || !*split || split->score() <= to_beat) continue;
      best = &*split;
      to_beat = split->score() + workspace.targets.tolerance;
    }
    return best ? std::move(*best) : Split{};
  }

  Split search_active(OpenNode& open, NodeThreads threads) {
    Split best = search_each(open, open.columns, threads);
    if (is_pair(open)) return best;
    for (size_t i = open.width = 0; i < open.columns.size(); ++i) {
      if (workspaces_[threads.leader()].splits[i]) open.columns[open.width++] = open.columns[i];
    }
    open.columns.resize(open.width);
    return best;
  }

  // Samples max_features columns by a partial Fisher-Yates shuffle, which it then undoes. As in
  // scikit-learn, a constant column counts as a draw, and drawing goes on until a column splits.
  Split search_drawn(OpenNode& open, NodeThreads threads) {
    Workspace& workspace = workspaces_[threads.leader()];
    std::vector<FeatureId>& permutation = workspace.permutation;
    const RandomKey key = random_key(settings_.seed, Purpose::kFeatureSample, open.path);
    Split best;
    for (size_t count = drawn_; !best && workspace.swaps.size() < permutation.size(); count = 1) {
      workspace.drawn.resize(count);
      for (ActiveColumn& active : workspace.drawn) {
        const auto top = static_cast<uint32_t>(workspace.swaps.size());
        workspace.swaps.push_back(top + key.draw_below(top, permutation.size() - top));
        std::swap(permutation[top], permutation[workspace.swaps.back()]);
        active = {permutation[top]};
      }
      best = search_each(open, workspace.drawn, threads);
    }
    for (; !workspace.swaps.empty(); workspace.swaps.pop_back()) {
      std::swap(permutation[workspace.swaps.size() - 1], permutation[workspace.swaps.back()]);
    }
    return best;
  }

  ActiveColumn active_column(const OpenNode& open, size_t index) const {
    return drawn_ > 0 ? ActiveColumn{static_cast<FeatureId>(index)} : open.columns[index];
  }

  // Gives a side to each case that has none yet, if the rule can.
  void route(const OpenNode& open, const SplitRule& rule, std::span<uint32_t> sides,
             size_t thread) {
    const ActiveColumn active =
        drawn_ > 0 ? ActiveColumn{rule.feature}
                   : *std::ranges::find(open.columns, rule.feature, &ActiveColumn::feature);
    const SortedColumn column = sorted(open, active, thread);
    for_each_group(column.in_full(workspaces_[thread].entries), [&](Entries group) {
      const uint32_t side = rule.branch_of(column.column, group[0].rank);
      for (const Entry entry : group) {
        if (sides[entry.position] == kNone) sides[entry.position] = side;
      }
    });
  }

  // Returns the side for the cases that no rule can place, or kNone to leave them at the node.
  uint32_t add_surrogates(const OpenNode& open, NodeThreads threads) {
    Workspace& workspace = workspaces_[threads.leader()];
    std::vector<SplitRule>& rules = workspace.node.rules;
    const SurrogateSearch search(workspace.targets, workspace.sides);
    std::vector<std::optional<SplitRule>> found(drawn_ > 0 ? problem_.width() : open.width);
    threads.for_each(found.size(), open.cells(), [&](size_t i, size_t thread) {
      const ActiveColumn active = active_column(open, i);
      if (active.feature == rules[0].feature) return;
      found[i] = search.search(sorted(open, active, thread), workspaces_[thread].entries);
    });
    for (std::optional<SplitRule>& rule : found) {
      if (rule) rules.push_back(std::move(*rule));
    }
    std::ranges::sort(rules.begin() + 1, rules.end(), {}, [](const SplitRule& rule) {
      return std::pair(-rule.agreement, rule.feature);
    });
    rules.resize(std::min(rules.size(), settings_.max_surrogates + 1));
    for (size_t i = 1; i < rules.size() && workspace.node.saw_missing; ++i) {
      route(open, rules[i], workspace.sides, threads.leader());
    }
    return search.majority();
  }

  static std::vector<ActiveColumn> copy_of(std::span<const ActiveColumn> columns,
                                           Workspace& workspace) {
    std::vector<ActiveColumn> copy;
    if (!workspace.spare_columns.empty()) {
      copy = std::move(workspace.spare_columns.back());
      workspace.spare_columns.pop_back();
    }
    copy.assign(columns.begin(), columns.end());
    return copy;
  }

  void apply_split(OpenNode& open, const Split& split, NodeThreads threads, Frontier& frontier) {
    Workspace& workspace = workspaces_[threads.leader()];
    GrowingNode& node = workspace.node;
    node.rules.clear();
    node.stats.gain = split.gain / double(problem_.targets);
    node.rules.push_back(split.rule());
    const bool directly = !columns_.has_lists() && settings_.max_surrogates == 0 &&
                          problem_.table.columns[split.feature].is_coded();
    node.saw_missing = split.missing_side != kNone;
    const ChildSizes sizes =
        directly ? workspace.partitioner.by_split(open.cases, problem_.table, split)
                 : workspace.partitioner.by_sides(open.cases, find_sides(open, split, threads),
                                                  workspace.sides);
    const uint32_t left_rows = sizes.rows[0], right_rows = sizes.rows[1];
    const auto open_child = [&](uint32_t side, std::span<Case> cases,
                                std::vector<ActiveColumn> columns) {
      return OpenNode{
          {open.handle, side},           cases,      open.width, std::move(columns), open.depth + 1,
          mix(2 * open.path + 1 + side), open.lower, open.upper, open.unguarded,     open.effects};
    };
    OpenNode left = open_child(0, open.cases.first(left_rows), copy_of(open.columns, workspace));
    OpenNode right =
        open_child(1, open.cases.subspan(left_rows, right_rows), std::move(open.columns));
    if (const int sign = sign_of(split.feature); sign != 0) {
      (sign > 0 ? left : right).upper = (sign > 0 ? right : left).lower = split.middle;
    }
    const double lead = sizes.weights[0] - sizes.weights[1];
    // An unguarded split only memorises the training levels, so an unseen level stops at the node.
    const bool stops = open.unguarded || (lead == 0 && settings_.max_surrogates > 0);
    node.unplaced = split.missing_side != kNone ? split.missing_side
                    : stops                     ? kStopHere
                                                : lead <= 0;
    nodes_.split(open.handle, node);
    if (left.depth < settings_.max_depth && columns_.has_lists()) {
      threads.for_each(
          left.columns.size(), left.cells() + right.cells(), [&](size_t i, size_t thread) {
            columns_.partition(left.columns[i], right.columns[i], workspace.sides.data(), left_rows,
                               right_rows, workspaces_[thread].entries);
          });
    }
    frontier.push_back(std::move(left));
    frontier.push_back(std::move(right));
  }

  // Writes each case's side to the leader's `sides`. Returns the side for those left at kNone.
  uint32_t find_sides(const OpenNode& open, const Split& split, NodeThreads threads) {
    Workspace& workspace = workspaces_[threads.leader()];
    workspace.sides.assign(open.cases.size(), kNone);
    route(open, workspace.node.rules[0], workspace.sides, threads.leader());
    workspace.node.saw_missing = std::ranges::count(workspace.sides, kNone) > 0;
    return settings_.max_surrogates > 0 ? add_surrogates(open, threads) : split.missing_side;
  }

  Context& context_;
  const Problem& problem_;
  const Settings& settings_;
  const Limits& limits_;
  const size_t drawn_;              // columns sampled at each node, or 0 if all are searched
  std::vector<FeatureId> guarded_;  // the high-cardinality columns
  const Information information_{DBL_MIN};
  std::vector<uint8_t> is_direct_;  // by feature: whether the direct splitter can search it
  SortedColumns columns_;
  NodeStore nodes_{0};
  std::vector<Workspace> workspaces_;
};

}  // namespace

NodeStore grow_tree(Context& context, const Problem& problem, const Settings& settings,
                    const Limits& limits, std::vector<Case> cases, Lists lists) {
  return Grower(context, problem, settings, limits, std::move(lists))
      .grow_tree(cases, {0, problem.width()});
}

std::vector<Tree> grow_stumps(Context& context, const Problem& problem, const Settings& settings,
                              const std::vector<Case>& cases) {
  std::vector<Case> own(problem.table.rows);
  for (RowId row = 0; row < own.size(); ++row) own[row] = problem.case_of(row);
  Limits limits(settings, own, own.size());
  limits.split_rows = 2;
  limits.gain = 0;
  Settings shallow = settings;
  shallow.max_depth = 1;
  shallow.features = Settings::Features::kAmount;
  shallow.max_features = {};
  Grower grower(context, problem, shallow, limits, copy_lists(context, problem.table, cases));
  std::vector<Tree> stumps;
  for (size_t feature = 0; feature < problem.width(); ++feature) {
    own = cases;
    stumps.push_back(grower.grow_tree(own, {feature, feature + 1}).to_tree(problem.outputs()));
  }
  return stumps;
}

}  // namespace sapwood::cart
