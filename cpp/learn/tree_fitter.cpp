#include "learn/tree_fitter.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/portions.hpp"
#include "grow/symmetric.hpp"
#include "learn/exact_gains.hpp"
#include "learn/gradient_sketch.hpp"
#include "learn/leaf_values.hpp"
#include "learn/stored_trees.hpp"

namespace sapwood {
namespace {

// A table of at most this many rows × columns, or this many rows, always uses wide cells.
constexpr int64_t kSmallTableBins = 1 << 20;
constexpr int64_t kSmallTableRows = 1 << 13;

// Wide cells are used if narrow ones would round more than one row in this many to zero.
constexpr int64_t kRowsPerZeroed = 16;

constexpr int kSquareBits = 30;
static_assert(kMaxRows << kSquareBits < uint64_t{1} << 63);

// The power of two that makes values up to `largest` fit in `bits` bits.
double scale_for(double largest, int bits) {
  return largest > 0 ? power_of_two(bits - exponent_above(largest)) : 1;
}

Scales scales_for(GradientBounds bound, int g_bits, int h_bits) {
  return {scale_for(bits_as<float>(bound.g), g_bits), scale_for(bits_as<float>(bound.h), h_bits)};
}

// Divides each group of columns that may interact into the raw instants of dates, and the rest.
void separate_instants(const Binning& binning, std::vector<BitSet>& groups) {
  const auto is_instant = [&](const BinnedColumn& column) {
    return is_timestamp(binning.schema.features[column.feature].kind);
  };
  if (std::ranges::none_of(binning.columns, is_instant)) return;
  std::vector<BitSet> halves(2 * std::max<size_t>(groups.size(), 1));
  for (size_t index = 0; index < halves.size() / 2; ++index) {
    for (ColumnId id = 0; id < binning.columns.size(); ++id) {
      if (groups.empty() || groups[index].contains(id))
        halves[2 * index + is_instant(binning.columns[id])].insert(id);
    }
  }
  groups = std::move(halves);
}

Constraints constraints_of(const BoostSettings& settings, const Binning& binning) {
  const BoostExtras& extras = settings.extras;
  Constraints own{.most_columns = extras.most_interacting,
                  .per_level = settings.columns_per_level,
                  .per_node = settings.columns_per_node};
  if (std::ranges::any_of(extras.monotone, std::identity())) {
    for (const BinnedColumn& column : binning.columns)
      own.signs.push_back(column.feature < extras.monotone.size() ? extras.monotone[column.feature]
                                                                  : 0);
  }
  const DerivedFeatures& derived = binning.schema.derived;
  if (!derived.empty() && extras.most_interacting != kNone) {
    for (const BinnedColumn& column : binning.columns)
      own.inputs.push_back(derived.inputs_of(column.feature));
  }
  // A derived column is in each group that has all its inputs.
  for (std::vector<FeatureId> features : extras.interactions) {
    const auto is_listed = [&](FeatureId id) { return std::ranges::count(features, id) > 0; };
    for (FeatureId id = derived.first; derived.contains(id); ++id) {
      if (std::ranges::all_of(derived.inputs_of(id).list(), is_listed)) features.push_back(id);
    }
    BitSet& group = own.groups.emplace_back();
    for (const FeatureId feature : features) {
      if (const ColumnId id = column_of(binning, feature); id != kNone) group.insert(id);
    }
  }
  if (!settings.trend_interactions) separate_instants(binning, own.groups);
  return own;
}

void erase_overlapping_pairs(std::vector<ColumnId>& columns, const Binning& binning,
                             RandomKey key) {
  const DerivedFeatures& derived = binning.schema.derived;
  if (derived.empty()) return;
  const auto feature_of = [&](ColumnId id) { return binning.columns[id].feature; };
  const std::vector<FeatureId> left_out = derived.overlapping_pairs(key, [&](FeatureId feature) {
    return std::ranges::binary_search(columns, feature, {}, feature_of);
  });
  std::erase_if(columns,
                [&](ColumnId id) { return std::ranges::binary_search(left_out, feature_of(id)); });
}

// Converts the gains from the units of the quantized gradients to those of the loss.
void rescale_gains(GrownTree& tree, Scales scales, double residual_scale) {
  const double g_unit = 1 / scales.g / residual_scale;
  for (GrownNode& node : tree) node.split.gain = node.split.gain * scales.h * g_unit * g_unit;
}

// Where a split saw no missing values, they default to the heavier child. All the splits of an
// oblivious tree's level get the same direction.
void set_default_directions(GrownTree& tree, std::span<const double> weights) {
  const auto left_excess = [&](const GrownNode& node) {
    return weights[node.left] - weights[node.left + 1];
  };
  double excess_by_level[kMostSymmetricLevels] = {};
  for (const GrownNode& node : tree) {
    if (!node.is_leaf() && node.split.level != kNone)
      excess_by_level[node.split.level] += left_excess(node);
  }
  for (GrownNode& node : tree) {
    if (node.is_leaf() || node.split.saw_missing) continue;
    node.split.missing_left =
        (node.split.level == kNone ? left_excess(node) : excess_by_level[node.split.level]) > 0;
  }
}

}  // namespace

void Rescaling::apply(std::span<double> values) const {
  for (double& value : values) {
    value = quantum == 0 ? value * factor : std::round(value * factor / quantum) * quantum + 0.0;
  }
}

std::vector<double> unweighted(std::vector<double> values, double weight) {
  for (double& value : values) value /= weight;
  return values;
}

TreeFitter::TreeFitter(Context& context, const RoundInputs& inputs, const BoostSettings& settings,
                       Engine& engine)
    : context_(context),
      workers_(context.communicator()),
      binning_(inputs.binning),
      objective_(inputs.objective),
      targets_(inputs.targets),
      settings_(settings),
      derived_(inputs.derived),
      constraints_(constraints_of(settings_, binning_)),
      engine_(engine),
      validates_(inputs.validation),
      row_bits_(static_cast<int>(std::bit_width(static_cast<uint64_t>(targets_.total_rows())))) {}

Tree TreeFitter::fit(const Round& round, size_t first, std::span<const GradientBounds> bounds) {
  const bool has_vector_leaves = bounds.size() > 1;
  const GradientBounds bound = has_vector_leaves ? sketch(round.number) : bounds[0];
  auto [grown, sums] = best_structure(round, round.number * objective_.outputs() + first,
                                      has_vector_leaves ? kSketch : first, bound);
  const size_t nodes = grown.size();
  const double weight_scale = leaf_scales(bound).weight;
  std::vector<double> weights(nodes), values;
  for (size_t id = 0; id < nodes; ++id) {
    weights[id] = targets_.weighted() ? static_cast<double>(sums[id].weight) / weight_scale
                                      : static_cast<double>(grown[id].rows);
  }
  std::vector<Scales> scales;
  for (const GradientBounds own : bounds) scales.push_back(leaf_scales(own).gradient);
  if (has_vector_leaves) {
    sums = sum_nodes(grown, engine_.sum_all_outputs(nodes, scales));
    set_exact_gains(grown, sums, scales);
  }
  for (size_t k = 0; k < scales.size(); ++k) {
    const auto own = node_values(grown, first + k, {&sums[k * nodes], nodes}, scales[k], weights);
    values.insert(values.end(), own.begin(), own.end());
  }
  round.rescaling.apply(values);
  for (double& value : values) value *= round.weight;
  for (GrownNode& node : grown) node.split.gain *= round.weight;
  set_default_directions(grown, weights);
  if (!std::ranges::all_of(values, [](double x) { return std::isfinite(x); }))
    diverge(round.number);

  // A GPU updates the scores while the host stores the tree.
  engine_.add_new_tree(grown, first, unweighted(values, round.weight));
  if (validates_) engine_.add_tree(RowSet::kValidation, grown, first, values);
  return to_stored(grown, weights, first, values, binning_);
}

// Sketches the round's gradients, and returns the sketch's bounds over all workers.
GradientBounds TreeFitter::sketch(size_t round) {
  const GradientBounds own = engine_.sketch(
      random_projection(objective_, random_key(settings_.seed, Purpose::kProjection, round)));
  return allreduce_bounds(workers_, {own}, kInfinity, round)[0];
}

LeafScales TreeFitter::leaf_scales(GradientBounds bound) const {
  const int bits = std::min(kExactIntegerBits - 1, 62 - row_bits_);
  return {scales_for(bound, bits, bits), scale_for(targets_.largest_weight(), bits)};
}

SplitRules TreeFitter::penalties() const {
  return {.l1 = settings_.l1 * objective_.residual_scale, .l2 = settings_.l2};
}

// The greedy tree, unless it stalls and a tree with random first splits does far better.
TreeFitter::Structure TreeFitter::best_structure(const Round& round, uint64_t number, size_t output,
                                                 GradientBounds bound) {
  const RandomKey key = random_key(settings_.seed, Purpose::kRounding, number);
  const LeafScales scales = leaf_scales(bound);
  const auto summed = [&](GrownTree tree) {
    std::vector<LeafSums> sums = sum_nodes(tree, engine_.sum_leaves(tree, output, scales));
    return Structure{std::move(tree), std::move(sums)};
  };
  const auto gains_of = [&](const Structure& structure) {
    return ExactGains(structure.tree, structure.sums, scales.gradient, penalties());
  };
  double squares = 0;
  const auto grow_greedily = [&] {
    const Quantized quantized = quantize_gradients(output, bound, round.sample, key);
    squares = quantized.squares();
    GrownTree tree = grow_structure(number, round.sample, rules_for(quantized));
    rescale_gains(tree, quantized.quantizer.scales, objective_.residual_scale);
    return summed(std::move(tree));
  };

  Structure greedy = grow_greedily();
  if (!may_restart_at_random(bound, squares) ||
      !gains_of(greedy).has_stalled(settings_.growth, squares))
    return greedy;

  const Quantized coarse = quantize_as(CellFormat::kWide, coarse_scales(bound), output, bound, key);
  SplitRules unpenalised = rules_for(coarse);
  unpenalised.l1 = unpenalised.l2 = 0;
  unpenalised.min_hessian = std::max(unpenalised.min_hessian, 1.0);
  const Structure random = summed(grow_structure(number, round.sample, unpenalised));
  Structure pruned = summed(gains_of(random).pruned_tree());
  // The engine holds the row partition of the last tree grown, so grow the greedy one again.
  if (!gains_of(pruned).far_exceeds(gains_of(greedy), squares)) return grow_greedily();
  rescale_gains(pruned.tree, {}, objective_.residual_scale);
  return pruned;
}

// Not under min_split_gain, which applies to every split. And not where a few rows hold most of the
// squared gradients, since the second tree would only fit those outliers.
bool TreeFitter::may_restart_at_random(GradientBounds bound, double squares) const {
  const double largest = bits_as<float>(bound.g);
  const double least_rows = std::min(10.0, static_cast<double>(targets_.total_rows()) / 16);
  return settings_.min_split_gain == 0 && squares >= least_rows * largest * largest &&
         binning_.columns.size() > 1 && settings_.growth.max_depth > 1 &&
         settings_.growth.max_leaves > 2;
}

// Among them, the derived columns of two inputs have the same inputs or disjoint ones.
std::vector<ColumnId> TreeFitter::columns_for_tree(uint64_t number) const {
  const RandomKey key = random_key(settings_.seed, Purpose::kStatisticPairs, number);
  std::vector<ColumnId> columns(binning_.columns.size());
  std::iota(columns.begin(), columns.end(), 0);
  const size_t first = number % objective_.outputs();
  if (derived_)
    columns =
        derived_->columns_for_tree(settings_, {first, first + settings_.outputs_per_tree()}, key);
  erase_overlapping_pairs(columns, binning_, key);
  if (settings_.id_feature == kNone || number / objective_.outputs() >= settings_.cold_start_rounds)
    return columns;
  std::erase_if(columns, [&](ColumnId id) {
    return (derived_ ? derived_->inputs_of_column(id) : InputColumns{binning_.columns[id].feature})
        .contains(settings_.id_feature);
  });
  return columns;
}

GrownTree TreeFitter::grow_structure(uint64_t number, RowSample sample, SplitRules rules) {
  std::vector<ColumnId> columns = columns_for_tree(number);
  keep_portion(columns, settings_.columns,
               random_key(settings_.seed, Purpose::kFeatureSample, number));
  const int64_t rows =
      workers_.allreduce_sum(static_cast<int64_t>(engine_.start_tree(sample, columns)));
  GrowSettings growth = settings_.growth;
  if (settings_.prunes) growth.pruned_gain = std::exchange(rules.min_gain, 0);
  const TreeConstraints tree_constraints(constraints_, columns, rules, settings_.seed, number);
  return growth.policy == GrowPolicy::kSymmetric
             ? grow_symmetric(engine_, engine_.level_search(), growth, tree_constraints, rows)
             : grow(engine_, growth, tree_constraints, rows);
}

// Under criterion='friedman' the tree is grown as if each row's Hessian were its weight.
TreeFitter::Quantized TreeFitter::quantize_gradients(size_t output, GradientBounds bound,
                                                     RowSample sample, RandomKey key) {
  if ((objective_.constant_hessian() || settings_.first_order) && !targets_.weighted() &&
      !sample.factors) {
    return quantize_as(CellFormat::kUnitHessian, output, bound, key);
  }
  if (objective_.constant_hessian() || !settings_.first_order)
    return quantize_with_hessians(output, bound, key);
  int64_t largest = engine_.copy_as_first_order(output, sample).h;
  workers_.allreduce_max({&largest, 1});
  return quantize_with_hessians(kFirstOrderCopy, {bound.g, static_cast<uint32_t>(largest)}, key);
}

// Narrow cells are faster, but one outlier can set a scale on which the other rows round to zero.
TreeFitter::Quantized TreeFitter::quantize_with_hessians(size_t output, GradientBounds bound,
                                                         RandomKey key) {
  const int64_t rows = targets_.total_rows();
  if (settings_.uses_bins() && rows > kSmallTableRows &&
      rows * static_cast<int64_t>(binning_.columns.size()) > kSmallTableBins) {
    const Quantized narrow = quantize_as(CellFormat::kNarrow, output, bound, key);
    if (narrow.profile.flattened * kRowsPerZeroed <= rows) return narrow;
  }
  return quantize_as(CellFormat::kWide, output, bound, key);
}

Scales TreeFitter::fine_scales(CellFormat format, GradientBounds bound) const {
  const int wide_bits = std::min(kWideBits, kExactIntegerBits - 1 - row_bits_);
  Scales scales = format == CellFormat::kNarrow
                      ? scales_for(bound, kNarrowGradientBits, kNarrowHessianBits)
                      : scales_for(bound, wide_bits, wide_bits);
  if (format == CellFormat::kUnitHessian) scales.h = 1;
  return scales;
}

// So few quantization levels that stochastic rounding breaks the symmetry of any table. The scale
// is not a power of two, on which common gradients such as 1/2 would be exact and get no noise.
Scales TreeFitter::coarse_scales(GradientBounds bound) const {
  return {0.7 * scale_for(bits_as<float>(bound.g), 2), fine_scales(CellFormat::kWide, bound).h};
}

TreeFitter::Quantized TreeFitter::quantize_as(CellFormat format, size_t output,
                                              GradientBounds bound, RandomKey key) {
  return quantize_as(format, fine_scales(format, bound), output, bound, key);
}

TreeFitter::Quantized TreeFitter::quantize_as(CellFormat format, Scales scales, size_t output,
                                              GradientBounds bound, RandomKey key) {
  const double largest = bits_as<float>(bound.g);
  const Quantizer quantizer{format, scales, scale_for(largest * largest, kSquareBits), key};

  const GradientProfile own = engine_.quantize(output, quantizer);
  int64_t all[] = {own.flattened, own.squares, own.hessians};
  workers_.allreduce_sum(all);
  return {quantizer, {all[0], all[1], all[2]}};
}

SplitRules TreeFitter::rules_for(const Quantized& quantized) const {
  const auto& [quantizer, profile] = quantized;
  const Scales& scales = quantizer.scales;
  // Multiplying in this order avoids 0 × infinity. The cap on L2 keeps later products finite.
  const auto as_gradient = [&](double x) { return x * objective_.residual_scale * scales.g; };
  const double l2 = std::min(settings_.l2 * scales.h, 1e100);
  const double noise = quantized.squares() * scales.g * scales.g /
                       static_cast<double>(std::max<int64_t>(profile.hessians, 1));
  // Under criterion='friedman' the split search's steps are not on the scale of the leaf values, so
  // max_delta_step limits only the leaves.
  const double largest_step =
      settings_.first_order ? kInfinity : as_gradient(settings_.max_delta_step) / scales.h;
  return {
      .l1 = as_gradient(settings_.l1),
      .l2 = l2,
      .min_rows = static_cast<double>(settings_.growth.min_leaf_rows),
      .min_hessian = std::max(settings_.min_child_weight * scales.h, l2 < 1 ? 1.0 : 0.0),
      .min_gain = as_gradient(as_gradient(settings_.min_split_gain)) / scales.h,
      .gradient_variance = noise,
      .split_noise = {settings_.split_noise * SplitNoise::kDeviationsInRange * std::sqrt(noise)},
      .lower = -largest_step,
      .upper = largest_step};
}

// Completes this worker's sums of the leaves, for one output or several, to those of all nodes.
std::vector<LeafSums> TreeFitter::sum_nodes(const GrownTree& grown, std::vector<LeafSums> sums) {
  if (workers_.size() > 1) {
    std::vector<int64_t> all;
    for (const LeafSums& own : sums) all.insert(all.end(), {own.g, own.h, own.weight});
    workers_.allreduce_sum(all);
    for (size_t i = 0; i < sums.size(); ++i) sums[i] = {all[3 * i], all[3 * i + 1], all[3 * i + 2]};
  }
  for (LeafSums* own = sums.data(); own != sums.data() + sums.size(); own += grown.size()) {
    for (size_t id = grown.size(); id-- > 0;) {
      if (grown[id].is_leaf()) continue;
      own[id] += own[grown[id].left];
      own[id] += own[grown[id].left + 1];
    }
  }
  return sums;
}

// Replaces the sketch's gains, which are random, with the sums of the outputs' own.
void TreeFitter::set_exact_gains(GrownTree& grown, std::span<const LeafSums> sums,
                                 std::span<const Scales> scales) const {
  std::vector<double> gains(grown.size());
  for (size_t k = 0; k < scales.size(); ++k)
    ExactGains(grown, sums.subspan(k * grown.size()), scales[k], penalties()).add_to(gains);
  for (size_t id = 0; id < grown.size(); ++id) grown[id].split.gain = larger(gains[id], 0.0);
  rescale_gains(grown, {}, objective_.residual_scale);
}

std::vector<double> TreeFitter::node_values(const GrownTree& grown, size_t output,
                                            std::span<const LeafSums> sums, Scales scales,
                                            std::span<const double> weights) {
  std::vector<double> values(grown.size());
  for (size_t id = 0; id < grown.size(); ++id) values[id] = value_of(sums[id], scales);
  if (objective_.descriptor->refits_leaves()) values = refitted(grown, output, weights);
  if (settings_.leaf_smoothing > 0) smooth(grown, weights, settings_.leaf_smoothing, values);
  enforce_monotone(grown, constraints_, values);
  return values;
}

double TreeFitter::value_of(LeafSums sums, Scales scales) const {
  const double g = static_cast<double>(sums.g) / scales.g / objective_.residual_scale;
  const double h = static_cast<double>(sums.h) / scales.h + settings_.l2;
  if (h == 0) return 0;
  const double newton_step = std::min(shrunk(g, settings_.l1) / h, settings_.max_delta_step);
  const double step =
      std::min(settings_.learning_rate * newton_step, objective_.descriptor->leaves.max_step);
  return g > 0 ? 0 - step : step;
}

// Leaf values by the loss's own rule. An inner node gets the weighted mean of its children.
std::vector<double> TreeFitter::refitted(const GrownTree& grown, size_t output,
                                         std::span<const double> weights) {
  std::vector<double> values = objective_.descriptor->leaves.refit(
      *engine_.leaf_residuals(output, grown.size()), objective_.parameters[output]);
  for (size_t id = grown.size(); id-- > 0;) {
    const NodeId left = grown[id].left;
    if (grown[id].is_leaf()) {
      const double limit = settings_.max_delta_step;
      values[id] = settings_.learning_rate * clamped(values[id], -limit, limit);
    } else {
      const double share = weights[id] > 0 ? weights[left] / weights[id] : 0.5;
      values[id] = share * values[left] + (1 - share) * values[left + 1];
    }
  }
  return values;
}

}  // namespace sapwood
