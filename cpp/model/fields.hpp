// The fields that model files and dataset files share.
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

}  // namespace sapwood
