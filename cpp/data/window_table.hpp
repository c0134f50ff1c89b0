// A table with a row for every window of every row of another, though no window is ever copied.
//
// All the cells are binned alike, into one array, row after row. Window columns are views of that
// array at different starts, so the window at `offset` in row r is row r * width + offset.
#pragma once

#include "data/ranked_table.hpp"

namespace sapwood {

// `cells` has the place of each of a window's cells, counted from its offset.
RankedTable window_table(TableSource& source, size_t width, std::span<const uint32_t> cells);

}  // namespace sapwood
