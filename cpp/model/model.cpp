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
  const size_t classes = model.classes.labels.size();
  switch (model.link) {
    case Link::kIdentity:
      return model.outputs() > 0 && (classes == 0 || classes == model.outputs());
    case Link::kLogistic:
      return model.outputs() == 1 && classes == 2;
    case Link::kSoftmax:
      return model.outputs() == classes && classes > 0;
  }
  return false;
}

}  // namespace

FrozenModel freeze(Model model) {
  for (const Feature& feature : model.schema.features) check_feature(feature);
  if (!outputs_suit_link(model) || !all_distinct(model.classes.labels)) {
    fail("the model's outputs do not match its classes.");
  }
  for (const double score : model.base_scores) {
    if (!std::isfinite(score)) fail("the model's base score is not finite.");
  }
  for (const Tree& tree : model.trees) tree.check(model.schema, model.outputs());
  return std::make_shared<const Model>(std::move(model));
}

std::vector<double> feature_gains(const Model& model) {
  std::vector<double> gains(model.schema.features.size());
  for (const Tree& tree : model.trees) {
    for (const Node& node : tree.nodes()) {
      if (!node.is_leaf()) gains[tree.rules(node)[0].feature] += node.facts.gain;
    }
  }
  return gains;
}

}  // namespace sapwood
