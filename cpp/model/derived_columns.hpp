// Derived columns: the outputs of a model's transforms, which trees split on beside its input
// columns. The predictors, TreeSHAP, importances and the model file handle every kind of transform
// through what transform.hpp requires of it.
#pragma once

#include <span>
#include <variant>

#include "model/calendar.hpp"
#include "model/cross_features.hpp"
#include "model/seen_values.hpp"
#include "model/target_statistics.hpp"
#include "model/text_features.hpp"

namespace sapwood {

template <TransformKind... Kinds>
struct TransformKinds {
  using Any = std::variant<Kinds...>;
  using AnyEvaluator = std::variant<EvaluatorOf<Kinds>...>;

  static constexpr size_t kLast = sizeof...(Kinds) - 1;

  // An empty transform of the kind at this position.
  static Any make(size_t kind) { return std::vector<Any>{Kinds{}...}[kind]; }
};

// A kind's position is saved in model files: add to the end of the list, and never reorder it.
using AllTransforms = TransformKinds<TargetStatistics, Calendar, DateDifference, SeenValues,
                                     TextFeatures, CrossFeatures>;
using Transform = AllTransforms::Any;

inline InputColumns inputs_of(const Transform& transform) {
  return std::visit([](const auto& kind) { return kind.inputs; }, transform);
}

inline uint32_t width_of(const Transform& transform) {
  return std::visit([](const auto& kind) { return kind.width(); }, transform);
}

// Whether it is computed from the raw table before training. Such transforms come first in a model.
inline bool is_input_transform(const Transform& transform) {
  return !std::holds_alternative<TargetStatistics>(transform) &&
         !std::holds_alternative<CrossFeatures>(transform) &&
         !std::holds_alternative<SeenValues>(transform);
}

struct DerivedColumn {
  const Transform& transform;
  uint32_t output;

  // Calls use(value_of), where value_of(first, second) is the column's value for those inputs. A
  // loop over rows belongs inside `use`, so that the kind is dispatched on only once. For a
  // transform of text, see FeatureRun.
  template <class Use>
  void with_function(const Use& use) const {
    const auto bind = [&](const auto& kind) {
      use([evaluate = evaluator_of(kind, HostAddress{}), k = output](double a, double b) -> double {
        return evaluate(a, b)[k];
      });
    };
    std::visit(bind, transform);
  }
};

// The outputs of a list of transforms, numbered consecutively from 0.
class DerivedColumns {
 public:
  bool operator==(const DerivedColumns&) const = default;

  void add(Transform transform);

  std::span<const Transform> transforms() const { return transforms_; }
  bool empty() const { return transforms_.empty(); }
  size_t size() const { return empty() ? 0 : ends_.back(); }
  DerivedColumn operator[](size_t index) const;

  // Copies of the transforms of one kind.
  template <class Kind>
  std::vector<Kind> all_of_kind() const {
    std::vector<Kind> found;
    for (const Transform& transform : transforms_) {
      if (const Kind* kind = std::get_if<Kind>(&transform)) found.push_back(*kind);
    }
    return found;
  }

  // Throws unless every transform is valid for a model with this schema.
  void check(const Schema& schema) const;

  // The schema, followed by a named numeric feature for each derived column.
  Schema appended_to(Schema schema) const;

  // The same for training: the features have no names, and Schema::derived lists their inputs.
  Schema widen(Schema schema) const;

 private:
  std::vector<Transform> transforms_;
  std::vector<size_t> ends_;  // by transform: the number of the column after its last
};

}  // namespace sapwood
