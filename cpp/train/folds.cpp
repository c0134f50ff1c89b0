#include "train/folds.hpp"

#include <cmath>
#include <numeric>

#include "base/radix_sort.hpp"
#include "base/random.hpp"
#include "train/hold_out.hpp"

namespace sapwood::train {
namespace {

using Numbers = std::span<const uint32_t>;

// Where each row stands in the order in which rows are held out, from 0 to just under 1.
using Places = std::vector<double>;

constexpr double kLastPlace = 1 - 1e-9;
constexpr double kLeastPast =
    0.35;  // a further fold in time must learn from this share of the rows

// One more than the greatest of all the workers' numbers.
size_t bound_of(Communicator& workers, Numbers numbers) {
  int64_t bound = numbers.empty() ? 0 : int64_t{std::ranges::max(numbers)} + 1;
  workers.allreduce_max({&bound, 1});
  return static_cast<size_t>(bound);
}

std::vector<int64_t> count_by(Communicator& workers, Numbers numbers) {
  std::vector<int64_t> counts(bound_of(workers, numbers));
  for (const uint32_t number : numbers) ++counts[number];
  workers.allreduce_sum(counts);
  return counts;
}

// For each number, the greatest value(row) among its rows, or 0.
template <class Value>
std::vector<int64_t> max_by(Communicator& workers, Numbers numbers, const Value& value) {
  std::vector<int64_t> greatest(bound_of(workers, numbers));
  for (size_t row = 0; row < numbers.size(); ++row)
    greatest[numbers[row]] = std::max<int64_t>(greatest[numbers[row]], value(row));
  workers.allreduce_max(greatest);
  return greatest;
}

// Replaces each number by the rank of its key, among the numbers whose key is not 0.
RowNumbers ranked_by(Numbers numbers, std::span<const int64_t> keys) {
  std::vector<uint32_t> order, ranks(keys.size());
  for (uint32_t number = 0; number < keys.size(); ++number) {
    if (keys[number] != 0) order.push_back(number);
  }
  radix_sort(order, [&](uint32_t number) { return static_cast<uint64_t>(keys[number]); });
  for (uint32_t rank = 0; rank < order.size(); ++rank) ranks[order[rank]] = rank;
  RowNumbers ranked{{}, order.size()};
  for (const uint32_t number : numbers) ranked.of_row.push_back(ranks[number]);
  return ranked;
}

// The selected rows' groups or times. A query's rows all take the greatest of them.
std::vector<uint32_t> by_whole_query(Communicator& workers, const TrainingSet& set,
                                     const RowMask& rows, Numbers selected) {
  std::vector<uint32_t> values(selected.begin(), selected.end());
  if (!set.queries) return values;
  const SharedArray<uint32_t> queries = select(*set.queries, rows);
  const auto greatest = max_by(workers, queries, [&](size_t row) { return values[row]; });
  for (size_t row = 0; row < values.size(); ++row) values[row] = uint32_t(greatest[queries[row]]);
  return values;
}

// Lays the numbers of each stratum end to end, in this order, and gives a row a point within its
// number. That is staggered from one stratum to the next, or many small strata would all fill the
// same folds. A stratum's last number is in the second half, so that a hold-out leaves it to be
// learnt. The first and the last go to the very ends, so that any cut has rows on both sides.
Places lay_out(Numbers numbers, std::span<const int64_t> sizes, std::span<const uint32_t> order,
               std::span<const int64_t> strata) {
  const auto stratum = [&](uint32_t number) { return strata.empty() ? 0 : size_t(strata[number]); };
  std::vector<double> totals(strata.empty() ? 1 : size_t(std::ranges::max(strata)) + 1);
  std::vector<double> before(totals.size()), points(sizes.size());
  for (const uint32_t number : order) totals[stratum(number)] += double(sizes[number]);
  for (const uint32_t number : order) {
    const auto size = static_cast<double>(sizes[number]);
    const size_t own = stratum(number);
    const double share = (double(own) + 0.5) / double(totals.size());
    points[number] = (before[own] + size * share) / totals[own];
    before[own] += size;
    if (before[own] == totals[own]) points[number] = std::max(points[number], 0.5);
  }
  const auto [first, last] =
      std::ranges::minmax(order, {}, [&](uint32_t number) { return points[number]; });
  points[first] = 0, points[last] = kLastPlace;
  Places places;
  for (const uint32_t number : numbers) places.push_back(points[number]);
  return places;
}

// The groups in random order. A classifier's are stratified, each by the rarest class that it has.
Places group_places(Communicator& workers, const TrainingSet& set, const RowMask& rows,
                    const RowNumbers& groups, uint64_t seed) {
  std::vector<int64_t> strata;
  if (set.classifies() && set.targets.size() == 1) {
    const SharedArray<double> values = select(set.targets[0].values, rows);
    const std::vector<uint32_t> classes(values.begin(), values.end());
    const RowNumbers by_size = ranked_by(classes, count_by(workers, classes));
    strata = max_by(workers, groups.of_row,
                    [&](size_t row) { return uint32_t(by_size.count) - 1 - by_size.of_row[row]; });
  }
  std::vector<uint32_t> order(groups.count);
  std::iota(order.begin(), order.end(), 0);
  const RandomKey key = random_key(seed, Purpose::kGroupFolds);
  radix_sort(order, [&](uint32_t group) { return uint64_t{key.draw(group)}; });
  return lay_out(groups.of_row, count_by(workers, groups.of_row), order, strata);
}

// The latest first.
Places time_places(Communicator& workers, const TrainingSet& set, const RowMask& rows) {
  const std::vector<uint32_t> times = by_whole_query(workers, set, rows, select(*set.time, rows));
  const std::vector<int64_t> sizes = count_by(workers, times);
  std::vector<uint32_t> order;
  for (auto time = static_cast<uint32_t>(sizes.size()); time-- > 0;) {
    if (sizes[time] > 0) order.push_back(time);
  }
  return lay_out(times, sizes, order, {});
}

// Adds the fold in which side(i) tells where the i-th selected row goes, unless a side is empty.
enum class Side { kTraining, kHeldOut, kNeither };

template <class SideOf>
void add_fold(Communicator& workers, const TrainingSet& set, const RowMask& rows,
              const SideOf& side_of, std::vector<FoldMask>& folds) {
  FoldMask fold{RowMask(set.rows()), RowMask(set.rows())};
  int64_t counts[2] = {};
  for (size_t row = 0, next = 0; row < set.rows(); ++row) {
    const Side side = selects(rows, row) ? side_of(next++) : Side::kNeither;
    counts[0] += fold.training[row] = side == Side::kTraining;
    counts[1] += fold.held_out[row] = side == Side::kHeldOut;
  }
  workers.allreduce_sum(counts);
  if (counts[0] > 0 && counts[1] > 0) folds.push_back(std::move(fold));
}

size_t fold_at(double place, double fraction) { return static_cast<size_t>(place / fraction); }

std::vector<FoldMask> shuffled_folds(Context& context, const TrainingSet& set, const RowMask& rows,
                                     FoldOptions options) {
  std::vector<FoldMask> folds;
  RowMask taken(set.rows());
  for (size_t index = 0; index < options.count; ++index) {
    const double share = std::min(double(index + 1) * options.fraction, kLastPlace);
    FoldMask fold{RowMask(set.rows()), choose_hold_out(context, set, rows, share, options.seed)};
    bool holds_out = false;
    for (size_t row = 0; row < set.rows(); ++row) {
      holds_out |= fold.held_out[row] &= !taken[row];
      taken[row] |= fold.held_out[row];
      fold.training[row] = selects(rows, row) && !fold.held_out[row];
    }
    if (context.communicator().allreduce_sum(holds_out) > 0) folds.push_back(std::move(fold));
  }
  return folds;
}

// A binomial draw. Past a few dozen cases it is the normal approximation, from 12 uniform draws.
double held_out_count(double count, double fraction, RandomKey key) {
  constexpr double kFewCases = 50;
  const RowSample cases = row_sample(key, fraction);
  double held = 0;
  if (count <= kFewCases) {
    for (RowId each = 0; each < count; ++each)
      held += cases.draws(each) * std::min(count - each, 1.0);
    return held;
  }
  double normal = -6;
  for (uint32_t i = 0; i < 12; ++i) normal += key.draw(i) * 0x1p-32;
  held = count * fraction + normal * std::sqrt(count * fraction * (1 - fraction));
  return std::clamp(std::round(held), 0.0, count);
}

std::vector<FoldMask> count_folds(Communicator& workers, const TrainingSet& set,
                                  const RowMask& rows, FoldOptions options) {
  const std::vector<RowId> selected = selected_rows(rows, set.rows());
  const size_t before = workers.exclusive_scan(selected.size()).before;
  std::vector<FoldMask> folds;
  for (size_t index = 0; index < options.count; ++index) {
    const RandomKey key = random_key(options.seed, Purpose::kCountFolds, index);
    FoldMask fold{RowMask(set.rows()), RowMask(set.rows())};
    std::vector<double> held(set.rows());
    int64_t counts[2] = {};
    for (size_t i = 0; i < selected.size(); ++i) {
      const RowId row = selected[i];
      held[row] = held_out_count(set.weight(row), options.fraction, {mix(key.state + before + i)});
      counts[0] += fold.training[row] = held[row] < set.weight(row);
      counts[1] += fold.held_out[row] = held[row] > 0;
    }
    fold.held_out_weights = std::move(held);
    workers.allreduce_sum(counts);
    if (counts[0] > 0 && counts[1] > 0) folds.push_back(std::move(fold));
  }
  return folds;
}

std::vector<FoldMask> group_folds(Communicator& workers, const TrainingSet& set,
                                  const RowMask& rows, FoldOptions options) {
  const Places places =
      group_places(workers, set, rows, group_numbers(workers, set, rows), options.seed);
  std::vector<FoldMask> folds;
  for (size_t index = 0; index < options.count; ++index) {
    const auto side = [&](size_t i) {
      return fold_at(places[i], options.fraction) == index ? Side::kHeldOut : Side::kTraining;
    };
    add_fold(workers, set, rows, side, folds);
  }
  return folds;
}

std::vector<FoldMask> forward_folds(Communicator& workers, const TrainingSet& set,
                                    const RowMask& rows, FoldOptions options) {
  const Places places = time_places(workers, set, rows);
  std::vector<FoldMask> folds;
  for (size_t index = 0; index < options.count; ++index) {
    if (index > 0 && double(index + 1) * options.fraction > 1 - kLeastPast) break;
    const auto side = [&](size_t i) {
      const size_t fold = fold_at(places[i], options.fraction);
      return fold == index ? Side::kHeldOut : fold > index ? Side::kTraining : Side::kNeither;
    };
    add_fold(workers, set, rows, side, folds);
  }
  return folds;
}

// Few rows are both late and of a chosen group, so both shares are larger than the one asked for.
// A group that has only late rows costs no training row, and the first fold holds it out as well.
std::vector<FoldMask> forward_group_folds(Communicator& workers, const TrainingSet& set,
                                          const RowMask& rows, FoldOptions options) {
  const RowNumbers groups = group_numbers(workers, set, rows);
  const Places by_group = group_places(workers, set, rows, groups, options.seed);
  const Places by_time = time_places(workers, set, rows);
  const double share =
      std::clamp(1.5 * options.fraction, std::min(0.25, 1 / double(options.count)), 0.5);
  const auto is_early = [&](size_t i) { return by_time[i] >= share; };
  const std::vector<int64_t> has_early_rows = max_by(workers, groups.of_row, is_early);
  std::vector<FoldMask> folds;
  for (size_t index = 0; index < options.count && double(index + 1) * share <= 1; ++index) {
    const auto side = [&](size_t i) {
      if (!has_early_rows[groups.of_row[i]]) return index == 0 ? Side::kHeldOut : Side::kNeither;
      if (fold_at(by_group[i], share) == index)
        return is_early(i) ? Side::kNeither : Side::kHeldOut;
      return is_early(i) ? Side::kTraining : Side::kNeither;
    };
    add_fold(workers, set, rows, side, folds);
  }
  return folds.empty() ? group_folds(workers, set, rows, options) : folds;
}

}  // namespace

FoldMask to_masks(const Fold& fold, size_t rows) {
  FoldMask masks{RowMask(rows), RowMask(rows)};
  for (const RowId row : fold.training) masks.training.at(row) = 1;
  for (const RowId row : fold.held_out) masks.held_out.at(row) = 1;
  return masks;
}

std::vector<FoldMask> validation_folds(Context& context, const TrainingSet& set,
                                       const RowMask& rows, FoldOptions options) {
  Communicator& workers = context.communicator();
  if (set.weights_are_counts) {
    if (auto folds = count_folds(workers, set, rows, options); !folds.empty()) return folds;
  }
  if (!set.groups && !set.time) return shuffled_folds(context, set, rows, options);
  const auto divide = !set.time ? group_folds : set.groups ? forward_group_folds : forward_folds;
  std::vector<FoldMask> folds = divide(workers, set, rows, options);
  require_folds(set, !folds.empty());
  return folds;
}

void require_folds(const TrainingSet& set, bool has_folds) {
  if (has_folds) return;
  fail("the rows of ", set.name, " that have weight ",
       set.groups ? "are all in one group" : "all have one time", ", so none can be held out.");
}

RowNumbers cross_fitting_folds(Context& context, const TrainingSet& set, const RowMask& rows,
                               size_t count, uint64_t seed) {
  Communicator& workers = context.communicator();
  const Places places =
      set.groups ? group_places(workers, set, rows, group_numbers(workers, set, rows), seed)
                 : time_places(workers, set, rows);
  std::vector<uint32_t> folds;
  for (const double place : places) folds.push_back(uint32_t(fold_at(place, 1 / double(count))));
  return ranked_by(folds, max_by(workers, folds, [&](size_t row) { return folds[row] + 1; }));
}

RowNumbers group_numbers(Communicator& workers, const TrainingSet& set, const RowMask& rows) {
  const auto by_first_row = [&](Numbers groups) {
    const auto [before, all] = workers.exclusive_scan(groups.size());
    std::vector<int64_t> firsts =
        max_by(workers, groups, [&](size_t row) { return int64_t(all - before - row); });
    for (int64_t& first : firsts) first = first == 0 ? 0 : int64_t(all) + 1 - first;
    return ranked_by(groups, firsts);
  };
  const RowNumbers groups = by_first_row(select(*set.groups, rows));
  return set.queries ? by_first_row(by_whole_query(workers, set, rows, groups.of_row)) : groups;
}

}  // namespace sapwood::train
