#include "model/model.hpp"

#include <cmath>
#include <string_view>
#include <unordered_set>

#include "base/error.hpp"

namespace sapwood {
namespace {

bool all_distinct(const std::vector<std::string>& names) {
  return std::unordered_set<std::string_view>(names.begin(), names.end()).size() == names.size();
}

void check_feature(const Feature& feature) {
  const bool fits = is_categorical(feature.kind)
                        ? feature.origin == 0 && all_distinct(feature.levels)
                        : std::abs(feature.origin) < 0x1p120 && feature.levels.empty();
  if (!fits) fail("column '", feature.name, "' has levels or an origin that do not suit it.");
}

bool outputs_suit_link(const Model& model) {
  size_t classes = 0;
  for (const Classes& target : model.classes) {
    if (target.labels.empty() || !all_distinct(target.labels)) return false;
    classes += target.labels.size();
  }
  if (model.link != Link::kIdentity && model.classes.size() != 1) return false;
  switch (model.link) {
    case Link::kIdentity:
      return model.outputs() > 0 && (classes == 0 || classes == model.outputs());
    case Link::kLogistic:
      return model.outputs() == 1 && classes == 2;
    case Link::kSoftmax:
      return model.outputs() == classes;
  }
  return false;
}

}  // namespace

FrozenModel freeze(Model model) {
  for (const Feature& feature : model.schema.features) check_feature(feature);
  if (!outputs_suit_link(model)) fail("the model's outputs do not match its classes.");
  for (const double score : model.base_scores) {
    if (!std::isfinite(score)) fail("the model's base score is not finite.");
  }
  for (const Tree& tree : model.trees) tree.check(model.schema, model.outputs());
  return std::make_shared<const Model>(std::move(model));
}

std::vector<double> feature_gains(const Model& model) {
  std::vector<double> gains(model.schema.features.size());
  for (const Tree& tree : model.trees) {
    const auto shares = tree.rule_notes.find(kAdjustedAgreement);
    for (const Node& node : tree.nodes()) {
      for (uint32_t i = 0; i < node.rule_count; ++i) {
        const double share =
            shares == tree.rule_notes.end() ? i == 0 : shares->second[node.first_rule + i];
        if (share > 0) gains[tree.rules(node)[i].feature] += share * node.facts.gain;
      }
    }
  }
  return gains;
}

}  // namespace sapwood
