#include "base/exact_sum.hpp"

#include "base/random.hpp"
#include "support/harness.hpp"

namespace sapwood::test {
namespace {

double sum_of(const std::vector<double>& terms) {
  return exact_sum(terms.size(), [&](size_t i) { return terms[i]; });
}

// Converting an integer to a double rounds correctly.
TEST(an_exact_sum_is_the_rounded_sum_of_wide_integers) {
  for (uint32_t trial = 0; trial < 2000; ++trial) {
    const RandomKey key{trial};
    std::vector<double> terms;
    Int128 total = 0;
    for (uint32_t i = 0; i < trial % 9; ++i) {
      const Int128 term =
          (Int128{key.draw(2 * i) % 7} - 3) * (Int128{1} << key.draw(2 * i + 1) % 120);
      terms.push_back(static_cast<double>(term));
      total += term;
    }
    CHECK_EQ(sum_of(terms), static_cast<double>(total));
  }
}

TEST(a_tiny_term_breaks_a_tie_in_an_exact_sum) {
  CHECK_EQ(sum_of({1, 0x1p-53}), 1.0);
  CHECK_EQ(sum_of({1, 0x1p-53, 0x1p-200}), 1 + 0x1p-52);
  CHECK_EQ(sum_of({1 + 0x1p-52, 0x1p-53, -0x1p-200}), 1 + 0x1p-52);
}

}  // namespace
}  // namespace sapwood::test
