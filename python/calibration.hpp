// A model's error bands, as Python holds them.
#pragma once

#include <tuple>

#include "model/model.hpp"

namespace sapwood::python {

using BandFields =
    std::vector<std::tuple<uint32_t, double, std::vector<double>, std::vector<double>>>;

inline std::vector<ErrorBand> to_calibration(const BandFields& fields) {
  std::vector<ErrorBand> bands;
  for (const auto& each : fields) bands.push_back(std::make_from_tuple<ErrorBand>(each));
  return bands;
}

inline BandFields fields_of(const std::vector<ErrorBand>& bands) {
  BandFields fields;
  for (const auto& [output, top, errors, shares] : bands)
    fields.emplace_back(output, top, errors, shares);
  return fields;
}

}  // namespace sapwood::python
