#include "classic/cart_targets.hpp"

#include <utility>

namespace sapwood::cart {

bool NodeTargets::summarize(std::span<const Case> node_cases, GrowingNode& node) {
  cases = node_cases;
  total.rows = cases.size();
  double weight = 0, least = kInfinity, most = 0, first = 0, second = 0;
  for (const Case& each : cases) {
    // With two classes, this pass also gives the class totals.
    const double of_second = each.weight * each.label;
    first += each.weight - of_second;
    second += of_second;
    weight += each.weight;
    least = smaller(least, each.weight);
    most = larger(most, each.weight);
  }
  total.weight = weight;
  min_weight = least;
  unweighted = least == 1 && most == 1;
  prepared_ = false;
  node.values.clear();
  node.stats = {static_cast<uint32_t>(total.rows), total.weight};
  double impurity = 0;
  if (problem_.classifies) {
    impurity = summarize_classes(node, first, second);
  } else {
    y.resize(cases.size() * targets);
    total.sums.assign(targets, 0);
    for (size_t target = 0; target < targets; ++target) impurity += summarize_numbers(target, node);
  }
  node.impurity = std::max(impurity, 0.0) / double(targets);
  tolerance = kTie * impurity * total.weight;
  if (problem_.classifies) return node.values.size() > targets;
  return !std::equal(y.begin() + ptrdiff_t(targets), y.end(), y.begin());
}

void NodeTargets::prepare_sweep() {
  if (std::exchange(prepared_, true)) return;
  if (problem_.classifies) gather_classes();
  residuals.resize(targets == 1 && !unweighted && has_similar_weights() && total.sums.size() <= 2
                       ? cases.size()
                       : 0);
  const double mean = total.sums.back() / total.weight;
  for (size_t position = 0; position < residuals.size(); ++position) {
    residuals[position] = {cases[position].weight, cases[position].weight * (y[position] - mean)};
  }
}

void NodeTargets::gather_classes() {
  y.resize(cases.size());
  slots.resize(cases.size() * targets);
  for (size_t position = 0; position < cases.size(); ++position) {
    y[position] = cases[position].label;
    slots[position * targets] = slot_of_output[cases[position].label];
    for (size_t t = 1; t < targets; ++t) {
      slots[position * targets + t] = slot_of_output[problem_.output_of(cases[position].row, t)];
    }
  }
}

double NodeTargets::summarize_classes(GrowingNode& node, double first, double second) {
  double* const weights = weight_of_output_.data();
  output_of_slot.clear();
  if (targets == 1 && problem_.outputs() <= 4 * cases.size()) {
    if (problem_.outputs() == 2) {
      weights[0] = first, weights[1] = second;
    } else {
      for (const Case& each : cases) weights[each.label] += each.weight;
    }
    output_of_slot.resize(problem_.outputs());
    size_t count = 0;
    for (uint32_t output = 0; output < problem_.outputs(); ++output) {
      output_of_slot[count] = output;
      count += weights[output] > 0;
    }
    output_of_slot.resize(count);
  } else {
    for (const Case& each : cases) {
      for (size_t t = 0; t < targets; ++t) {
        const uint32_t output = t == 0 ? each.label : problem_.output_of(each.row, t);
        if (weights[output] == 0) output_of_slot.push_back(output);
        weights[output] += each.weight;
      }
    }
    std::ranges::sort(output_of_slot);
  }
  total.sums.resize(output_of_slot.size());
  double impurity = 0;
  for (uint32_t slot = 0; slot < output_of_slot.size(); ++slot) {
    total.sums[slot] = std::exchange(weights[output_of_slot[slot]], 0);
    const double share = total.sums[slot] / total.weight;
    node.values.push_back({output_of_slot[slot], share});
    impurity += criterion_ == Criterion::kGini ? gini_term(share) : -information(share);
    slot_of_output[output_of_slot[slot]] = slot;
  }
  return impurity;
}

double NodeTargets::summarize_numbers(size_t target, GrowingNode& node) {
  double* const own_y = y.data() + target;
  const size_t step = targets;
  // Summing the differences from one case gives a constant target its exact mean.
  const double first = problem_.target(cases[0].row, target);
  double sum = 0;
  for (size_t position = 0; position < cases.size(); ++position) {
    const double value = own_y[position * step] = problem_.target(cases[position].row, target);
    sum += cases[position].weight * (value - first);
  }
  const double own =
      criterion_ == Criterion::kAbsolute ? median(target) : first + sum / total.weight;
  node.values.push_back({static_cast<uint32_t>(target), own});
  const double offset = criterion_ == Criterion::kPoisson ? 0 : own;
  if (target == 0) centre = offset;

  const auto mean_of = [&](const auto& loss_of) {
    double loss = 0, centred = 0;
    for (size_t position = 0; position < cases.size(); ++position) {
      const double value = own_y[position * step] -= offset;
      loss += cases[position].weight * loss_of(value);
      centred += cases[position].weight * value;
    }
    total.sums[target] = centred;
    return loss / total.weight;
  };
  if (criterion_ == Criterion::kSquares) return mean_of([](double x) { return x * x; });
  if (criterion_ == Criterion::kAbsolute) return mean_of([](double x) { return magnitude(x); });
  return mean_of([own](double x) { return x > 0 ? x * log_positive(x / own) : 0; });
}

// Midway between two values, if exactly half the weight lies on each side.
double NodeTargets::median(size_t target) {
  std::vector<std::pair<double, double>> sorted(cases.size());
  for (size_t i = 0; i < cases.size(); ++i) sorted[i] = {y[i * targets + target], cases[i].weight};
  std::ranges::sort(sorted);
  double below = 0;
  for (size_t i = 0; i + 1 < sorted.size(); ++i) {
    below += sorted[i].second;
    const double excess = 2 * below - total.weight;
    if (magnitude(excess) <= kTie * total.weight)
      return sorted[i].first / 2 + sorted[i + 1].first / 2;
    if (excess > 0) return sorted[i].first;
  }
  return sorted.back().first;
}

}  // namespace sapwood::cart
