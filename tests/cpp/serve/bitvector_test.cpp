#include "serve/bitvector.hpp"

#include "support/harness.hpp"
#include "support/machine.hpp"
#include "support/rng.hpp"

namespace sapwood::test {
namespace {

using std::int8_t;

// Runs of every threshold, and runs on either side of the length at which tables are used.
std::vector<BinTest> runs_of_tests() {
  constexpr int kFew = BitvectorModel::kMostComparedTests;
  std::vector<BinTest> tests;
  for (uint16_t bin_column = 0; const int count : {256, 1, kFew, kFew + 1}) {
    for (const int8_t mask : {int8_t{4}, int8_t{-1}}) {
      for (int i = 0; i < count; ++i)
        tests.push_back({bin_column, mask, static_cast<int8_t>(i * 256 / count)});
    }
    ++bin_column;
  }
  return tests;
}

TEST(the_rows_that_pass_a_test_are_those_of_a_plain_comparison) {
  const std::vector<BinTest> tests = runs_of_tests();
  std::vector<int8_t> bin_columns(4 * kTraversalRows);
  Rng rng(1);
  for (size_t i = 0; i < bin_columns.size(); ++i)
    bin_columns[i] = static_cast<int8_t>(i < kTraversalRows ? 37 * i : rng.below(256));
  for_each_isa([&](Isa isa) {
    std::vector<RowBits> passed(tests.size());
    kernels_for<BitvectorKernels>(isa).make_tests(tests.data(), tests.size(), bin_columns.data(),
                                                  passed.data());
    std::vector<int> found, expected;
    for (size_t i = 0; i < tests.size(); ++i) {
      const auto [bin_column, mask, threshold] = tests[i];
      for (size_t row = 0; row < kTraversalRows; ++row) {
        found.push_back(passed[i].bytes[row % 32] >> row / 32 & 1);
        expected.push_back((bin_columns[bin_column * kTraversalRows + row] & mask) > threshold);
      }
    }
    CHECK_ITEMS(found, expected);
  });
}

}  // namespace
}  // namespace sapwood::test
