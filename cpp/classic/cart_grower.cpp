// A node owns a stretch of the cases and of each column's list. Splitting it regroups both in place
// and renumbers the places, so what a small node reads is small too, and close together.
#include "classic/cart_grower.hpp"

#include <cfloat>
#include <numeric>

#include "classic/cart_regrouper.hpp"
#include "classic/cart_reliability.hpp"
#include "classic/cart_surrogates.hpp"
#include "classic/cart_tally.hpp"
#include "classic/growth.hpp"

namespace sapwood::cart {
namespace {

// A column that may vary at a node, and if it is listed, the node's stretch of the list.
struct LiveColumn {
  FeatureId feature;
  uint32_t begin = 0, end = 0;
};

struct Bud {
  Draft* node;
  std::span<Case> cases;
  size_t width;                     // how many columns it searches, at most
  std::vector<LiveColumn> columns;  // none if each node draws its own
  size_t depth = 0;
  uint64_t path = 0;                             // seeds the node's random draws
  double lower = -kInfinity, upper = kInfinity;  // on its value
  // Whether columns of many levels are searched like any other, because here or at a node above
  // nothing else could split.
  bool memorises = false;
  std::vector<double> effects = {};  // of each guarded column, as Reliability has found them

  size_t cells() const { return cases.size() * (width + 1); }
};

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
        lists_(std::move(lists)) {
    if (std::ranges::all_of(lists_, &std::vector<Entry>::empty)) lists_.clear();
    for (FeatureId feature = 0; feature < problem.width(); ++feature) {
      if (has_many_levels(problem.table.columns[feature])) guarded_.push_back(feature);
    }
    for (size_t worker = 0; worker < context.threads(); ++worker) {
      rooms_.push_back({{problem, settings.criterion, information_},
                        make_searcher(problem, settings, limits),
                        {problem, settings, limits},
                        Reliability(settings)});
      std::vector<FeatureId>& deck = rooms_.back().deck;
      deck.resize(drawn_ > 0 ? problem.width() : 0);
      std::iota(deck.begin(), deck.end(), 0);
    }
  }

  Draft grow_tree(std::span<Case> cases, Range features) {
    Draft root;
    Bud bud{&root, cases, drawn_ > 0 ? drawn_ : features.size(), {}};
    for (auto feature = FeatureId(features.begin); feature < features.end && !drawn_; ++feature) {
      if (problem_.table.columns.is_shared(feature)) continue;  // it holds only zeros
      bud.columns.push_back({feature, 0, lists_.empty() ? 0 : uint32_t(lists_[feature].size())});
    }
    if (settings_.is_best_first()) {
      grow_best_first(std::move(bud));
      return root;
    }
    grow(context_, std::move(bud), [&](Bud& next, Crew crew, std::vector<Bud>& buds) {
      if (const Split split = find_split(next, crew)) divide(next, split, crew, buds);
    });
    return root;
  }

 private:
  struct alignas(64) Room {
    // The leader's, for the node in hand.
    NodeTargets targets;
    std::unique_ptr<Searcher> searcher;
    Tally tally;
    Reliability reliability;
    std::vector<std::optional<Split>> splits = {};  // none for a column that is constant
    std::vector<FeatureId> deck = {};               // in order, between nodes
    std::vector<uint32_t> swaps = {};
    std::vector<FeatureId> features = {};
    std::vector<LiveColumn> hand = {};
    std::vector<size_t> apart = {};
    std::vector<uint32_t> sides = {};
    Regrouper regrouper = {};
    // Each worker's, for the column in hand.
    Sorter sorter = {};
    std::vector<Entry> entries = {};
  };

