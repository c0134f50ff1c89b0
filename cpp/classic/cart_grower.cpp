// A node owns a stretch of the cases and of each column's list. Splitting it regroups both in place
// and renumbers the places, so what a small node reads is small too, and close together.
#include "classic/cart_grower.hpp"

#include <cfloat>

#include "classic/cart_surrogates.hpp"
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
  std::vector<LiveColumn> columns;
  size_t depth = 0;
  uint64_t path = 0;                             // seeds the node's random draws
  double lower = -kInfinity, upper = kInfinity;  // on its value

  size_t cells() const { return cases.size() * (columns.size() + 1); }
};

class Grower {
 public:
  Grower(Context& context, const Problem& problem, const Settings& settings, const Limits& limits,
         Lists lists)
      : context_(context),
        problem_(problem),
        settings_(settings),
        limits_(limits),
        lists_(std::move(lists)) {
    for (size_t worker = 0; worker < context.threads(); ++worker) {
      rooms_.push_back(
          {{problem, settings.criterion, information_}, make_searcher(problem, settings, limits)});
    }
  }

  Draft grow_tree(std::span<Case> cases, Range features) {
    Draft root;
    Bud bud{&root, cases, {}};
    for (auto feature = FeatureId(features.begin); feature < features.end; ++feature) {
      bud.columns.push_back({feature, 0, static_cast<uint32_t>(lists_[feature].size())});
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
    std::vector<Split> splits = {};
    std::vector<uint8_t> constant = {};
    std::vector<uint32_t> sides = {};
    std::vector<Case> cases = {};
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
      return std::pair(a.split.gain, b.age) < std::pair(b.split.gain, a.age);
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

  SortedColumn sorted(const Bud& bud, LiveColumn live, size_t worker) {
    const RankedColumn& column = problem_.table.columns[live.feature];
    const Entries entries =
        column.listed ? Entries(lists_[live.feature]).subspan(live.begin, live.end - live.begin)
                      : rooms_[worker].sorter.sort(column, bud.cases);
    return {live.feature, column, entries, bud.cases.size()};
  }

  int sign_of(FeatureId feature) const {
    return problem_.extras.monotone.empty() ? 0 : problem_.extras.monotone[feature];
  }

  // With two classes the bounds are on the share of the second.
  void bound_value(const Bud& bud) const {
    std::vector<NodeValue>& values = bud.node->values;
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
    Split best = search_columns(bud, crew);
    const double tolerance = room.targets.tolerance;
    // scikit-learn makes a split of no gain, which may lead to one of some. rpart does not.
    if (settings_.max_surrogates > 0 && best.gain <= tolerance) return {};
    if (!best) return {};
    best.gain = best.gain > tolerance ? best.gain : 0;
    return best.gain + tolerance < limits_.gain * double(problem_.targets) ? Split{} : best;
  }

  Split search_columns(Bud& bud, Crew crew) {
    Room& room = rooms_[crew.leader()];
    std::vector<LiveColumn>& columns = bud.columns;
    const size_t wanted = settings_.searched_features(problem_.width());
    if (wanted < problem_.width()) {
      const RandomKey key = random_key(settings_.seed, Purpose::kFeatureSample, bud.path);
      std::ranges::sort(columns, {}, [&](LiveColumn live) { return key.draw(live.feature); });
    }
    room.splits.resize(columns.size());
    room.constant.assign(columns.size(), false);
    Split* best = nullptr;
    for (size_t done = 0, searched = 0; done < columns.size() && (searched < wanted || !best);) {
      const size_t count =
          std::min(searched < wanted ? wanted - searched : 1, columns.size() - done);
      crew.for_each(count, count * bud.cases.size(), [&](size_t i, size_t worker) {
        const SortedColumn column = sorted(bud, columns[done + i], worker);
        room.constant[done + i] = column.is_constant();
        if (room.constant[done + i]) return;
        const RandomKey key =
            settings_.random_splits
                ? random_key(settings_.seed, Purpose::kRandomSplit, mix(bud.path) + column.feature)
                : RandomKey{};
        room.splits[done + i] = rooms_[worker].searcher->search(
            room.targets, column, {sign_of(column.feature), bud.lower, bud.upper}, key);
      });
      for (const size_t end = done + count; done < end; ++done) {
        if (room.constant[done]) continue;
        ++searched;
        Split& split = room.splits[done];
        if (split && (!best || split.gain > best->gain + room.targets.tolerance)) best = &split;
      }
    }
    size_t kept = 0;
    for (size_t i = 0; i < columns.size(); ++i) {
      if (!room.constant[i]) columns[kept++] = columns[i];
    }
    columns.resize(kept);
    return best ? std::move(*best) : Split{};
  }

  // Gives a side to each case that has none yet, if the rule can.
  void route(const Bud& bud, const DraftRule& rule, std::span<uint32_t> sides, size_t worker) {
    const LiveColumn live = *std::ranges::find(bud.columns, rule.feature, &LiveColumn::feature);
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
    std::vector<std::optional<DraftRule>> found(bud.columns.size());
    crew.for_each(found.size(), bud.cells(), [&](size_t i, size_t worker) {
      if (bud.columns[i].feature == rules[0].feature) return;
      found[i] = search.search(sorted(bud, bud.columns[i], worker), rooms_[worker].entries);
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
    room.sides.assign(bud.cases.size(), kNone);
    route(bud, node.rules[0], room.sides, crew.leader());
    node.saw_missing = std::ranges::count(room.sides, kNone) > 0;
    const uint32_t rest =
        settings_.max_surrogates > 0 ? add_surrogates(bud, crew) : split.missing_side;

    const auto [left_rows, right_rows] = regroup_cases(bud.cases, rest, room);
    node.children.resize(2);
    Bud left{&node.children[0], bud.cases.first(left_rows), std::move(bud.columns),
             bud.depth + 1,     mix(2 * bud.path + 1),      bud.lower,
             bud.upper};
    Bud right{&node.children[1],
              bud.cases.subspan(left_rows, right_rows),
              left.columns,
              bud.depth + 1,
              mix(2 * bud.path + 2),
              bud.lower,
              bud.upper};
    if (const int sign = sign_of(split.feature); sign != 0) {
      (sign > 0 ? left : right).upper = (sign > 0 ? right : left).lower = split.middle;
    }
    const double lead = weight_of(left.cases) - weight_of(right.cases);
    node.unplaced = split.missing_side != kNone                 ? split.missing_side
                    : lead == 0 && settings_.max_surrogates > 0 ? kStopHere
                                                                : lead <= 0;
    if (left.depth < settings_.max_depth) {
      crew.for_each(left.columns.size(), left.cells() + right.cells(),
                    [&](size_t i, size_t worker) {
                      divide_list(left.columns[i], right.columns[i], room.sides.data(), left_rows,
                                  right_rows, worker);
                    });
    }
    buds.push_back(std::move(left));
    buds.push_back(std::move(right));
  }

  // Puts the left cases first, then the right, and then any that stay. It turns each case's side
  // into its new place, and returns the sizes of the two sides.
  static std::pair<uint32_t, uint32_t> regroup_cases(std::span<Case> cases, uint32_t rest,
                                                     Room& room) {
    uint32_t left = 0, right = 0;
    for (uint32_t& side : room.sides) {
      side = std::min(side == kNone ? rest : side, 2u);
      left += side == 0;
      right += side == 1;
    }
    room.cases.assign(cases.begin(), cases.end());
    uint32_t next[] = {0, left, left + right};
    for (size_t place = 0; place < cases.size(); ++place) {
      room.sides[place] = next[room.sides[place]]++;
      cases[room.sides[place]] = room.cases[place];
    }
    return {left, right};
  }

  // Both begin as the parent's stretch. Each entry is written to both sides, and kept on one.
  void divide_list(LiveColumn& left, LiveColumn& right, const uint32_t* new_places,
                   uint32_t left_rows, uint32_t right_rows, size_t worker) {
    const std::span<Entry> list =
        std::span(lists_[left.feature]).subspan(left.begin, left.end - left.begin);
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
  const Information information_{DBL_MIN};
  Lists lists_;
  std::vector<Room> rooms_;
};

}  // namespace

Lists copy_lists(const RankedTable& table, std::span<const Case> cases) {
  std::vector<uint32_t> places(table.rows, kNone);
  for (uint32_t place = 0; place < cases.size(); ++place) places[cases[place].row] = place;
  Lists lists;
  for (const RankedColumn& column : table.columns) {
    std::vector<Entry>& list = lists.emplace_back();
    list.reserve(std::min(column.list.size(), cases.size()));
    for (const Entry entry : column.list) {
      if (places[entry.place] != kNone) list.push_back({entry.rank, places[entry.place]});
    }
  }
  return lists;
}

Lists take_lists(RankedTable& table) {
  Lists lists;
  for (RankedColumn& column : table.columns) lists.push_back(std::exchange(column.list, {}));
  return lists;
}

Draft grow_tree(Context& context, const Problem& problem, const Settings& settings,
                std::vector<Case> cases, Lists lists) {
  const Limits limits(settings, cases);
  return Grower(context, problem, settings, limits, std::move(lists))
      .grow_tree(cases, {0, problem.width()});
}

std::vector<Draft> grow_stumps(Context& context, const Problem& problem, const Settings& settings,
                               const std::vector<Case>& cases) {
  std::vector<Case> own(problem.table.rows);
  for (RowId row = 0; row < own.size(); ++row) own[row] = problem.case_of(row);
  Limits limits(settings, own);
  limits.split_rows = 2;
  limits.gain = 0;
  Settings shallow = settings;
  shallow.max_depth = 1;
  Grower grower(context, problem, shallow, limits, copy_lists(problem.table, cases));
  std::vector<Draft> stumps;
  for (size_t feature = 0; feature < problem.width(); ++feature) {
    own = cases;
    stumps.push_back(grower.grow_tree(own, {feature, feature + 1}));
  }
  return stumps;
}

}  // namespace sapwood::cart
