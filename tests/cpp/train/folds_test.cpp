#include "train/folds.hpp"

#include <set>

#include "base/random.hpp"
#include "support/harness.hpp"
#include "support/machine.hpp"
#include "train/statistic_folds.hpp"

namespace sapwood::test {
namespace {

using namespace train;

constexpr size_t kRows = 1200;
constexpr FoldOptions kFive{0.2, 5, 3};

template <class ValueOf>
SharedArray<uint32_t> column(const ValueOf& value_of) {
  std::vector<uint32_t> values(kRows);
  for (uint32_t row = 0; row < kRows; ++row) values[row] = static_cast<uint32_t>(value_of(row));
  return values;
}

// Values below `count`, in no order.
SharedArray<uint32_t> scattered(size_t count, uint64_t seed) {
  return column([&](uint32_t row) { return RandomKey{mix(seed)}.draw_below(row, count); });
}

TrainingSet plain_set() { return {"X", nullptr, nullptr, {{"y", std::vector<double>(kRows)}}}; }

void label(TrainingSet& set, const SharedArray<uint32_t>& classes) {
  set.targets[0].values = std::vector<double>(classes.begin(), classes.end());
  set.targets[0].classes = {Levels(std::ranges::max(classes) + 1), "int64"};
}

// Every kind of fold that honours something: by groups, by time, by both, and with queries.
std::vector<TrainingSet> related_sets() {
  std::vector<TrainingSet> sets(5, plain_set());
  sets[0].groups = sets[2].groups = sets[3].groups = scattered(90, 1);
  sets[1].time = sets[2].time = sets[4].time = scattered(50, 2);
  label(sets[3], scattered(3, 3));
  sets[4].queries = column([](uint32_t row) { return row / 7; });
  return sets;
}

std::vector<FoldMask> folds_of(const TrainingSet& set, FoldOptions options = kFive,
                               const RowMask& rows = {}) {
  Context context({});
  return validation_folds(context, set, rows, options);
}

RowNumbers cross_fitting(const TrainingSet& set, size_t count = 5) {
  Context context({});
  return cross_fitting_folds(context, set, {}, count, 3);
}

std::set<uint32_t> values_in(const SharedArray<uint32_t>& values, const RowMask& rows) {
  const SharedArray<uint32_t> some = select(values, rows);
  return {some.begin(), some.end()};
}

size_t count_of(const RowMask& rows) { return static_cast<size_t>(std::ranges::count(rows, 1)); }

void check_apart(const SharedArray<uint32_t>& values, const FoldMask& fold) {
  const std::set<uint32_t> learnt = values_in(values, fold.training);
  for (const uint32_t value : values_in(values, fold.held_out)) CHECK(!learnt.contains(value));
}

void check_later(const SharedArray<uint32_t>& time, const FoldMask& fold) {
  CHECK_LT(*values_in(time, fold.training).rbegin(), *values_in(time, fold.held_out).begin());
}

// The folds of just the selected rows are those of `whole`, in those rows.
void check_same(const std::vector<FoldMask>& part, const std::vector<FoldMask>& whole,
                const RowMask& rows) {
  CHECK_EQ(part.size(), whole.size());
  for (size_t i = 0; i < part.size(); ++i) {
    CHECK_ITEMS(part[i].training, select(SharedArray<uint8_t>(RowMask(whole[i].training)), rows));
    CHECK_ITEMS(part[i].held_out, select(SharedArray<uint8_t>(RowMask(whole[i].held_out)), rows));
  }
}

TEST(each_group_is_held_out_whole_and_once) {
  const TrainingSet set = related_sets()[0];
  const std::vector<FoldMask> folds = folds_of(set);
  CHECK_EQ(folds.size(), 5);
  std::vector<int> times(kRows);
  for (const FoldMask& fold : folds) {
    check_apart(*set.groups, fold);
    CHECK_NEAR(count_of(fold.held_out), 240, 25);
    CHECK_EQ(count_of(fold.training) + count_of(fold.held_out), kRows);
    for (size_t row = 0; row < kRows; ++row) times[row] += fold.held_out[row];
  }
  CHECK_ITEMS(times, std::vector<int>(kRows, 1));
  CHECK(folds_of(set, {0.2, 1, 4})[0].held_out != folds[0].held_out);
}

TEST(folds_in_time_learn_from_strictly_earlier_rows) {
  const TrainingSet set = related_sets()[1];
  const std::vector<FoldMask> folds = folds_of(set);
  CHECK_EQ(folds.size(), 3);
  RowMask rest(kRows, 1);
  for (const FoldMask& fold : folds) {
    check_later(*set.time, fold);
    CHECK_NEAR(count_of(fold.held_out), 240, 35);
    for (size_t row = 0; row < kRows; ++row)
      CHECK_EQ(fold.training[row] + fold.held_out[row], rest[row]);
    rest = fold.training;
  }
}

TEST(with_groups_and_time_held_out_rows_are_both_new_and_later) {
  const TrainingSet set = related_sets()[2];
  const std::vector<FoldMask> folds = folds_of(set);
  CHECK_LT(1, folds.size());
  for (const FoldMask& fold : folds) check_apart(*set.groups, fold), check_later(*set.time, fold);
}

TEST(groups_that_follow_one_another_in_time_hold_out_the_latest) {
  TrainingSet set = plain_set();
  set.groups = column([](uint32_t row) { return row / 12; });
  set.time = column([](uint32_t row) { return row; });
  const FoldMask fold = folds_of(set)[0];
  check_apart(*set.groups, fold), check_later(*set.time, fold);
  CHECK(fold.held_out.back());
  CHECK_LT(500, count_of(fold.training));
}

TEST(a_query_is_never_divided) {
  TrainingSet set = related_sets()[4];
  for (const FoldMask& fold : folds_of(set)) check_apart(*set.queries, fold);
  set.time.reset();
  for (const FoldMask& fold : folds_of(set)) check_apart(*set.queries, fold);
  set.groups = column([](uint32_t row) { return row / 21; });
  for (const FoldMask& fold : folds_of(set))
    check_apart(*set.queries, fold), check_apart(*set.groups, fold);
  set.groups = scattered(90, 1);
  for (const FoldMask& fold : folds_of(set)) check_apart(*set.queries, fold);
}

TEST(groups_with_a_rare_class_are_spread_over_the_folds) {
  TrainingSet set = plain_set();
  set.groups = column([](uint32_t row) { return row / 6; });
  const SharedArray<uint32_t> classes = column([](uint32_t row) { return row % 120 == 0; });
  label(set, classes);
  for (const FoldMask& fold : folds_of(set))
    CHECK_EQ(std::ranges::count(select(classes, fold.held_out), 1u), 2);
}

TEST(many_classes_of_two_groups_each_fill_every_fold_and_are_all_learnt) {
  TrainingSet set = plain_set();
  set.groups = column([](uint32_t row) { return row / 10; });
  const SharedArray<uint32_t> classes = column([](uint32_t row) { return row / 20; });
  label(set, classes);
  const std::vector<FoldMask> folds = folds_of(set);
  CHECK_EQ(folds.size(), 5);
  for (const FoldMask& fold : folds) {
    CHECK_NEAR(count_of(fold.held_out), 240, 20);
    CHECK_EQ(values_in(classes, fold.training).size(), 60);
  }
}

TEST(two_groups_or_two_times_are_enough_however_unequal) {
  for (const uint32_t first : {1, 600, 1199}) {
    const Note note("the first has ", first, " rows");
    TrainingSet by_group = plain_set(), by_time = plain_set();
    by_group.groups = by_time.time = column([&](uint32_t row) { return row >= first; });
    for (const bool classifies : {false, true}) {
      if (classifies) label(by_group, *by_group.groups);
      check_apart(*by_group.groups, folds_of(by_group, {0.1, 1, 3}).at(0));
      CHECK_EQ(cross_fitting(by_group).count, 2);
    }
    CHECK_EQ(count_of(folds_of(by_time).at(0).training), first);
    CHECK_EQ(cross_fitting(by_time).count, 2);
  }
}

TEST(one_group_or_one_time_cannot_be_held_out) {
  TrainingSet by_group = plain_set(), by_time = plain_set();
  by_group.groups = by_time.time = column([](uint32_t row) { return row == 0; });
  RowMask rows(kRows, 1);
  rows[0] = 0;
  CHECK_THROWS(std::exception, "all in one group", folds_of(by_group, kFive, rows));
  CHECK_THROWS(std::exception, "all have one time", folds_of(by_time, kFive, rows));
  Context context({});
  CHECK_EQ(cross_fitting_folds(context, by_group, rows, 5, 3).count, 1);
  CHECK_EQ(statistic_folds(context, by_time, rows, 3).count, 0);
}

TEST(rows_that_are_not_selected_are_as_if_absent) {
  for (const TrainingSet& set : related_sets()) {
    RowMask rows(kRows);
    const SharedArray<uint32_t> ranks = set.groups ? *set.groups : *set.time;
    for (size_t row = 0; row < kRows; ++row) rows[row] = row % 3 != 0 && ranks[row] % 4 != 1;
    const std::vector<FoldMask> folds = folds_of(set, kFive, rows);
    check_same(folds_of(select_targets(set, rows)), folds, rows);
    for (const FoldMask& fold : folds) {
      for (size_t row = 0; row < kRows; ++row)
        CHECK_LE(fold.training[row] + fold.held_out[row], rows[row]);
    }
  }
}

TEST(the_names_of_the_groups_do_not_matter) {
  for (const TrainingSet& set : related_sets()) {
    if (!set.groups) continue;
    TrainingSet renamed = set;
    renamed.groups = column([&](uint32_t row) { return (*set.groups)[row] * 37 % 101; });
    check_same(folds_of(renamed), folds_of(set), {});
    CHECK_ITEMS(cross_fitting(renamed).of_row, cross_fitting(set).of_row);
  }
}

TEST(folds_for_cross_fitting_are_whole_groups_or_consecutive_periods) {
  const std::vector<TrainingSet> sets = related_sets();
  const RowNumbers by_group = cross_fitting(sets[2], 4), by_time = cross_fitting(sets[1], 4);
  for (uint32_t fold = 0; fold < 4; ++fold) {
    CHECK_NEAR(std::ranges::count(by_group.of_row, fold), 300, 25);
    CHECK_NEAR(std::ranges::count(by_time.of_row, fold), 300, 35);
  }
  for (size_t a = 0; a < kRows; a += 7) {
    for (size_t b = 0; b < kRows; ++b) {
      CHECK((*sets[2].groups)[a] != (*sets[2].groups)[b] ||
            by_group.of_row[a] == by_group.of_row[b]);
      CHECK((*sets[1].time)[a] < (*sets[1].time)[b] || by_time.of_row[a] <= by_time.of_row[b]);
    }
  }
}

TEST(any_division_among_workers_gives_the_same_folds) {
  constexpr size_t kEnds[] = {0, 0, 100, 703, kRows};  // the first has no rows
  std::vector<TrainingSet> sets = related_sets();
  sets.push_back(plain_set());
  for (const TrainingSet& set : sets) {
    Context single({});
    const std::vector<FoldMask> expected = folds_of(set);
    RelatedFolds of_statistics = statistic_folds(single, set, {}, 3);
    const SharedArray<uint8_t> of_row(std::move(of_statistics.of_row));
    on_workers(4, [&](Communicator& workers) {
      RowMask rows(kRows);
      std::fill(rows.data() + kEnds[workers.rank()], rows.data() + kEnds[workers.rank() + 1], 1);
      const TrainingSet own = select_targets(set, rows);
      Context context({.communicator = &workers});
      check_same(validation_folds(context, own, {}, kFive), expected, rows);
      const RelatedFolds found = statistic_folds(context, own, {}, 3);
      CHECK_ITEMS(found.of_row, select(of_row, rows));
      CHECK_EQ(found.count, of_statistics.count);
      CHECK_EQ(found.largest_group, of_statistics.largest_group);
    });
  }
}

}  // namespace
}  // namespace sapwood::test
