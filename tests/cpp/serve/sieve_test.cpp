#include "serve/sieve.hpp"

#include "support/harness.hpp"
#include "support/machine.hpp"
#include "support/rng.hpp"

namespace sapwood::test {
namespace {

using std::int8_t;

// Runs of every threshold, and runs on either side of the length at which tables are used.
std::vector<PlaneTest> runs_of_tests() {
  constexpr int kFew = Sieve::kMostComparedTests;
  std::vector<PlaneTest> tests;
  for (uint16_t plane = 0; const int count : {256, 1, kFew, kFew + 1}) {
    for (const int8_t mask : {int8_t{4}, int8_t{-1}}) {
      for (int i = 0; i < count; ++i)
        tests.push_back({plane, mask, static_cast<int8_t>(i * 256 / count)});
    }
    ++plane;
  }
  return tests;
}

TEST(the_rows_that_pass_a_test_are_those_of_a_plain_comparison) {
  const std::vector<PlaneTest> tests = runs_of_tests();
  std::vector<int8_t> planes(4 * kPlaneRows);
  Rng rng(1);
  for (size_t i = 0; i < planes.size(); ++i)
    planes[i] = static_cast<int8_t>(i < kPlaneRows ? 37 * i : rng.below(256));
  for_each_isa([&](Isa isa) {
    std::vector<RowBits> passed(tests.size());
    kernels_for<SieveKernels>(isa).make_tests(tests.data(), tests.size(), planes.data(),
                                              passed.data());
    std::vector<int> found, expected;
    for (size_t i = 0; i < tests.size(); ++i) {
      const auto [plane, mask, threshold] = tests[i];
      for (size_t row = 0; row < kPlaneRows; ++row) {
        found.push_back(passed[i].bytes[row % 32] >> row / 32 & 1);
        expected.push_back((planes[plane * kPlaneRows + row] & mask) > threshold);
      }
    }
    CHECK_ITEMS(found, expected);
  });
}

}  // namespace
}  // namespace sapwood::test
