// Gain-based feature importances.
#include <cmath>
#include <numeric>

#include "model/model.hpp"

namespace sapwood {
namespace {

void add_gains(const Tree& tree, double scale, std::span<double> gains) {
  const auto shares = tree.rule_notes.find(kAdjustedAgreement);
  for (const Node& node : tree.nodes()) {
    for (uint32_t i = 0; i < node.rule_count; ++i) {
      const double share =
          shares == tree.rule_notes.end() ? i == 0 : shares->second[node.first_rule + i];
      if (share > 0) gains[tree.rules(node)[i].feature] += scale * share * node.facts.gain;
    }
  }
}

double sum_of(std::span<const double> numbers) {
  return std::accumulate(numbers.begin(), numbers.end(), 0.0);
}

std::vector<double> gains_through_parts(const Model& model) {
  size_t columns = model.schema.features.size();
  for (const Part& part : model.parts) columns += part.width();
  std::vector<double> gains(columns);
  for (size_t index = model.parts.size(); index-- > 0;) {
    const Part& part = model.parts[index];
    const bool is_last = index + model.last_parts().size() >= model.parts.size();
    const std::vector<double> sizes = part.windows.pool_sizes(), own = feature_gains(*part.model);
    const size_t width = part.width() / sizes.size();
    const double total = sum_of(own);
    columns -= part.width();
    for (size_t window = 0; window < part.windows.offsets.size() && total > 0; ++window) {
      const size_t pool = part.windows.pools[window];
      const double credit =
          is_last + sum_of(std::span(gains).subspan(columns + pool * width, width));
      for (size_t i = 0; i < own.size(); ++i) {
        gains[part.inputs[i] + part.windows.offsets[window]] +=
            credit / sizes[pool] * own[i] / total;
      }
    }
  }
  gains.resize(columns);
  return gains;
}

}  // namespace

std::vector<double> feature_gains(const Model& model) {
  if (!model.parts.empty()) return gains_through_parts(model);
  std::vector<double> gains(model.features());
  for (size_t index = 0; index < model.trees.size(); ++index) {
    const Tree& tree = model.trees[index];
    double total = 0;
    for (const Node& node : tree.nodes()) total += node.facts.gain;
    if (total == 0) continue;
    add_gains(tree, model.blend == Blend::kSum ? 1 : model.tree_weight(index) / total, gains);
  }
  for (size_t i = 0; i < model.slopes.size(); ++i) {
    gains[i / model.outputs()] += std::abs(model.slopes[i]);
  }
  for (size_t i = model.schema.features.size(); i < gains.size(); ++i) {
    const InputColumns inputs = model.input_columns(static_cast<FeatureId>(i));
    gains[inputs.first] += gains[i] / 2;
    gains[inputs.is_pair() ? inputs.second : inputs.first] += gains[i] / 2;
  }
  gains.resize(model.schema.features.size());
  return gains;
}

}  // namespace sapwood