  void grow_best_first(Bud root) {
    struct Ready {
      Bud bud;
      Split split;
      size_t age;  // the oldest wins a tie
    };
    const auto later = [](const Ready& a, const Ready& b) {
      return std::pair(a.split.score(), b.age) < std::pair(b.split.score(), a.age);
    };
    const Crew crew(context_);
    std::vector<Ready> heap;
    std::vector<Bud> fresh;
    fresh.push_back(std::move(root));
    for (size_t leaves = 1, age = 0;; ++leaves) {
      for (Bud& bud : std::exchange(fresh, {})) {
        Split split = find_split(bud, crew);
        if (!split) continue;
        heap.push_back({std::move(bud), std::move(split), age++});
        std::ranges::push_heap(heap, later);
      }
      if (heap.empty() || leaves == settings_.max_leaves) return;
      std::ranges::pop_heap(heap, later);
      Draft again;  // the targets in the room are another node's by now
      rooms_[0].targets.describe(heap.back().bud.cases, again);
      divide(heap.back().bud, heap.back().split, crew, fresh);
      heap.pop_back();
    }
  }

  bool is_in_lists(const RankedColumn& column) const {
    return column.listed && (!lists_.empty() || !column.is_coded());
  }

  std::span<Entry> stretch_of(LiveColumn live) {
    if (live.begin == live.end) return {};
    return std::span(lists_[live.feature]).subspan(live.begin, live.end - live.begin);
  }

  SortedColumn sorted(const Bud& bud, LiveColumn live, size_t worker) {
    const RankedColumn& column = problem_.table.columns[live.feature];
    const Entries entries =
        is_in_lists(column) ? stretch_of(live) : rooms_[worker].sorter.sort(column, bud.cases);
    return {live.feature, column, entries, bud.cases.size()};
  }

  int sign_of(FeatureId feature) const {
    return problem_.extras.monotone.empty() ? 0 : problem_.extras.monotone[feature];
  }

  // With two classes the bounds are on the share of the second.
  void bound_value(const Bud& bud) const {
    NodeValues& values = bud.node->values;
    const double own = problem_.classifies && values.back().output == 0 ? 0 : values.back().value;
    if (bud.lower <= own && own <= bud.upper) return;
    const double bounded = own < bud.lower ? bud.lower : bud.upper;
    values = {{0, bounded}};
    if (problem_.classifies) values = {{0, 1 - bounded}, {1, bounded}};
  }

  // Describes the bud's node, and drops the columns that prove constant there.
  Split find_split(Bud& bud, Crew crew) {
    Room& room = rooms_[crew.leader()];
    const bool varies = room.targets.describe(bud.cases, *bud.node);
    bound_value(bud);
    if (!varies || bud.depth >= settings_.max_depth ||
        bud.node->facts.weight < 2 * limits_.leaf_weight ||
        bud.cases.size() < std::max(limits_.split_rows, 2 * limits_.leaf_rows)) {
      return {};
    }
    if (bud.depth == 0) find_effects(bud, crew.leader());
    Split best = search_node(bud, crew);
    if (!best && !guarded_.empty() && !std::exchange(bud.memorises, true))
      best = search_node(bud, crew);
    if (!best) return {};
    if (bud.memorises) best.discount = 0;
    const double tolerance = room.targets.tolerance;
    if (best.low != best.high) {
      best.threshold = problem_.table.columns[best.feature].threshold(best.low, best.high);
    }
    best.gain = best.gain > tolerance ? best.gain : 0;
    return best.gain + tolerance < limits_.gain * double(problem_.targets) ? Split{} : best;
  }

  // The root has the most pairs of cases to show an effect, and it may not draw the column.
  void find_effects(Bud& root, size_t worker) {
    Room& room = rooms_[worker];
    root.effects.resize(guarded_.size());
    for (size_t i = 0; i < guarded_.size() && drawn_ > 0; ++i) {
      room.targets.lay_out();
      room.reliability.assess(room.targets, sorted(root, {guarded_[i]}, worker), root.effects[i]);
    }
  }

