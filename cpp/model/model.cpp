#include "model/model.hpp"

#include <cmath>
#include <numeric>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "base/error.hpp"
#include "model/link.hpp"

namespace sapwood {
namespace {

constexpr size_t kMostUnreadOutputs = 1024;

bool all_distinct(const std::vector<std::string>& names) {
  return std::unordered_set<std::string_view>(names.begin(), names.end()).size() == names.size();
}

void check_feature(const Feature& feature) {
  const bool fits = is_categorical(feature.kind)
                        ? feature.origin == 0 && all_distinct(feature.levels)
                        : std::abs(feature.origin) < 0x1p120 && feature.levels.empty();
  if (!fits || (feature.ordered && feature.levels.empty()))
    fail("column '", feature.name, "' has levels or an origin that do not suit it.");
}

bool outputs_suit_link(const Model& model) {
  size_t classes = 0;
  for (const Classes& target : model.classes) {
    if (target.labels.empty() || !all_distinct(target.labels)) return false;
    classes += target.labels.size();
  }
  switch (model.link) {
    case Link::kIdentity:
      return model.outputs() > 0 && (classes == 0 || classes == model.outputs());
    case Link::kLogistic:
      return model.classes.size() == 1 && model.outputs() == 1 && classes == 2;
    case Link::kSoftmax:
    case Link::kSamme:
      return model.classes.size() == 1 && model.outputs() == classes;
    case Link::kExponential:
    case Link::kSorted:
      return model.outputs() > 0 && classes == 0;
    case Link::kLogisticEach:
      return model.outputs() > 0 && model.outputs() == model.classes.size() &&
             std::ranges::all_of(model.classes,
                                 [](const Classes& x) { return x.labels.size() == 2; });
  }
  return false;
}

bool all_finite(std::span<const double> numbers) {
  return std::ranges::all_of(numbers, [](double x) { return std::isfinite(x); });
}

bool trees_suit_blend(const Model& model) {
  const std::vector<double>& weights = model.tree_weights;
  const bool is_weighted = model.blend == Blend::kVote || model.blend == Blend::kMedian;
  const bool weights_fit = is_weighted && weights.size() == model.trees.size() &&
                           std::ranges::all_of(weights, [](double x) { return x > 0; }) &&
                           std::isfinite(std::accumulate(weights.begin(), weights.end(), 0.0));
  if (!weights.empty() && !weights_fit) return false;
  if (model.blend == Blend::kSum) return true;
  const auto has_all_outputs = [&](const Tree& tree) { return tree.width() == model.outputs(); };
  return !model.trees.empty() && std::ranges::all_of(model.trees, has_all_outputs) &&
         (model.blend != Blend::kVote || (!model.classes.empty() && model.link != Link::kLogistic &&
                                          model.link != Link::kLogisticEach)) &&
         (model.blend != Blend::kMedian || model.outputs() == 1);
}

bool is_scale_valid(const Model& model, const Model& scale) {
  return scale.schema == model.schema && scale.outputs() == model.outputs() &&
         scale.link == Link::kExponential && scale.blend == Blend::kSum && scale.slopes.empty() &&
         scale.calibration.empty();
}

bool is_calibration_valid(const Model& model, const Calibration& calibration) {
  if (calibration.empty()) return !calibration.scale;
  if (calibration.scale && !is_scale_valid(model, *calibration.scale)) return false;
  const auto is_ascending = [](std::span<const double> x) {
    return !x.empty() && all_finite(x) && std::ranges::is_sorted(x);
  };
  size_t output = 0;
  double below = -kInfinity;
  for (const auto& [own, top, errors, shares] : calibration.bands) {
    if (own != output || !(top > below) || errors.size() != shares.size() ||
        !is_ascending(errors) || !is_ascending(shares) || shares[0] <= 0 || shares.back() >= 1) {
      return false;
    }
    output += top == kInfinity;
    below = top == kInfinity ? -kInfinity : top;
  }
  return model.classes.empty() && output == model.outputs() && below == -kInfinity;
}

size_t depth_of_parts(const Model& model) {
  size_t depth = 0;
  for (const Part& part : model.parts) depth = std::max(depth, depth_of_parts(*part.model) + 1);
  return depth;
}

void check_parts(const Model& model) {
  const auto require = [](bool holds) {
    if (!holds) fail("the model's parts do not fit together.");
  };
  require(model.averaged_parts <= model.parts.size());
  if (model.parts.empty()) return;
  if (depth_of_parts(model) > kDeepestParts) {
    fail("models are nested more than ", kDeepestParts, " deep.");
  }
  require(model.trees.empty() && model.slopes.empty() && model.link == Link::kIdentity);
  const auto& own = model.schema.features;
  size_t columns = own.size(), outputs = 0;
  for (const Part& part : model.parts) {
    const auto& features = part.model->schema.features;
    require(part.inputs.size() == features.size());
    // Nested windows would multiply, so a tiny file could demand unbounded work.
    require(part.windows.offsets.size() == 1 || part.model->parts.empty());
    for (const size_t offset : part.windows.offsets) {
      for (size_t i = 0; i < features.size(); ++i) {
        const size_t column = part.inputs[i] + offset;
        require(column < columns);
        const ColumnKind kind = column < own.size() ? own[column].kind : ColumnKind::kNumber;
        require(kind == ColumnKind::kFreeText
                    ? holds_text(features[i].kind) && part.windows.offsets.size() == 1
                    : features[i].kind == kind);
      }
    }
    columns += part.width();
  }
  for (const Part& part : model.last_parts()) {
    outputs = part.width() + (model.averaged_parts > 0 ? 0 : outputs);
    require(model.averaged_parts == 0 || outputs == model.outputs());
  }
  require(outputs == model.outputs() && columns <= kMaxRows);
  // A part's width is its pools times its outputs, which a small file could make huge. In a real
  // model each such column is read by a later part or is an output, so the file has an entry for
  // it.
  size_t accounted = own.size() + outputs + kMostUnreadOutputs;
  for (const Part& part : model.parts)
    accounted += part.inputs.size() + linked_width(part.model->link, part.model->outputs());
  if (columns > accounted) fail("the model's parts give far more outputs than it reads.");
}

}  // namespace

std::vector<double> Windows::pool_sizes() const {
  std::vector<double> sizes;
  for (const size_t pool : pools) {
    if (pool >= offsets.size()) fail("a window has no such pool.");
    sizes.resize(std::max(sizes.size(), pool + 1));
    ++sizes[pool];
  }
  if (pools.size() != offsets.size() || sizes.empty() || std::ranges::count(sizes, 0.0) > 0) {
    fail("the windows do not match their pools.");
  }
  return sizes;
}

size_t Part::width() const {
  return windows.pool_sizes().size() * linked_width(model->link, model->outputs());
}

void check_schema(const Schema& schema) { std::ranges::for_each(schema.features, check_feature); }

FrozenModel freeze(Model model) {
  check_schema(model.schema);
  if (!outputs_suit_link(model)) fail("the model's outputs do not match its classes.");
  if (!all_finite(model.base_scores)) fail("the model's base score is not finite.");
  if (!trees_suit_blend(model)) fail("the model's trees cannot be blended as it says.");
  const size_t terms = model.slopes.empty() ? 0 : model.schema.features.size() * model.outputs();
  if (model.slopes.size() != terms || !all_finite(model.slopes)) {
    fail("the model's slopes do not match its columns.");
  }
  model.derived.check(model.schema);
  const bool has_derived = !model.derived.empty();
  if (has_derived && !model.slopes.empty())
    fail("a model with slopes cannot have derived columns.");
  // The derived columns get no names here: each would repeat its input's name, however long.
  Schema widened = has_derived ? model.schema : Schema{};
  if (has_derived) widened.add_plain(model.derived.size());
  for (Tree& tree : model.trees) {
    tree.check(has_derived ? widened : model.schema, model.outputs());
    tree.shrink_to_fit();
  }
  for (const Calibration* each : {&model.calibration, &model.known_calibration}) {
    if (!is_calibration_valid(model, *each))
      fail("the model's calibration does not match its columns and outputs.");
  }
  check_parts(model);
  return std::make_shared<const Model>(std::move(model));
}

FrozenModel with_derived_as_inputs(Model model) {
  model.calibration = model.known_calibration = {};  // its scales read the old columns
  model.schema = std::exchange(model.derived, {}).appended_to(std::move(model.schema));
  return freeze(std::move(model));
}

}  // namespace sapwood
