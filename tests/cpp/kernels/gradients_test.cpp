#include "kernels/gradients.hpp"

#include "support/cells.hpp"
#include "support/harness.hpp"
#include "support/machine.hpp"
#include "support/rng.hpp"

namespace sapwood::test {
namespace {

constexpr size_t kCounts[] = {0, 1, 7, 17, 255, 256, 257, 1001};

std::vector<Gradient> random_gradients(size_t count, Rng& rng) {
  std::vector<Gradient> gradients(count);
  for (Gradient& one : gradients) {
    one = {static_cast<float>(std::pow(rng.bell() / 3, 3)),
           static_cast<float>(std::pow(rng.uniform(), 3))};
  }
  return gradients;
}

TEST(quantize_packs_each_rows_own_rounding) {
  Rng rng(2);
  constexpr RowId kFirst = 70'001;
  for (const CellFormat format : kCellFormats) {
    const Scales scales =
        format == CellFormat::kNarrow ? Scales{0x1p14, 0x1p13} : Scales{0x1p39, 0x1p39};
    const Quantizer quantizer{format, scales, 0x1p30, random_key(1, Purpose::kRounding)};
    for (const size_t count : kCounts) {
      const std::vector<Gradient> gradients = random_gradients(count, rng);
      std::vector<Sums> rounded;
      GradientProfile expected;
      for (RowId i = 0; i < count; ++i) {
        const double g = gradients[i].g, h = gradients[i].h;
        const Sums sums = rounded.emplace_back(quantizer.round(gradients[i], kFirst + i));
        CHECK_NEAR(sums.g, g * scales.g, 1);
        CHECK_NEAR(sums.h, h * scales.h, 1);
        expected.flattened += (g != 0 && std::abs(g) * scales.g < 1) || h * scales.h < 1;
        expected.squares += std::llrint(g * g * 0x1p30);
        expected.hessians += format == CellFormat::kUnitHessian ? 1 : sums.h;
      }
      for_each_isa([&](Isa isa) {
        Buffer<uint64_t> cells(count * words_in(format));
        const GradientProfile profile = kernels_for<GradientKernels>(isa).quantize(
            quantizer, gradients.data(), count, kFirst, cells.data());
        CHECK_ITEMS(cells, packed(format, rounded));
        if (format == CellFormat::kNarrow) CHECK_EQ(profile.flattened, expected.flattened);
        CHECK_EQ(profile.squares, expected.squares);
        CHECK_EQ(profile.hessians, expected.hessians);
      });
    }
  }
}

TEST(rounding_has_no_bias_and_leaves_integers_alone) {
  constexpr RowId kRows = 100'000;
  const Quantizer quantizer{.scales = {}, .key = random_key(2, Purpose::kRounding)};
  Sums total;
  for (RowId row = 0; row < kRows; ++row) {
    total = total + quantizer.round({-0.1f, 2.9f}, row);
    const Sums whole = quantizer.round({-16384, 0}, row);
    CHECK(whole.g == -16384 && whole.h == 0);
  }
  const double deviation = std::sqrt(kRows * 0.1 * 0.9);
  CHECK_NEAR(total.g, -0.1 * kRows, 5 * deviation);
  CHECK_NEAR(total.h, 2.9 * kRows, 5 * deviation);
}

TEST(a_sketch_equals_a_plain_loop) {
  Rng rng(4);
  constexpr size_t kOutputs = 5;
  const std::vector<Gradient> weights = random_gradients(kOutputs, rng);
  for (const size_t count : kCounts) {
    const size_t stride = count + 3;
    const std::vector<Gradient> gradients = random_gradients(kOutputs * stride, rng);
    for_each_isa([&](Isa isa) {
      std::vector<Gradient> found(count, {1, 1});
      const GradientBounds bounds = kernels_for<GradientKernels>(isa).sketch(
          gradients.data(), stride, weights.data(), kOutputs, count, found.data());
      float largest_g = 0, largest_h = 0;
      for (size_t i = 0; i < count; ++i) {
        float g = 0, h = 0;
        for (size_t k = 0; k < kOutputs; ++k) {
          g += weights[k].g * gradients[k * stride + i].g;
          h += weights[k].h * gradients[k * stride + i].h;
        }
        CHECK(found[i].g == g && found[i].h == h);
        largest_g = std::max(largest_g, std::abs(g)), largest_h = std::max(largest_h, h);
      }
      CHECK(bits_as<float>(bounds.g) == largest_g && bits_as<float>(bounds.h) == largest_h);
    });
  }
}

TEST(leaf_sums_and_score_updates_equal_plain_loops) {
  Rng rng(3);
  constexpr size_t kLeaves = 11;
  for (const size_t count : kCounts) {
    const std::vector<Gradient> gradients = random_gradients(count, rng);
    std::vector<double> values(kLeaves), scores, updated;
    for (double& value : values) value = rng.bell();
    std::vector<NodeId> leaves;
    std::vector<float> weights;
    std::vector<LeafSums> expected(kLeaves, {1, 2, 3});
    for (size_t i = 0; i < count; ++i) {
      leaves.push_back(static_cast<NodeId>(rng.below(kLeaves)));
      weights.push_back(static_cast<float>(rng.uniform()));
      updated.push_back(scores.emplace_back(rng.bell()) + values[leaves[i]]);
      expected[leaves[i]] +=
          {std::llrint(gradients[i].g * 0x1p50), std::llrint(gradients[i].h * 0x1p40),
           std::llrint(weights[i] * 0x1p20)};
    }
    for_each_isa([&](Isa isa) {
      const auto kernels = kernels_for<GradientKernels>(isa);
      for (const bool weighted : {false, true}) {
        std::vector<LeafSums> sums(kLeaves, {1, 2, 3});
        kernels.sum_leaves(gradients.data(), weighted ? weights.data() : nullptr, leaves.data(),
                           count, {{0x1p50, 0x1p40}, 0x1p20}, sums.data());
        for (size_t leaf = 0; leaf < kLeaves; ++leaf) {
          CHECK_EQ(sums[leaf].g, expected[leaf].g);
          CHECK_EQ(sums[leaf].h, expected[leaf].h);
          CHECK_EQ(sums[leaf].weight, weighted ? expected[leaf].weight : 3);
        }
      }
      std::vector<double> found = scores;
      kernels.add_leaf_values(values.data(), leaves.data(), count, found.data());
      CHECK_ITEMS(found, updated);
    });
  }
}

}  // namespace
}  // namespace sapwood::test