  Split search_node(Bud& bud, Crew crew) {
    Split best = drawn_ > 0 ? search_drawn(bud, crew) : search_live(bud, crew);
    // scikit-learn makes a split of no gain, which may lead to one of some. rpart does not.
    if (settings_.max_surrogates > 0 && best.gain <= rooms_[crew.leader()].targets.tolerance)
      best = {};
    return best;
  }

  bool is_guarded(const Bud& bud, FeatureId feature) const {
    return !guarded_.empty() && !bud.memorises && has_many_levels(problem_.table.columns[feature]);
  }

  bool is_counted(const Bud& bud, const NodeTargets& targets, FeatureId feature) const {
    return rooms_[0].tally.suits(targets, feature) && !is_guarded(bud, feature);
  }

  RandomKey key_for(const Bud& bud, FeatureId feature) const {
    if (!settings_.random_splits) return {};
    return random_key(settings_.seed, Purpose::kRandomSplit, mix(bud.path) + feature);
  }

  // Leaves no split if the column is constant at the node.
  void search(Bud& bud, const NodeTargets& targets, LiveColumn live, size_t place, size_t worker,
              std::optional<Split>& split) {
    if (!is_counted(bud, targets, live.feature)) {
      split = search_sorted(bud, targets, live, worker);
      return;
    }
    Tally& tally = rooms_[worker].tally;
    tally.search(targets, live.feature, tally.counter().count(targets, live.feature, place),
                 key_for(bud, live.feature), split);
  }

  std::optional<Split> search_sorted(Bud& bud, const NodeTargets& targets, LiveColumn live,
                                     size_t worker) {
    Room& room = rooms_[worker];
    const RandomKey key = key_for(bud, live.feature);
    const SortedColumn column = sorted(bud, live, worker);
    if (column.is_constant()) return std::nullopt;
    const Constraint constraint{sign_of(live.feature), bud.lower, bud.upper};
    if (!is_guarded(bud, live.feature))
      return room.searcher->search(targets, column, constraint, key);
    double& effect =
        bud.effects[size_t(std::ranges::lower_bound(guarded_, live.feature) - guarded_.begin())];
    const auto [reliability, entries] = room.reliability.assess(targets, column, effect);
    if (reliability == 0) return Split{};
    Split split = room.searcher->search(
        targets, {live.feature, column.column, entries, column.rows}, constraint, key);
    // A subset that is drawn at random has not been fitted to the noise.
    if (split && !settings_.random_splits) split.discount = reliability * reliability;
    return split;
  }

  // A few cases are often split into pure halves by the first column, and no later one can win.
  Split search_until_pure(Bud& bud, std::span<const LiveColumn> columns, size_t worker) {
    const NodeTargets& targets = rooms_[worker].targets;
    const double whole = bud.node->impurity * double(problem_.targets) * targets.total.weight;
    Split best;
    std::optional<Split> split;
    for (const LiveColumn live : columns) {
      search(bud, targets, live, kNone, worker, split);
      if (split && split->score() > best.score() + targets.tolerance) best = std::move(*split);
      if (best.score() + targets.tolerance / 2 > whole) break;
    }
    return best;
  }

  // Searches the columns that one pass can count several of, and lists the others in the room.
  void search_together(const Bud& bud, std::span<const LiveColumn> columns, Crew crew) {
    Room& room = rooms_[crew.leader()];
    room.apart.clear();
    Counter& counter = room.tally.counter();
    size_t places[Counter::kMostTogether], count = 0;
    FeatureId features[Counter::kMostTogether];
    for (size_t i = 0; i < columns.size(); ++i) {
      const FeatureId feature = columns[i].feature;
      if (crew.is_alone() && is_counted(bud, room.targets, feature) &&
          counter.joins_others(problem_.table.columns[feature])) {
        places[count] = i, features[count++] = feature;
      } else {
        room.apart.push_back(i);
      }
      if (count == 0 || (count < Counter::kMostTogether && i + 1 < columns.size())) continue;
      counter.count_together(room.targets, {features, count});
      for (size_t k = 0; k < count; ++k) {
        room.tally.search(room.targets, features[k], counter.take(features[k], k),
                          key_for(bud, features[k]), room.splits[places[k]]);
      }
      count = 0;
    }
  }

