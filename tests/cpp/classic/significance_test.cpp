#include "classic/significance.hpp"

#include <cmath>

#include "support/harness.hpp"

namespace sapwood::test {
namespace {

TEST(tails_equal_their_closed_forms_far_past_underflow) {
  for (const double x : {1e-3, 0.7, 3.0, 25.0, 900.0, 1e6}) {
    const Note note("statistic ", x);
    const double tolerance = 1e-11 * (1 + x);
    CHECK_NEAR(log_chi_square_tail(x, 2), -x / 2, tolerance);
    CHECK_NEAR(log_chi_square_tail(x, 4), std::log1p(x / 2) - x / 2, tolerance);
    if (x < 1000) {
      CHECK_NEAR(log_chi_square_tail(x, 1), std::log(std::erfc(std::sqrt(x / 2))), tolerance);
    }
    for (const double rest : {1.0, 12.5, 5000.0}) {
      CHECK_NEAR(log_f_tail(x, 2, rest), -rest / 2 * std::log1p(2 * x / rest), 10 * tolerance);
    }
  }
}

TEST(the_normal_quartile_is_the_published_one) {
  CHECK_NEAR(normal_quantile_above(std::log(0.25)), 0.6744897502, 1e-10);
}

TEST(five_categories_form_three_groups_in_as_many_ways_as_kass_counts) {
  CHECK_NEAR(std::exp(log_groupings(Scale::kOrdinal, 5, 3)), 6, 1e-9);
  CHECK_NEAR(std::exp(log_groupings(Scale::kNominal, 5, 3)), 25, 1e-9);
  CHECK_NEAR(std::exp(log_groupings(Scale::kFloating, 5, 3)), 12, 1e-9);
  CHECK_NEAR(log_groupings(Scale::kNominal, 5000, 2), 4999 * std::log(2), 1e-7);
}

}  // namespace
}  // namespace sapwood::test
