#include "base/parameters.hpp"

#include "support/harness.hpp"

namespace sapwood::test {
namespace {

constexpr Doc kDoc = "A parameter.";

ParameterReader given(Value value) { return ParameterReader(Parameters{{"p", std::move(value)}}); }

TEST(a_refused_value_is_shown_with_its_name_and_what_is_allowed) {
  CHECK_THROWS(InvalidInput, "p is 1, but it must be True or False",
               given(1).flag("p", false, kDoc));
  CHECK_THROWS(InvalidInput, "p is 0.0, but it must be a number in (0, 1]",
               given(0.0).real("p", 1, kFraction, kDoc));
  CHECK_THROWS(InvalidInput, "p is 2.0, but it must be an integer from 1 to 9",
               given(2.0).count("p", 1, {1, 9}, kDoc));
  CHECK_THROWS(InvalidInput, "p is 'auto', but it must be 'a' or 'b'",
               given("auto").choice("p", "a", {"a", "b"}, kDoc));
  CHECK_THROWS(InvalidInput, "p is 0, but it must be an integer of at least 1 or 'auto' or None",
               given(0).limit("p", tuned(5), 1, kDoc));
  CHECK_THROWS(InvalidInput, "p is True, but it must be names",
               given(true).read({"p", {}, {.lists = "names"}, kDoc}));
}

TEST(values_outside_a_range_or_of_another_type_are_refused) {
  for (const Value& bad :
       {Value(kNaN), Value(kInfinity), Value(-1), Value(true), Value("1"), Value()}) {
    CHECK_THROWS(InvalidInput, "p is ", given(bad).real("p", 1, kNotNegative, kDoc));
    CHECK_THROWS(InvalidInput, "p is ", given(bad).count("p", 1, {0}, kDoc));
  }
  CHECK_THROWS(InvalidInput, "p is 10", given(10).count("p", 1, {1, 9}, kDoc));
  CHECK_EQ(given(9).count("p", 1, {1, 9}, kDoc), 9);
  CHECK_EQ(given(1).real("p", 0.5, kFraction, kDoc), 1.0);
}

TEST(a_name_that_nothing_reads_is_refused) {
  ParameterReader in(Parameters{{"max_dpeth", 3}});
  in.limit("max_depth", 6, 1, kDoc);
  CHECK_THROWS(InvalidInput, "no parameter named 'max_dpeth'", in.finish());
}

TEST(the_values_in_force_have_defaults_and_auto_resolved) {
  ParameterReader in({{"rate", 1}, {"depth", "auto"}, {"leaves", {}}});
  in.real("rate", 0.1, kPositive, kDoc);
  in.flag("stop", true, kDoc);
  CHECK(in.limit("depth", tuned(6), 1, kDoc) == 6u);
  CHECK(!in.limit("leaves", 31, 2, kDoc));
  CHECK_EQ(in.choice("policy", automatic("y"), {"x", "y"}, kDoc), 1);
  CHECK(in.finish() ==
        Parameters{{"rate", 1.0}, {"stop", true}, {"depth", 6}, {"leaves", {}}, {"policy", "y"}});
}

TEST(each_public_declaration_is_recorded_with_the_range_that_is_checked) {
  Declarations declared;
  ParameterReader in({{"rounds", 7}}, &declared);
  in.count("rounds", tuned(100), {1, 999}, "The number of rounds.");
  in.flag("hidden", false, kInternal);
  CHECK_EQ(declared.size(), 1);
  const auto& [name, fallback, accepted, doc] = declared[0];
  CHECK(name == "rounds" && doc.text == "The number of rounds.");
  CHECK(fallback.value == Value(100) && fallback.kind == Default::kTuned);
  CHECK(accepted.integers->most == 999 && accepted.words == std::vector<std::string_view>{"auto"});
}

}  // namespace
}  // namespace sapwood::test
