#include "table/cut_search.hpp"

#include <cmath>

#include "support/harness.hpp"
#include "support/machine.hpp"
#include "support/rng.hpp"
#include "table/cut_count.hpp"

namespace sapwood::test {
namespace {

template <class Rank>
void check_ranks(std::vector<double> cuts) {
  std::sort(cuts.begin(), cuts.end());
  std::vector<double> values{kNaN, -kInfinity, kInfinity, 0.0, -0.0};
  for (const double cut : cuts) {
    values.insert(values.end(),
                  {cut, std::nextafter(cut, -kInfinity), std::nextafter(cut, kInfinity)});
  }
  std::vector<Rank> ranks(values.size());
  CutSearch(cuts).rank(values, ranks.data());
  if constexpr (sizeof(Rank) == 1) {
    for_each_isa([&](Isa isa) {
      std::vector<Rank> counted(values.size());
      kernels_for<CutCountKernels>(isa).rank(cuts.data(), cuts.size(), values.data(), values.size(),
                                             counted.data());
      CHECK_ITEMS(counted, ranks);
    });
  }
  for (size_t i = 0; i < values.size(); ++i) {
    const auto below = std::lower_bound(cuts.begin(), cuts.end(), values[i]) - cuts.begin();
    CHECK_EQ(ranks[i], std::isnan(values[i]) ? 0 : below + 1);
  }
}

TEST(ranks_equal_lower_bound_for_any_number_of_cuts) {
  Rng rng(1);
  for (size_t count = 0; count <= CutSearch::kMaxCuts; ++count) {
    std::vector<double> cuts(count);
    for (double& cut : cuts) cut = rng.bell();
    if (count % 5 == 2) cuts.front() = -kInfinity;
    if (count % 7 == 3) cuts.back() = kInfinity;
    check_ranks<uint8_t>(cuts);
  }
}

TEST(ranks_equal_lower_bound_however_the_cuts_are_spread) {
  Rng rng(2);
  const auto cuts_of = [&](size_t count, const auto& shape) {
    std::vector<double> cuts(count);
    for (double& cut : cuts) cut = shape(rng.bell());
    return cuts;
  };
  for (const size_t count : {9, 300, 65'534}) {
    check_ranks<uint16_t>(cuts_of(count, [](double x) { return std::exp(30 * x); }));
    check_ranks<uint16_t>(cuts_of(count, [](double x) { return std::tanh(x) * 1.7e308; }));
    check_ranks<uint16_t>(cuts_of(count, [](double x) { return x * 1e-310; }));
    check_ranks<uint16_t>(cuts_of(count, [](double x) { return x + 1e15; }));
  }
}

}  // namespace
}  // namespace sapwood::test
