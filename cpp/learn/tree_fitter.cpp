#include "learn/tree_fitter.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "learn/sampling.hpp"

namespace sapwood {
namespace {

// A table of up to this many bins, or rows, is quick to sum in wide cells.
constexpr int64_t kSmallTableBins = 1 << 20;
constexpr int64_t kSmallTableRows = 1 << 13;

// Narrow cells are given up when they flatten more than one row in this many.
constexpr int64_t kRowsPerFlattened = 16;

// Every objective scales its first gradients to less than 1 for each unit of weight.
constexpr double kDivergedGradient = 1e6;

constexpr int kSquareBits = 30;
static_assert(kMaxRows << kSquareBits < uint64_t{1} << 63);

// The scale on which values up to `largest` take `bits` bits.
double scale_for(double largest, int bits) {
  return largest > 0 ? power_of_two(bits - exponent_above(largest)) : 1;
}

Scales scales_for(Extent extent, int g_bits, int h_bits) {
  return {scale_for(bits_as<float>(extent.g), g_bits), scale_for(bits_as<float>(extent.h), h_bits)};
}

[[noreturn]] void diverge(size_t round) {
  fail("training diverged in round ", round + 1,
       ". Lower learning_rate, or raise l2_regularization or min_child_weight.");
}

}  // namespace

TreeFitter::TreeFitter(const EngineInputs& inputs, const BoostSettings& settings, Engine& engine)
    : workers_(inputs.context.communicator()),
      binning_(inputs.binning),
      objective_(inputs.objective),
      targets_(inputs.targets),
      settings_(settings),
      engine_(engine),
      row_bits_(static_cast<int>(std::bit_width(static_cast<uint64_t>(targets_.total_rows())))) {}

Tree TreeFitter::fit(size_t round, size_t output, Extent extent) {
  if (!(bits_as<float>(extent.g) < kDivergedGradient * targets_.largest_weight())) diverge(round);
  const uint64_t seed = settings_.seed, tree_number = round * objective_.outputs() + output;
  const Rounding rounding =
      round_gradients(output, extent, random_key(seed, Purpose::kRounding, tree_number));
  const size_t rows = engine_.start_tree(
      row_sample(random_key(seed, Purpose::kRowSample, round), settings_.row_fraction),
      sample_columns(binning_.columns.size(), settings_.columns,
                     random_key(seed, Purpose::kFeatureSample, tree_number)),
      rules_for(rounding));
  GrownTree grown = grow(engine_, settings_.growth, workers_.total(static_cast<int64_t>(rows)));

  const int bits = std::min(kExactIntegerBits - 1, 62 - row_bits_);
  const LeafScales scales{scales_for(extent, bits, bits),
                          scale_for(targets_.largest_weight(), bits)};
  const std::vector<LeafSums> sums = sum_nodes(grown, output, scales);
  const auto weight_of = [&](size_t id) {
    return targets_.weighted() ? static_cast<double>(sums[id].weight) / scales.weight
                               : static_cast<double>(grown[id].rows);
  };
  const Scales& units = rounding.quantiser.scales;
  const double g_unit = 1 / units.g / objective_.residual_scale;

  Tree tree(static_cast<uint32_t>(output), 1);
  std::vector<double> values(grown.size());
  for (size_t id = 0; id < grown.size(); ++id) {
    GrownNode& node = grown[id];
    values[id] = value_of(sums[id], scales.gradient);
    if (!std::isfinite(values[id])) diverge(round);
    const double gain = node.split.gain * units.h * g_unit * g_unit;
    tree.add_node({static_cast<uint32_t>(node.rows), weight_of(id), gain}, {&values[id], 1});
    if (node.is_leaf()) continue;
    if (!node.split.saw_missing) {
      node.split.missing_left = weight_of(node.left) > weight_of(node.left + 1);
    }
    add_split(tree, node.split);
  }
  engine_.add_tree(grown, output, values);
  return tree;
}

// Narrow cells are faster, but an outlier would leave the other rows nothing to round to.
TreeFitter::Rounding TreeFitter::round_gradients(size_t output, Extent extent, RandomKey key) {
  if (objective_.unit_hessian) return round_as(CellFormat::kUnitHessian, output, extent, key);
  const int64_t rows = targets_.total_rows();
  if (rows > kSmallTableRows &&
      rows * static_cast<int64_t>(binning_.columns.size()) > kSmallTableBins) {
    const Rounding narrow = round_as(CellFormat::kNarrow, output, extent, key);
    if (narrow.profile.flattened * kRowsPerFlattened <= rows) return narrow;
  }
  return round_as(CellFormat::kWide, output, extent, key);
}

TreeFitter::Rounding TreeFitter::round_as(CellFormat format, size_t output, Extent extent,
                                          RandomKey key) {
  const int wide_bits = std::min(kWideBits, kExactIntegerBits - 1 - row_bits_);
  Scales scales = format == CellFormat::kNarrow
                      ? scales_for(extent, kNarrowGradientBits, kNarrowHessianBits)
                      : scales_for(extent, wide_bits, wide_bits);
  if (format == CellFormat::kUnitHessian) scales.h = 1;
  const double largest = bits_as<float>(extent.g);
  const Quantiser quantiser{format, scales, scale_for(largest * largest, kSquareBits), key};

  const GradientProfile own = engine_.quantise(output, quantiser);
  int64_t all[] = {own.flattened, own.squares, own.hessians};
  workers_.sum(all);
  return {quantiser, {all[0], all[1], all[2]}};
}

SplitRules TreeFitter::rules_for(const Rounding& rounding) const {
  const auto& [quantiser, profile] = rounding;
  const Scales& scales = quantiser.scales;
  // Multiplying in this order keeps 0 from meeting an overflow. The cap keeps products finite.
  const auto as_gradient = [&](double x) { return x * objective_.residual_scale * scales.g; };
  const double l2 = std::min(settings_.l2 * scales.h, 1e100);
  const double squares = static_cast<double>(profile.squares) / quantiser.square_scale;
  return {.l1 = as_gradient(settings_.l1),
          .l2 = l2,
          .min_rows = static_cast<double>(settings_.growth.min_leaf_rows),
          .min_hessian = std::max(settings_.min_child_weight * scales.h, l2 < 1 ? 1.0 : 0.0),
          .min_gain = as_gradient(as_gradient(settings_.min_split_gain)) / scales.h,
          .noise = squares * scales.g * scales.g /
                   static_cast<double>(std::max<int64_t>(profile.hessians, 1))};
}

std::vector<LeafSums> TreeFitter::sum_nodes(const GrownTree& grown, size_t output,
                                            LeafScales scales) {
  std::vector<LeafSums> sums = engine_.sum_leaves(grown, output, scales);
  std::vector<int64_t> all;
  all.reserve(3 * sums.size());
  for (const LeafSums& own : sums) all.insert(all.end(), {own.g, own.h, own.weight});
  workers_.sum(all);
  for (size_t id = grown.size(); id-- > 0;) {
    sums[id] = {all[3 * id], all[3 * id + 1], all[3 * id + 2]};
    if (grown[id].is_leaf()) continue;
    sums[id] += sums[grown[id].left];
    sums[id] += sums[grown[id].left + 1];
  }
  return sums;
}

double TreeFitter::value_of(LeafSums sums, Scales scales) const {
  const double g = static_cast<double>(sums.g) / scales.g / objective_.residual_scale;
  const double h = static_cast<double>(sums.h) / scales.h + settings_.l2;
  if (h == 0) return 0;
  const double step =
      std::min(settings_.learning_rate * (shrunk(g, settings_.l1) / h), objective_.largest_step);
  return g > 0 ? 0 - step : step;
}

void TreeFitter::add_split(Tree& tree, const Split& split) const {
  const BinnedColumn& column = binning_.columns[split.column];
  tree.branch(2, split.missing_left ? 0 : 1);
  if (!column.categorical) {
    const double threshold = column.threshold(split.last_left);
    return tree.add_rule(column.feature, RuleKind::kThresholds, std::span(&threshold, 1));
  }
  BitSet levels;
  for_each_bit(split.against_missing().words(),
               [&](size_t bin) { levels.insert(column.levels[bin - 1]); });
  tree.add_rule(column.feature, split.missing_left ? RuleKind::kRightSubset : RuleKind::kLeftSubset,
                levels.words());
}

}  // namespace sapwood
