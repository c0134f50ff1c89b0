#include "base/narrow.hpp"

#include "base/maths.hpp"
#include "support/harness.hpp"
#include "support/rng.hpp"

namespace sapwood::test {
namespace {

TEST(integers_survive_every_widening) {
  Rng rng(1);
  NarrowIntegers narrow;
  std::vector<uint32_t> plain;
  for (int bits = 0; bits <= 32; ++bits) {
    for (int i = 0; i < 10; ++i) {
      narrow.push_back(0);
      narrow.set_back(plain.emplace_back(uint32_t(rng.below(uint64_t{1} << bits))));
    }
    narrow.shrink_to_fit();
    CHECK_ITEMS(narrow, plain);
  }
}

TEST(reals_keep_every_bit) {
  for (const double odd : {0.5, -1.0, -0.0, 0x1p32, 5e-324, kInfinity, kNaN}) {
    const std::vector<double> plain = {0, 7, 4294967295.0, odd, 3};
    const NarrowReals narrow(plain);
    CHECK_EQ(narrow.size(), plain.size());
    for (size_t i = 0; i < plain.size(); ++i) {
      CHECK_EQ(bits_as<uint64_t>(narrow[i]), bits_as<uint64_t>(plain[i]));
    }
  }
}

}  // namespace
}  // namespace sapwood::test
