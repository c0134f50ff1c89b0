#include "base/parameters.hpp"

#include "support/harness.hpp"

namespace sapwood::test {
namespace {

ParameterReader given(Value value) { return ParameterReader(Parameters{{"p", std::move(value)}}); }

TEST(a_refused_value_is_shown_with_its_name_and_what_is_allowed) {
  CHECK_THROWS(InvalidInput, "p is 1, but it must be True or False", given(1).flag("p", false));
  CHECK_THROWS(InvalidInput, "p is 0.0, but it must be a number in (0, 1]",
               given(0.0).real("p", 1, kFraction));
  CHECK_THROWS(InvalidInput, "p is 2.0, but it must be an integer from 1 to 9",
               given(2.0).integer("p", 1, 1, 9));
  CHECK_THROWS(InvalidInput, "p is 'c', but it must be 'a' or 'b'",
               given("c").choice("p", 0, {"a", "b"}));
  CHECK_THROWS(InvalidInput, "None for no limit", given(0).limit("p", 5, 1));
  CHECK_THROWS(InvalidInput, "p is True", given(true).words("p"));
}

TEST(values_outside_a_range_or_of_another_type_are_refused) {
  for (const Value& bad :
       {Value(kNaN), Value(kInfinity), Value(-1), Value(true), Value("1"), Value()}) {
    CHECK_THROWS(InvalidInput, "p is ", given(bad).real("p", 1, kNotNegative));
    CHECK_THROWS(InvalidInput, "p is ", given(bad).integer("p", 1, 0));
  }
  CHECK_THROWS(InvalidInput, "p is 10", given(10).integer("p", 1, 1, 9));
  CHECK_EQ(given(9).integer("p", 1, 1, 9), 9);
  CHECK_EQ(given(1).real("p", 0.5, kFraction), 1.0);
}

TEST(a_name_that_nothing_reads_is_refused) {
  ParameterReader in(Parameters{{"max_dpeth", 3}});
  in.limit("max_depth", 6, 1);
  CHECK_THROWS(InvalidInput, "no parameter named 'max_dpeth'", in.finish());
}

TEST(the_values_in_force_have_defaults_and_auto_settled) {
  ParameterReader in({{"rate", 1}, {"depth", "auto"}, {"leaves", {}}, {"names", "a,b"}});
  in.real("rate", 0.1, kPositive);
  in.flag("stop", true);
  CHECK_EQ(in.limit("depth", 6, 1), 6);
  CHECK(!in.limit("leaves", 31, 2));
  CHECK_EQ(in.choice("policy", 1, {"x", "y"}), 1);
  CHECK_ITEMS(in.words("names"), std::vector<std::string>{"a", "b"});
  CHECK(in.finish() == Parameters{{"rate", 1.0},
                                  {"stop", true},
                                  {"depth", 6},
                                  {"leaves", {}},
                                  {"policy", "y"},
                                  {"names", "a,b"}});
}

}  // namespace
}  // namespace sapwood::test
