#include "table/cut_search.hpp"

#include <cmath>

#include "support/harness.hpp"
#include "support/rng.hpp"

namespace sapwood::test {
namespace {

TEST(ranks_equal_lower_bound_for_any_number_of_cuts) {
  Rng rng(1);
  for (size_t count = 0; count <= CutSearch::kMaxCuts; ++count) {
    std::vector<double> cuts(count), values{kNaN, -kInfinity, kInfinity, 0.0, -0.0};
    for (double& cut : cuts) cut = rng.bell();
    std::sort(cuts.begin(), cuts.end());
    if (count % 5 == 2) cuts.front() = -kInfinity;
    if (count % 7 == 3) cuts.back() = kInfinity;
    for (const double cut : cuts) {
      values.insert(values.end(), {cut, std::nextafter(cut, -9), std::nextafter(cut, 9)});
    }
    std::vector<uint8_t> ranks(values.size());
    CutSearch(cuts).rank(values, ranks.data());
    for (size_t i = 0; i < values.size(); ++i) {
      const auto below = std::lower_bound(cuts.begin(), cuts.end(), values[i]) - cuts.begin();
      CHECK_EQ(ranks[i], std::isnan(values[i]) ? 0 : below + 1);
    }
  }
}

}  // namespace
}  // namespace sapwood::test
