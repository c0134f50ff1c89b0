#include "learn/leaf_values.hpp"

#include "base/fixed_sum.hpp"
#include "base/quantiles.hpp"

namespace sapwood {
namespace {

// A row's residual, weight and leaf. A row outside the sample has no weight.
SAPWOOD_INLINE GroupedValue residual_of(const LeafRows& rows, size_t row) {
  const auto number = static_cast<RowId>(rows.targets.first_row() + row);
  if (!rows.sample.keeps_all() && !rows.sample.keeps(number)) return {0, 0, 0};
  return {rows.y[row] - rows.scores[row], rows.targets.weight(row) * rows.sample.factor(number),
          rows.leaves[row]};
}

std::vector<double> leaf_quantiles(Context& context, const LeafRows& rows, double level) {
  const size_t count = rows.y.size();
  const auto weight = [&](size_t row) { return residual_of(rows, row).weight; };
  const double heaviest = rows.sample.factors ? largest_magnitude(context, count, weight)
                                              : rows.targets.largest_weight();
  return quantiles(context, count, rows.nodes, level, heaviest, [&](Range some, GroupedValue* out) {
    for (size_t row = some.begin; row < some.end; ++row) *out++ = residual_of(rows, row);
  });
}

}  // namespace

std::vector<double> median_leaves(Context& context, const Objective&, const LeafRows& rows) {
  return leaf_quantiles(context, rows, 0.5);
}

std::vector<double> quantile_leaves(Context& context, const Objective& objective,
                                    const LeafRows& rows) {
  return leaf_quantiles(context, rows, objective.parameters[rows.output]);
}

std::vector<double> huber_leaves(Context& context, const Objective& objective,
                                 const LeafRows& rows) {
  std::vector<double> steps = leaf_quantiles(context, rows, 0.5);
  const double delta = objective.parameters[rows.output];
  const auto leaf = [&](size_t row) { return residual_of(rows, row).group; };
  const auto weight = [&](size_t row) { return residual_of(rows, row).weight; };
  const auto clipped = [&](size_t row) {
    const GroupedValue own = residual_of(rows, row);
    return own.weight * clamped(own.value - steps[own.group], -delta, delta);
  };
  const std::vector<double> sums = fixed_sums(context, rows.y.size(), clipped, rows.nodes, leaf);
  const std::vector<double> weights = fixed_sums(context, rows.y.size(), weight, rows.nodes, leaf);
  for (size_t id = 0; id < rows.nodes; ++id)
    steps[id] += weights[id] > 0 ? sums[id] / weights[id] : 0;
  return steps;
}

void smooth(const GrownTree& tree, std::span<const double> weights, double strength,
            std::span<double> values) {
  for (size_t id = 0; id < tree.size(); ++id) {
    if (tree[id].is_leaf()) continue;
    for (const NodeId child : {tree[id].left, tree[id].left + 1}) {
      values[child] += (values[id] - values[child]) * (strength / (weights[child] + strength));
    }
  }
}

void enforce_monotone(const GrownTree& tree, const Constraints& constraints,
                      std::span<double> values) {
  if (constraints.signs.empty()) return;
  std::vector<Interval> bounds(tree.size());
  for (size_t id = 0; id < tree.size(); ++id) {
    values[id] = clamped(values[id], bounds[id].lower, bounds[id].upper);
    if (tree[id].is_leaf()) continue;
    const NodeId left = tree[id].left;
    for (const bool is_right : {false, true}) {
      bounds[left + is_right] = bounds[id].of_child(constraints.sign_of(tree[id].split),
                                                    values[left], values[left + 1], is_right);
    }
  }
}

}  // namespace sapwood