  // Leaves each column's outcome in the leader's room. The first wins a tie.
  Split search_each(Bud& bud, std::span<const LiveColumn> columns, Crew crew) {
    constexpr size_t kFewCases = 16;
    Room& room = rooms_[crew.leader()];
    const auto suits = [&](LiveColumn live) { return is_counted(bud, room.targets, live.feature); };
    if (!std::ranges::all_of(columns, suits)) room.targets.lay_out();
    if (drawn_ > 0 && bud.cases.size() <= kFewCases)
      return search_until_pure(bud, columns, crew.leader());
    if (room.splits.size() < columns.size()) room.splits.resize(columns.size());
    search_together(bud, columns, crew);
    if (!room.apart.empty()) {
      room.features.clear();
      for (const size_t i : room.apart) room.features.push_back(columns[i].feature);
      room.tally.counter().fetch(room.targets, room.features);
      const size_t count = room.apart.size();
      crew.for_each(count, count * bud.cases.size(), [&](size_t place, size_t worker) {
        const size_t i = room.apart[place];
        search(bud, room.targets, columns[i], worker == crew.leader() ? place : kNone, worker,
               room.splits[i]);
      });
    }
    Split* best = nullptr;
    double to_beat = -kInfinity;
    for (std::optional<Split>& split : std::span(room.splits).first(columns.size())) {
      if (!split || !*split || split->score() <= to_beat) continue;
      best = &*split;
      to_beat = split->score() + room.targets.tolerance;
    }
    return best ? std::move(*best) : Split{};
  }

  Split search_live(Bud& bud, Crew crew) {
    Split best = search_each(bud, bud.columns, crew);
    for (size_t i = bud.width = 0; i < bud.columns.size(); ++i) {
      if (rooms_[crew.leader()].splits[i]) bud.columns[bud.width++] = bud.columns[i];
    }
    bud.columns.resize(bud.width);
    return best;
  }

  // As in scikit-learn, a constant column uses up a draw, and drawing goes on until one splits.
  Split search_drawn(Bud& bud, Crew crew) {
    Room& room = rooms_[crew.leader()];
    std::vector<FeatureId>& deck = room.deck;
    const RandomKey key = random_key(settings_.seed, Purpose::kFeatureSample, bud.path);
    Split best;
    for (size_t count = drawn_; !best && room.swaps.size() < deck.size(); count = 1) {
      room.hand.resize(count);
      for (LiveColumn& live : room.hand) {
        const auto top = static_cast<uint32_t>(room.swaps.size());
        room.swaps.push_back(top + key.draw_below(top, deck.size() - top));
        std::swap(deck[top], deck[room.swaps.back()]);
        live = {deck[top]};
      }
      best = search_each(bud, room.hand, crew);
    }
    for (; !room.swaps.empty(); room.swaps.pop_back()) {
      std::swap(deck[room.swaps.size() - 1], deck[room.swaps.back()]);
    }
    return best;
  }

  LiveColumn live_column(const Bud& bud, size_t index) const {
    return drawn_ > 0 ? LiveColumn{static_cast<FeatureId>(index)} : bud.columns[index];
  }

  // Gives a side to each case that has none yet, if the rule can.
  void route(const Bud& bud, const DraftRule& rule, std::span<uint32_t> sides, size_t worker) {
    const LiveColumn live =
        drawn_ > 0 ? LiveColumn{rule.feature}
                   : *std::ranges::find(bud.columns, rule.feature, &LiveColumn::feature);
    const SortedColumn column = sorted(bud, live, worker);
    for_each_group(column.in_full(rooms_[worker].entries), [&](Entries group) {
      const uint32_t side = rule.branch_of(column.column, group[0].rank);
      for (const Entry entry : group) {
        if (sides[entry.place] == kNone) sides[entry.place] = side;
      }
    });
  }

