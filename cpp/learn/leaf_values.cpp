#include "learn/leaf_values.hpp"

#include "base/fixed_sum.hpp"
#include "base/quantiles.hpp"

namespace sapwood {

std::vector<double> refit_leaves(Context& context, const Objective& objective, const LeafRows& rows,
                                 size_t nodes) {
  const Targets& targets = rows.targets;
  const auto y = targets.of(rows.output);
  const auto item = [&](size_t row) -> GroupedValue {
    const auto number = static_cast<RowId>(targets.first_row() + row);
    if (!rows.sample.keeps_all() && !rows.sample.keeps(number)) return {0, 0, 0};
    return {y[row] - rows.scores[row], targets.weight(row) * rows.sample.factor(number),
            rows.leaves[row]};
  };
  const auto weight = [&](size_t row) { return item(row).weight; };
  const double heaviest =
      rows.sample.factors ? largest_magnitude(context, y.size(), weight) : targets.largest_weight();
  const double share = objective.loss == Loss::kQuantile ? objective.parameters[rows.output] : 0.5;
  std::vector<double> steps =
      quantiles(context, y.size(), nodes, share, heaviest, [&](Range some, GroupedValue* out) {
        for (size_t row = some.begin; row < some.end; ++row) *out++ = item(row);
      });
  if (objective.loss != Loss::kHuber) return steps;

  const double delta = objective.parameters[rows.output];
  const auto leaf = [&](size_t row) { return item(row).group; };
  const auto pull = [&](size_t row) {
    const GroupedValue own = item(row);
    return own.weight * clamped(own.value - steps[own.group], -delta, delta);
  };
  const std::vector<double> pulls = fixed_sums(context, y.size(), pull, nodes, leaf);
  const std::vector<double> weights = fixed_sums(context, y.size(), weight, nodes, leaf);
  for (size_t id = 0; id < nodes; ++id) steps[id] += weights[id] > 0 ? pulls[id] / weights[id] : 0;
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
