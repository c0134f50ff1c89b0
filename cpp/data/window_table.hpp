// A ranked table with a row for every sliding window of every input row, for deep forest's
// multi-grained scanning. No window is copied.
//
// All input cells are binned with the same cuts into one row-major array. Each column is a view of
// that array from a different start, so the window at `offset` in input row r is row r * width +
// offset.
#pragma once

#include "data/ranked_table.hpp"

namespace sapwood {

// `cells` has the index of each of a window's cells, relative to the window's offset.
RankedTable window_table(TableSource& source, size_t width, std::span<const uint32_t> cells);

}  // namespace sapwood
