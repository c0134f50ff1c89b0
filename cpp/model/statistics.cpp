#include "model/statistics.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"

namespace sapwood {
namespace {

bool is_whole(const Statistics& own, const Schema& schema) {
  const auto has_levels = [&](FeatureId id) {
    return id < schema.features.size() && is_categorical(schema.features[id].kind);
  };
  if (!has_levels(own.first) || own.second <= own.first ||
      (own.is_pair() && !has_levels(own.second)) || own.starts.empty() || own.starts[0] != 0 ||
      own.starts.back() != own.cells() || !std::ranges::is_sorted(own.starts)) {
    return false;
  }
  for (size_t code = 0; code + 1 < own.starts.size(); ++code) {
    for (size_t cell = size_t{own.starts[code]} + 1; cell < own.starts[code + 1]; ++cell) {
      if (own.second_codes[cell - 1] >= own.second_codes[cell]) return false;
    }
  }
  return own.width() > 1 && own.figures.size() == (own.cells() + 1) * own.width() &&
         std::ranges::all_of(own.figures, [](float x) { return std::isfinite(x); });
}

}  // namespace

void check_statistics(std::span<const Statistics> all, const Schema& schema) {
  for (const Statistics& own : all) {
    if (!is_whole(own, schema) || own.width() != all[0].width())
      fail("the model's category statistics do not fit its columns.");
  }
}

Schema with_figures(Schema schema, std::span<const Statistics> all) {
  for (const Statistics& own : all) {
    std::string columns = schema.features[own.first].name;
    if (own.is_pair()) columns += ", " + schema.features[own.second].name;
    schema.features.push_back({text("count(", columns, ")")});
    for (uint32_t target = 0; target + 1 < own.width(); ++target) {
      schema.features.push_back(
          {text("mean", own.width() > 2 ? text("_", target) : "", "(", columns, ")")});
    }
  }
  return schema;
}

}  // namespace sapwood
