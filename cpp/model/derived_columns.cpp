#include "model/derived_columns.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace sapwood {

void DerivedColumns::add(Transform transform) {
  ends_.push_back(size() + width_of(transform));
  transforms_.push_back(std::move(transform));
}

DerivedColumn DerivedColumns::operator[](size_t index) const {
  const size_t i = std::ranges::upper_bound(ends_, index) - ends_.begin();
  return {transforms_[i], static_cast<uint32_t>(i == 0 ? index : index - ends_[i - 1])};
}

void DerivedColumns::check(const Schema& schema) const {
  const auto fits = [&]<class Kind>(const Kind& kind) {
    const auto is_readable = [&](FeatureId id) {
      return id < schema.features.size() &&
             (schema.features[id].kind == ColumnKind::kFreeText) == ReadsText<Kind>;
    };
    return kind.inputs.first < kind.inputs.second &&
           std::ranges::all_of(kind.inputs.list(), is_readable) && kind.is_valid(schema);
  };
  uint32_t statistics_width = 0;  // the file format gives all of a model's statistics one width
  for (const Transform& transform : transforms_) {
    bool is_valid = std::visit(fits, transform);
    if (const auto* statistics = std::get_if<TargetStatistics>(&transform)) {
      if (statistics_width == 0) statistics_width = statistics->width();
      is_valid &= statistics->width() == statistics_width;
    }
    if (is_valid) continue;
    const char* name = std::visit([](const auto& kind) { return kind.kName; }, transform);
    fail("the model's ", name, " do not fit its columns.");
  }
}

Schema DerivedColumns::appended_to(Schema schema) const {
  const auto append = [&](const auto& kind) {
    std::string input_names = schema.name(kind.inputs.first);
    if (kind.inputs.is_pair()) input_names += ", " + schema.name(kind.inputs.second);
    for (uint32_t output = 0; output < kind.width(); ++output)
      schema.features.push_back({kind.name(input_names, output)});
  };
  for (const Transform& transform : transforms_) std::visit(append, transform);
  return schema;
}

Schema DerivedColumns::widen(Schema schema) const {
  if (empty()) return schema;
  schema.derived = {static_cast<FeatureId>(schema.features.size())};
  for (size_t index = 0; index < size(); ++index)
    schema.derived.inputs.push_back(inputs_of((*this)[index].transform));
  schema.add_plain(size());
  return schema;
}

}  // namespace sapwood
