#include <algorithm>
#include <cmath>

#include "base/fixed_sum.hpp"
#include "base/maths.hpp"
#include "base/radix_sort.hpp"
#include "base/random.hpp"
#include "support/harness.hpp"
#include "support/machine.hpp"
#include "support/rng.hpp"

namespace sapwood::test {
namespace {

template <class T>
double units_apart(T found, long double exact) {
  const T size = std::abs(static_cast<T>(exact));
  return static_cast<double>(std::abs(found - exact) / (std::nextafter(size, 2 * size) - size));
}

TEST(exp_is_within_two_units_of_libm) {
  Rng rng(1);
  for (int i = 0; i < 50'000; ++i) {
    const double x = -std::pow(rng.uniform(), 4);
    const auto narrow = static_cast<float>(60 * x);
    CHECK_LE(units_apart(exp_negative(700 * x), std::exp(static_cast<long double>(700 * x))), 2);
    CHECK_LE(units_apart(exp_negative(narrow), std::exp(static_cast<double>(narrow))), 2);
  }
  CHECK_EQ(exp_negative(0.0), 1.0);
  CHECK_EQ(exp_negative(0.0f), 1.0f);
  CHECK(std::isnormal(exp_negative(-kInfinity)) && std::isnormal(exp_negative(-1e30f)));
}

TEST(log_is_within_three_units_of_libm) {
  Rng rng(2);
  for (int i = 0; i < 50'000; ++i) {
    const auto exponent = static_cast<int>(i % 2 ? rng.between(-1022, 1023) : rng.between(-1, 0));
    const double x = std::ldexp(1 + rng.uniform(), exponent);
    CHECK_LE(units_apart(log_positive(x), std::log(static_cast<long double>(x))), 3);
  }
  CHECK_EQ(log_positive(1), 0.0);
}

TEST(integer_conversions_agree_with_the_compilers) {
  Rng rng(3);
  for (int i = 0; i < 10'000; ++i) {
    const double x = std::ldexp(2 * rng.uniform() - 1, i % (kExactIntegerBits + 1));
    CHECK_EQ(nearest_integer(x), std::llrint(x));
    CHECK_EQ(exact_double(std::llrint(x)), std::rint(x));
  }
}

// Chi-square over 256 buckets, so five standard deviations are 113.
double chi_square(FunctionRef<uint32_t(uint32_t)> cell_of) {
  std::vector<double> excess(256, -256.0);
  for (uint32_t i = 0; i < 256 * 256; ++i) ++excess[cell_of(i) & 255];
  double sum = 0;
  for (const double x : excess) sum += x * x / 256;
  return sum;
}

TEST(draws_are_uniform_in_every_byte) {
  const RandomKey key = random_key(0, Purpose::kRounding);
  for (const int shift : {0, 8, 16, 24}) {
    CHECK_NEAR(chi_square([&](uint32_t i) { return key.draw(i) >> shift; }), 255, 113);
  }
}

TEST(draws_are_independent_across_rows_seeds_purposes_and_steps) {
  const RandomKey key = random_key(0, Purpose::kRowSample);
  const auto pair = [](uint32_t a, uint32_t b) { return a >> 28 << 4 | b >> 28; };
  CHECK_NEAR(chi_square([&](uint32_t i) { return pair(key.draw(i), key.draw(i + 1)); }), 255, 113);
  for (const RandomKey other :
       {random_key(1, Purpose::kRowSample), random_key(0, Purpose::kRounding),
        random_key(0, Purpose::kRowSample, 1)}) {
    CHECK_NEAR(chi_square([&](uint32_t i) { return pair(key.draw(i), other.draw(i)); }), 255, 113);
  }
}

TEST(a_sample_keeps_its_fraction_of_the_rows) {
  constexpr RowId kRows = 100'000;
  for (const double fraction : {0.001, 0.3, 0.99, 1.0}) {
    const RowSample sample = row_sample(random_key(5, Purpose::kRowSample), fraction);
    size_t kept = 0;
    for (RowId row = 0; row < kRows; ++row) kept += sample.keeps(row);
    CHECK_NEAR(kept, fraction * kRows, 5 * std::sqrt(kRows * fraction * (1 - fraction)));
  }
}

double sum_of(Context& context, std::span<const double> terms) {
  return fixed_sum(context, terms.size(), [&](size_t i) { return terms[i]; });
}

TEST(a_fixed_sum_is_accurate_and_ignores_order_threads_and_workers) {
  Rng rng(4);
  std::vector<double> terms(70'001);
  long double plain = 0;
  for (double& term : terms) plain += term = std::ldexp(rng.bell(), -int(rng.below(40)));
  Context serial({});
  const double sum = sum_of(serial, terms);
  CHECK_NEAR(sum, plain, 1e-11);
  for (const size_t threads : {1, 2, 5}) {
    for (size_t i = 0; i < terms.size(); ++i) std::swap(terms[i], terms[rng.below(i + 1)]);
    Context context({.threads = threads});
    CHECK_EQ(sum_of(context, terms), sum);
  }
  const size_t edges[] = {0, 0, 3, terms.size()};
  on_workers(3, [&](Communicator& workers) {
    Context context({.communicator = &workers});
    const size_t rank = workers.rank();
    CHECK_EQ(sum_of(context, {&terms[edges[rank]], edges[rank + 1] - edges[rank]}), sum);
  });
}

TEST(a_fixed_sum_handles_extreme_terms) {
  Context context({});
  CHECK_EQ(sum_of(context, {}), 0.0);
  CHECK_EQ(sum_of(context, std::vector(4096, -1e300)), -4096e300);
  CHECK_EQ(sum_of(context, std::vector(4096, 1e-200)), 4096 * 1e-200);
  CHECK_EQ(sum_of(context, std::vector{1e17, 1.0, -1e17}), 1.0);
  CHECK_EQ(sum_of(context, std::vector{1.0, kNaN}), kInfinity);
}

TEST(order_keys_order_as_their_doubles) {
  const double values[] = {-kInfinity, -1e308, -1, -5e-324, 0, 5e-324, 1, 1 + 0x1p-52, kInfinity};
  for (const double a : values) {
    CHECK_EQ(from_order_key(order_key(a)), a);
    for (const double b : values) CHECK_EQ(order_key(a) < order_key(b), a < b);
  }
  CHECK_EQ(order_key(-0.0), order_key(0.0));
}

TEST(radix_sort_equals_a_stable_sort) {
  using Item = std::pair<uint64_t, size_t>;
  Rng rng(6);
  for (const size_t size : {0, 1, 511, 512, 3000}) {
    for (const uint64_t mask : {~uint64_t{0}, uint64_t{0}, uint64_t{7}, kSignBit | 0x1000801}) {
      const Note note(size, " items and mask ", mask);
      std::vector<Item> items;
      for (size_t i = 0; i < size; ++i) items.emplace_back(rng.bits() & mask, i);
      std::vector<Item> expected = items;
      std::stable_sort(expected.begin(), expected.end(),
                       [](const Item& a, const Item& b) { return a.first < b.first; });
      radix_sort(items, [](const Item& item) { return item.first; });
      CHECK(items == expected);
    }
  }
}

}  // namespace
}  // namespace sapwood::test
