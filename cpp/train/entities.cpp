#include "train/entities.hpp"

#include <cmath>

namespace sapwood::train {
namespace {

constexpr size_t kSearchRows = 32'768, kMostMoves = 10;
constexpr size_t kLeastEntities = 20;
constexpr double kLeastExplained = 0.05, kLeastEffectiveGroups = 8;

// Rows count as related if they have this share of the correlation within a group.
constexpr double kRelatedShare = 0.2, kSmoothShare = 0.35;

using Key = std::set<size_t>;  // places in ResidualTable::columns
using Hashes = std::vector<uint64_t>;

Key toggled(Key key, size_t place) {
  if (!key.erase(place)) key.insert(place);
  return key;
}

// The hashes of toggled(key, place), given those of `key`.
Hashes toggled(const ResidualTable& table, Hashes hashes, const Key& key, size_t place) {
  const SampleColumn& column = table.columns[place];
  const uint64_t sign = key.contains(place) ? ~uint64_t{0} : 1;
  for (size_t row = 0; row < hashes.size(); ++row)
    hashes[row] += sign * bin_hash(column.feature, column.bins[row]);
  return hashes;
}

Hashes hashes_of(const ResidualTable& table, const Key& key) {
  Hashes hashes(table.rows);
  for (const size_t place : key) hashes = toggled(table, std::move(hashes), {}, place);
  return hashes;
}

// Calls score(groups) for each key that has one column more or less.
template <class Score>
std::vector<double> score_neighbours(Context& context, const ResidualTable& table, const Key& key,
                                     const Score& score) {
  const Hashes hashes = hashes_of(table, key);
  std::vector<double> scores(table.columns.size());
  context.parallel_for(scores.size(), scores.size() * table.rows * 20, [&](size_t place, size_t) {
    scores[place] = score(number_distinct(toggled(table, hashes, key, place)));
  });
  return scores;
}

// Adds or removes one column at a time, while that explains clearly more.
Key climb(Context& context, const ResidualTable& table, Key key) {
  const auto explained = [&](const RowNumbers& groups) {
    return groups.count < 2 ? -1 : table.dependence(groups).explained;
  };
  double best = explained(number_distinct(hashes_of(table, key)));
  for (size_t move = 0; move < kMostMoves; ++move) {
    const std::vector<double> scores = score_neighbours(context, table, key, explained);
    const auto top = std::ranges::max_element(scores);
    if (!(*top > best + 0.03 * std::abs(best))) break;
    best = *top, key = toggled(std::move(key), size_t(top - scores.begin()));
  }
  return key;
}

// A few coarse columns show nothing until most of the key is there. So the search starts from no
// column, from all the coarse ones, and from those that neighbouring rows tend to share.
std::set<Key> starting_keys(const ResidualTable& table) {
  Key coarse, shared;
  for (size_t place = 0; place < table.columns.size(); ++place) {
    const SampleColumn& column = table.columns[place];
    double repeats = 0;
    for (size_t row = 1; row < table.rows; ++row)
      repeats += column.bins[row] == column.bins[row - 1];
    if (repeats / double(table.rows) > 0.3 + 0.7 * column.agreement) shared.insert(place);
    if (column.agreement > 0.02) coarse.insert(place);
  }
  return {{}, coarse, shared};
}

// The search likes columns that change slowly within an entity, and those would divide it.
Key without_changing_columns(const ResidualTable& table, Key key) {
  while (key.size() > 1) {
    const Hashes hashes = hashes_of(table, key);
    const RowNumbers groups = number_distinct(hashes);
    const double correlation = table.dependence(groups).correlation;
    std::pair<double, size_t> closest{0, 0};
    for (const size_t place : key) {
      const RowNumbers coarser = number_distinct(toggled(table, hashes, key, place));
      closest = std::max(closest, {table.correlation_across(groups, coarser), place});
    }
    if (closest.first <= kRelatedShare * std::max(correlation, 0.0)) break;
    key.erase(closest.second);
  }
  return key;
}

// Whether rows are also related to those in the next bin of one of the key's columns.
bool is_smooth(const ResidualTable& table, const Key& key, const RowNumbers& groups,
               double correlation) {
  const Hashes hashes = hashes_of(table, key);
  return std::ranges::any_of(key, [&](size_t place) {
    const SampleColumn& column = table.columns[place];
    if (!column.is_ordered) return false;
    Hashes merged = toggled(table, hashes, key, place);
    for (size_t row = 0; row < table.rows; ++row)
      merged[row] += bin_hash(column.feature, BinId((column.bins[row] + 1) / 2));
    // Under a key of several columns few groups have such neighbours, and chance must be ruled out.
    const double standard_errors = key.size() > 1 ? 2.5 : 0;
    return table.correlation_across(groups, number_distinct(merged), standard_errors) >
           kSmoothShare * correlation;
  });
}

// Adds the columns that are all but constant within the groups.
Key with_constant_columns(Context& context, const ResidualTable& table, Key key, size_t groups) {
  const std::vector<double> counts = score_neighbours(
      context, table, key, [](const RowNumbers& finer) { return double(finer.count); });
  const double allowed = 0.1 * double(std::min(groups, table.rows - groups));
  for (size_t place = 0; place < counts.size(); ++place) {
    if (counts[place] <= double(groups) + allowed) key.insert(place);
  }
  return key;
}

bool repeats_beyond_chance(const ResidualTable& table, const Key& key, size_t groups) {
  Hashes hashes(table.rows);
  for (const size_t place : key) {
    const SampleColumn& column = table.columns[place];
    const std::vector<RowId> order = permutation(table.rows, {mix(table.key.state + place)});
    for (size_t row = 0; row < table.rows; ++row)
      hashes[row] += bin_hash(column.feature, column.bins[order[row]]);
  }
  const size_t by_chance = number_distinct(hashes).count;
  return 5 * groups < 3 * by_chance || table.rows - groups > 3 * (table.rows - by_chance);
}

// A category, or else the number that matters least as a number. Its bins may hold several ids.
FeatureId id_among(const ResidualTable& table, const Key& key, size_t groups) {
  const SampleColumn* best = nullptr;
  const auto cost = [](const SampleColumn* x) { return std::pair(x->is_ordered, x->main_effect); };
  for (const size_t place : key) {
    const SampleColumn& column = table.columns[place];
    const bool fills_bins = column.is_ordered && column.distinct >= 200;
    if (column.is_date || (10 * column.distinct < 9 * groups && !fills_bins)) continue;
    if (!best || cost(&column) < cost(best)) best = &column;
  }
  return best ? best->feature : kNone;
}

std::optional<Entities> entities_of(Context& context, const ResidualTable& table, const Key& key) {
  RowNumbers groups = number_distinct(hashes_of(table, key));
  const Dependence within = table.dependence(groups);
  if (groups.count < kLeastEntities || within.groups < kLeastEffectiveGroups ||
      within.explained < std::max(kLeastExplained, 25 / double(table.rows)) ||
      is_smooth(table, key, groups, within.correlation)) {
    return {};
  }
  const Key whole = with_constant_columns(context, table, key, groups.count);
  const bool is_id = key.size() == 1 && groups.count >= kLeastIds;
  if (!is_id && !repeats_beyond_chance(table, whole, groups.count)) return {};
  const FeatureId id = id_among(table, whole, groups.count);
  Entities entities{std::move(groups), {}, id, within.explained};
  for (const size_t place : whole) entities.key.push_back(table.columns[place].feature);
  return entities;
}

}  // namespace

std::optional<Entities> find_entities(Context& context, const ResidualTable& table) {
  if (table.columns.empty()) return {};
  const ResidualTable some = table.runs(kSearchRows);
  std::set<Key> keys;
  for (const Key& start : starting_keys(some)) {
    const Key found = climb(context, some, start);
    if (some.dependence(number_distinct(hashes_of(some, found))).explained > kLeastExplained / 5)
      keys.insert(without_changing_columns(some, found));
  }
  for (size_t place = 0; place < table.columns.size(); ++place) {
    const SampleColumn& column = some.columns[place];
    if (column.distinct < kLeastEntities) continue;
    const RowNumbers bins{{column.bins.begin(), column.bins.end()}, column.ranks.size()};
    if (some.dependence(bins).explained > kLeastExplained / 5) keys.insert({place});
  }
  std::optional<Entities> best;
  for (const Key& key : keys) {
    std::optional<Entities> found = entities_of(context, table, key);
    if (found && (!best || found->explained > best->explained)) best = std::move(found);
  }
  return best;
}

}  // namespace sapwood::train