  // Returns the side for the cases that no rule can place, or kNone to leave them at the node.
  uint32_t add_surrogates(const Bud& bud, Crew crew) {
    Room& room = rooms_[crew.leader()];
    std::vector<DraftRule>& rules = bud.node->rules;
    const SurrogateSearch search(room.targets, room.sides);
    std::vector<std::optional<DraftRule>> found(drawn_ > 0 ? problem_.width() : bud.width);
    crew.for_each(found.size(), bud.cells(), [&](size_t i, size_t worker) {
      const LiveColumn live = live_column(bud, i);
      if (live.feature == rules[0].feature) return;
      found[i] = search.search(sorted(bud, live, worker), rooms_[worker].entries);
    });
    for (std::optional<DraftRule>& rule : found) {
      if (rule) rules.push_back(std::move(*rule));
    }
    std::ranges::sort(rules.begin() + 1, rules.end(), {}, [](const DraftRule& rule) {
      return std::pair(-rule.agreement, rule.feature);
    });
    rules.resize(std::min(rules.size(), settings_.max_surrogates + 1));
    for (size_t i = 1; i < rules.size() && bud.node->saw_missing; ++i) {
      route(bud, rules[i], room.sides, crew.leader());
    }
    return search.majority();
  }

  void divide(Bud& bud, const Split& split, Crew crew, std::vector<Bud>& buds) {
    Room& room = rooms_[crew.leader()];
    Draft& node = *bud.node;
    node.facts.gain = split.gain / double(problem_.targets);
    node.rules.push_back(split.rule());
    const bool directly = lists_.empty() && settings_.max_surrogates == 0 &&
                          problem_.table.columns[split.feature].is_coded();
    node.saw_missing = split.missing_side != kNone;
    const Halves halves =
        directly ? room.regrouper.by_split(bud.cases, problem_.table, split)
                 : room.regrouper.by_sides(bud.cases, find_sides(bud, split, crew), room.sides);
    const uint32_t left_rows = halves.rows[0], right_rows = halves.rows[1];
    node.children.resize(2);
    const auto sprout = [&](size_t side, std::span<Case> cases, std::vector<LiveColumn> columns) {
      return Bud{
          &node.children[side],         cases,     bud.width, std::move(columns), bud.depth + 1,
          mix(2 * bud.path + 1 + side), bud.lower, bud.upper, bud.memorises,      bud.effects};
    };
    Bud left = sprout(0, bud.cases.first(left_rows), bud.columns);
    Bud right = sprout(1, bud.cases.subspan(left_rows, right_rows), std::move(bud.columns));
    if (const int sign = sign_of(split.feature); sign != 0) {
      (sign > 0 ? left : right).upper = (sign > 0 ? right : left).lower = split.middle;
    }
    const double lead = halves.weights[0] - halves.weights[1];
    // A split that only memorises has nothing to say of a level that it has not seen.
    const bool stops = bud.memorises || (lead == 0 && settings_.max_surrogates > 0);
    node.unplaced = split.missing_side != kNone ? split.missing_side
                    : stops                     ? kStopHere
                                                : lead <= 0;
    if (left.depth < settings_.max_depth && !lists_.empty()) {
      crew.for_each(left.columns.size(), left.cells() + right.cells(),
                    [&](size_t i, size_t worker) {
                      divide_list(left.columns[i], right.columns[i], room.sides.data(), left_rows,
                                  right_rows, worker);
                    });
    }
    buds.push_back(std::move(left));
    buds.push_back(std::move(right));
  }

  // Leaves each case's side in the leader's room, and returns that of any which has none.
  uint32_t find_sides(const Bud& bud, const Split& split, Crew crew) {
    Room& room = rooms_[crew.leader()];
    room.sides.assign(bud.cases.size(), kNone);
    route(bud, bud.node->rules[0], room.sides, crew.leader());
    bud.node->saw_missing = std::ranges::count(room.sides, kNone) > 0;
    return settings_.max_surrogates > 0 ? add_surrogates(bud, crew) : split.missing_side;
  }

