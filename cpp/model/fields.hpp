// Fields of a model that are also written on their own, as in dataset files.
#pragma once

#include "base/bytes.hpp"
#include "model/model.hpp"

namespace sapwood {

void write(ByteWriter& out, const Parameters& settings);
Parameters read_settings(ByteReader& in);

void write(ByteWriter& out, const Schema& schema);
Schema read_schema(ByteReader& in);

// For model formats 1 to 4 and dataset format 1, in which no feature is marked plain or ordered.
Schema read_unmarked_schema(ByteReader& in);

void write(ByteWriter& out, const Transform& transform);
Transform read_transform(ByteReader& in);

void write(ByteWriter& out, const DerivedColumns& derived);
DerivedColumns read_derived_columns(ByteReader& in);

void write(ByteWriter& out, const History& history);

// A model's history, or a tree's notes.
template <class Series>
Series read_series(ByteReader& in) {
  Series series;
  for (uint32_t left = in.count(); left > 0; --left) {
    auto& values = series[in.string()];
    values = typename Series::mapped_type(in.array<double>());
  }
  return series;
}

void write(ByteWriter& out, const std::vector<ErrorBand>& bands);
std::vector<ErrorBand> read_error_bands(ByteReader& in);

}  // namespace sapwood
