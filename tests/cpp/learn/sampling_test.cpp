#include "learn/sampling.hpp"

#include <cmath>

#include "learn/boost_settings.hpp"
#include "support/harness.hpp"
#include "support/rng.hpp"

namespace sapwood::test {
namespace {

constexpr size_t kRows = 20'000;

struct Drawn {
  std::vector<Gradient> before, after;
  std::vector<float> factors;
};

Drawn draw(const char* sampling, uint64_t seed) {
  Context context({});
  const BoostSettings settings =
      read_boost_settings({{"sampling", sampling}, {"subsample", 0.3}}, {});
  const std::vector<double> y(kRows);
  const Targets targets(context, {y}, kRows, {});
  Drawn drawn;
  Rng rng(1);
  for (size_t row = 0; row < kRows; ++row)
    drawn.before.push_back({float(std::pow(rng.bell(), 3)), float(0.5 + rng.uniform())});
  drawn.after = drawn.before;
  const auto sampler = make_host_sampler(context, targets, drawn.after, 1);
  const RandomKey key = random_key(seed, Purpose::kRowSample);
  const RowSample sample = sample_by_gradient(context, settings, targets, *sampler, key).sample;
  for (RowId row = 0; row < kRows; ++row) {
    drawn.factors.push_back(sample.factor(row));
    CHECK_EQ(drawn.after[row].g, drawn.before[row].g * sample.factor(row));
  }
  return drawn;
}

TEST(sampling_by_gradient_keeps_the_share_asked_for_and_biases_no_sum) {
  for (const char* sampling : {"goss", "mvs"}) {
    const Note note(sampling);
    double kept = 0, sizes = 0, hessians = 0, all_sizes = 0;
    for (uint64_t seed = 0; seed < 10; ++seed) {
      const Drawn drawn = draw(sampling, seed);
      for (size_t row = 0; row < kRows; ++row) {
        kept += drawn.factors[row] > 0, hessians += drawn.after[row].h;
        sizes += std::abs(drawn.after[row].g), all_sizes += std::abs(drawn.before[row].g);
      }
    }
    CHECK_NEAR(kept / kRows / 10, 0.3, 0.004);
    CHECK_NEAR(hessians / kRows / 10, 1, 0.02);
    CHECK_NEAR(sizes / all_sizes, 1, 0.01);
  }
}

TEST(goss_keeps_every_row_of_the_top_fraction_and_weighs_the_rest_alike) {
  const Drawn drawn = draw("goss", 0);
  std::vector<float> sizes;
  for (const Gradient& each : drawn.before) sizes.push_back(std::abs(each.g));
  std::ranges::sort(sizes, std::greater());
  for (size_t row = 0; row < kRows; ++row) {
    const float size = std::abs(drawn.before[row].g), factor = drawn.factors[row];
    if (size > sizes[kRows / 5 - 50]) CHECK_EQ(factor, 1.0f);
    if (size < sizes[kRows / 5] && factor > 0) CHECK_NEAR(factor, 0.8 / 0.1, 0.15);
  }
}

TEST(mvs_keeps_a_row_in_proportion_to_its_regularised_gradient) {
  const Drawn drawn = draw("mvs", 0);
  double sizes = 0, hessians = 0, threshold = 0;
  for (const Gradient& each : drawn.before) sizes += std::abs(each.g), hessians += each.h;
  for (size_t row = 0; row < kRows; ++row) {
    if (drawn.factors[row] <= 1) continue;
    const double own = std::hypot(drawn.before[row].g, sizes / hessians * drawn.before[row].h) *
                       drawn.factors[row];
    if (threshold == 0) threshold = own;
    CHECK_NEAR(own, threshold, 1e-5 * threshold);
  }
  CHECK_LT(0, threshold);
}

}  // namespace
}  // namespace sapwood::test
