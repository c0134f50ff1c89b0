#include "train/schema_builder.hpp"

#include "support/harness.hpp"
#include "support/machine.hpp"

namespace sapwood::test {
namespace {

using train::ColumnSummary;
using train::Levels;
using Mode = train::SchemaBuilder::Mode;
using enum ColumnKind;

// The parts are dealt out in turn, and every worker must come to the same feature.
void check_joined(const std::vector<ColumnSummary>& parts, Mode mode, const Feature& wanted,
                  const Feature& earlier = {"a"}) {
  for (const size_t size : {size_t{1}, parts.size(), parts.size() + 1}) {
    on_workers(size, [&](Communicator& workers) {
      train::SchemaBuilder builder({{earlier}, true}, mode, "X");
      for (size_t i = workers.rank(); i < parts.size(); i += size) builder.add(0, parts[i]);
      CHECK(std::move(builder).finish(workers).schema.features[0] == wanted);
    });
  }
}

TEST(a_column_that_is_empty_in_one_part_takes_its_kind_from_the_others) {
  check_joined({{kNumber}, {kText, "text", {"b", "Z"}}, {kText, "text", {"é", "b"}}}, Mode::kNew,
               {"a", kText, 0, {"Z", "b", "é"}});
  check_joined({{kDuration}, {kNumber}}, Mode::kNew, {"a", kDuration});
}

TEST(parts_of_different_kinds_are_both_named) {
  train::SchemaBuilder builder({{{"a"}}, true}, Mode::kNew, "X");
  builder.add(0, {kText, "batch 0 holds text", {"b"}});
  builder.add(0, {kNumber, "batch 1 holds int64"});
  SingleWorker single;
  CHECK_THROWS(InvalidInput, "batch 1 holds int64, but batch 0 holds text",
               std::move(builder).finish(single));
}

TEST(declared_levels_are_kept_if_they_are_ordered_or_the_learner_wants_them) {
  const ColumnSummary listed{kText, "text", {"x", "y"}, {"z", "y", "x"}};
  check_joined({listed}, Mode::kNew, {"a", kText, 0, {"x", "y"}});
  check_joined({listed}, Mode::kDeclared, {"a", kText, 0, {"z", "y", "x"}});
  check_joined({{kText, "text", {}, {"M", "L"}, true}, {kText, "text", {}, {"S", "M"}, true}},
               Mode::kNew, {"a", kText, 0, {"S", "M", "L"}, true});
}

TEST(new_levels_follow_an_earlier_model_s) {
  check_joined({{kText, "text", {"z", "c"}}, {kText, "text", {"a"}}}, Mode::kExtend,
               {"a", kText, 0, {"z", "b", "a", "c"}}, {"a", kText, 0, {"z", "b"}});
}

TEST(numbered_levels_sort_by_value_even_where_doubles_cannot_tell_them_apart) {
  const Levels sorted{"-inf",
                      "-100000000000000000001",
                      "-100000000000000000000",
                      "-99999999999999999999",
                      "-2",
                      "1e-05",
                      "0.5",
                      "9",
                      "10",
                      "99999999999999999999",
                      "100000000000000000000",
                      "100000000000000000001",
                      "inf"};
  CHECK_ITEMS(train::sorted_levels({sorted.rbegin(), sorted.rend()}, kNumberCategory), sorted);
}

TEST(orders_that_conflict_or_leave_a_choice_are_refused) {
  CHECK_THROWS(InvalidInput, "disagree", train::merged_order("c", {{"a", "b", "c"}, {"b", "a"}}));
  CHECK_THROWS(InvalidInput, "no part says whether 'b' is below 'c'",
               train::merged_order("c", {{"a", "b"}, {"a", "c"}}));
}

}  // namespace
}  // namespace sapwood::test
