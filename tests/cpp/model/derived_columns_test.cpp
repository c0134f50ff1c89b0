#include "model/derived_columns.hpp"

#include <array>

#include "support/harness.hpp"

namespace sapwood::test {
namespace {

// The least that a kind of transform must declare.
struct Difference {
  static constexpr const char* kName = "differences";

  InputColumns inputs = {};

  bool operator==(const Difference&) const = default;
  static void for_each_array(auto&, const auto&) {}
  bool is_valid(const Schema&) const { return inputs.is_pair(); }
  uint32_t width() const { return 1; }
  std::string name(const std::string& names, uint32_t) const { return "difference(" + names + ")"; }

  struct Evaluator {
    std::array<double, 1> operator()(double first, double second) const { return {first - second}; }
  };
  Evaluator evaluator(const auto&) const { return {}; }
};
static_assert(TransformKind<Difference>);

struct WithoutNames : Difference {
  void name() = delete;
};
struct WithoutArrays : Difference {
  static void for_each_array() = delete;
};
struct WithoutEvaluator : Difference {
  void evaluator() = delete;
};
static_assert(!TransformKind<WithoutNames> && !TransformKind<WithoutArrays> &&
              !TransformKind<WithoutEvaluator>);

// With no cells, so that every row gets `values`.
TargetStatistics constants(InputColumns inputs, std::vector<float> values) {
  return {inputs, {0}, {}, std::move(values)};
}

TEST(derived_columns_are_numbered_and_named_transform_by_transform) {
  DerivedColumns derived;
  derived.add(constants({1}, {10, 11}));
  derived.add(constants({0, 1}, {12, 13, 14}));
  const Schema schema = derived.appended_to({{{"a", ColumnKind::kText}, {"b", ColumnKind::kText}}});
  std::vector<std::string> names;
  std::vector<double> values;
  for (size_t index = 0; index < derived.size(); ++index) {
    names.push_back(schema.name(2 + index));
    derived[index].with_function([&](auto value_of) { values.push_back(value_of(0, kNaN)); });
  }
  const std::vector<std::string> wanted_names{"count(b)", "mean(b)", "count(a, b)", "mean_0(a, b)",
                                              "mean_1(a, b)"};
  const std::vector<double> wanted_values{10, 11, 12, 13, 14};
  CHECK_ITEMS(names, wanted_names);
  CHECK_ITEMS(values, wanted_values);
}

}  // namespace
}  // namespace sapwood::test