  // Both begin as the parent's stretch. Each entry is written to both sides, and kept on one.
  void divide_list(LiveColumn& left, LiveColumn& right, const uint32_t* new_places,
                   uint32_t left_rows, uint32_t right_rows, size_t worker) {
    const std::span<Entry> list = stretch_of(left);
    std::vector<Entry>& spare = rooms_[worker].entries;
    if (spare.size() < list.size()) spare.resize(list.size());
    Entry *to_left = list.data(), *to_right = spare.data();
    for (const Entry entry : list) {
      const uint32_t place = new_places[entry.place];
      *to_left = {entry.rank, place};
      *to_right = {entry.rank, place - left_rows};
      to_left += place < left_rows;
      to_right += place - left_rows < right_rows;
    }
    std::copy(spare.data(), to_right, to_left);
    right.begin = left.end = left.begin + static_cast<uint32_t>(to_left - list.data());
    right.end = right.begin + static_cast<uint32_t>(to_right - spare.data());
  }

  Context& context_;
  const Problem& problem_;
  const Settings& settings_;
  const Limits& limits_;
  const size_t drawn_;              // how many columns a node draws, or 0 if it searches them all
  std::vector<FeatureId> guarded_;  // the columns of many levels
  const Information information_{DBL_MIN};
  Lists lists_;
  std::vector<Room> rooms_;
};

}  // namespace

Lists copy_lists(Context& context, const RankedTable& table, std::span<const Case> cases) {
  if (std::ranges::none_of(table.columns, &RankedColumn::listed)) return {};
  std::vector<uint32_t> places(table.rows, kNone);
  for (uint32_t place = 0; place < cases.size(); ++place) places[cases[place].row] = place;
  Lists lists(table.columns.size());
  context.parallel_for(lists.size(), lists.size() * table.rows, [&](size_t feature, size_t) {
    const RankedColumn& column = table.columns[feature];
    if (!column.listed) return;
    std::vector<Entry>& list = lists[feature];
    list.resize(std::min(column.list.size(), cases.size()) + 1);
    size_t count = 0;
    for (const Entry entry : column.list) {
      list[count] = {entry.rank, places[entry.place]};
      count += places[entry.place] != kNone;
    }
    list.resize(count);
  });
  return lists;
}

Lists take_lists(RankedTable& table) {
  Lists lists(table.columns.size());
  for (size_t feature = 0; feature < lists.size(); ++feature) {
    if (table.columns[feature].listed && !table.columns.is_shared(feature))
      lists[feature].swap(table.columns.edit(feature).list);
  }
  return lists;
}

Draft grow_tree(Context& context, const Problem& problem, const Settings& settings,
                const Limits& limits, std::vector<Case> cases, Lists lists) {
  return Grower(context, problem, settings, limits, std::move(lists))
      .grow_tree(cases, {0, problem.width()});
}

std::vector<Draft> grow_stumps(Context& context, const Problem& problem, const Settings& settings,
                               const std::vector<Case>& cases) {
  std::vector<Case> own(problem.table.rows);
  for (RowId row = 0; row < own.size(); ++row) own[row] = problem.case_of(row);
  Limits limits(settings, own, own.size());
  limits.split_rows = 2;
  limits.gain = 0;
  Settings shallow = settings;
  shallow.max_depth = 1;
  shallow.features = Settings::Features::kAmount;
  shallow.max_features = {problem.width(), 1};
  Grower grower(context, problem, shallow, limits, copy_lists(context, problem.table, cases));
  std::vector<Draft> stumps;
  for (size_t feature = 0; feature < problem.width(); ++feature) {
    own = cases;
    stumps.push_back(grower.grow_tree(own, {feature, feature + 1}));
  }
  return stumps;
}

}  // namespace sapwood::cart
