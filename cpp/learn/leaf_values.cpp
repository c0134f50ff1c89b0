#include "learn/leaf_values.hpp"

#include "base/fixed_sum.hpp"

namespace sapwood {
namespace {

class HostResiduals final : public LeafResiduals {
 public:
  HostResiduals(Context& context, const Targets& targets, const LeafRows& rows, size_t nodes)
      : context_(context), targets_(targets), rows_(rows), nodes_(nodes) {}

  std::vector<double> quantiles(double level) override {
    const size_t count = targets_.rows();
    const auto weight = [&](size_t row) { return rows_.residual(row).weight; };
    const double heaviest = rows_.sample.factors ? largest_magnitude(context_, count, weight)
                                                 : targets_.largest_weight();
    const auto residuals = [&](Range some, GroupedValue* out) {
      for (size_t row = some.begin; row < some.end; ++row) *out++ = rows_.residual(row);
    };
    return sapwood::quantiles(context_, count, nodes_, level, heaviest, residuals);
  }

  Clipped sum_clipped(std::span<const double> centres, double delta) override {
    const auto leaf = [&](size_t row) { return rows_.residual(row).group; };
    const auto weight = [&](size_t row) { return rows_.residual(row).weight; };
    const auto clipped = [&](size_t row) {
      return clipped_deviation(rows_.residual(row), centres.data(), delta);
    };
    return {fixed_sums(context_, targets_.rows(), clipped, nodes_, leaf),
            fixed_sums(context_, targets_.rows(), weight, nodes_, leaf)};
  }

 private:
  Context& context_;
  const Targets& targets_;
  const LeafRows rows_;
  const size_t nodes_;
};

}  // namespace

std::unique_ptr<LeafResiduals> make_host_residuals(Context& context, const Targets& targets,
                                                   const LeafRows& rows, size_t nodes) {
  return std::make_unique<HostResiduals>(context, targets, rows, nodes);
}

std::vector<double> median_leaves(LeafResiduals& residuals, double) {
  return residuals.quantiles(0.5);
}

std::vector<double> quantile_leaves(LeafResiduals& residuals, double level) {
  return residuals.quantiles(level);
}

std::vector<double> huber_leaves(LeafResiduals& residuals, double delta) {
  std::vector<double> steps = residuals.quantiles(0.5);
  const auto [deviations, weights] = residuals.sum_clipped(steps, delta);
  for (size_t id = 0; id < steps.size(); ++id)
    steps[id] += weights[id] > 0 ? deviations[id] / weights[id] : 0;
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
