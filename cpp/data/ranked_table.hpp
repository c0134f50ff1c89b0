// A table whose columns are sorted once, and then known by rank.
//
// A rank orders as its value does. A level's rank is its LevelId, and missing values rank last.
// A column is held in one of two ways, and which one follows from its values, never from its type:
//
//   coded    each row's rank, in as few bytes as will do. A node sorts its own rows by counting.
//   listed   its rows in order of rank. A node's share of the list stays in order when it is
//            divided, so it is never sorted again. If most rows hold 0, those are left out.
#pragma once

#include <span>
#include <variant>
#include <vector>

#include "base/context.hpp"
#include "base/maths.hpp"
#include "table/view.hpp"

namespace sapwood {

using Rank = uint32_t;

// A row of a node, known by its place among the node's rows.
struct Entry {
  Rank rank;
  uint32_t place;
};

struct RankedColumn {
  bool categorical = false;
  bool listed = false;
  Rank missing = 0;      // a coded column's other ranks are those from 0 up to this
  Rank implied = kNone;  // the rank of the rows that a list leaves out
  // By rank; for a binned column, the top of each bin. A list whose values are all floats needs
  // none: its ranks are their bits.
  std::vector<double> values;
  std::variant<std::vector<uint8_t>, std::vector<uint16_t>, std::vector<uint32_t>> codes;
  std::vector<Entry> list;

  double value(Rank rank) const {
    if (!values.empty()) return values[rank];
    return rank < kFloatZero ? -bits_as<float>(kFloatZero - rank)
                             : bits_as<float>(rank - kFloatZero);
  }

  static constexpr Rank kFloatZero = Rank{1} << 31;
};

struct RankedTable {
  Schema schema;  // with each feature's origin filled in
  size_t rows = 0;
  std::vector<RankedColumn> columns;
};

struct RankOptions {
  bool lists = false;   // whether to list the numeric columns that have many values, or many zeros
  size_t max_bins = 0;  // if not 0, numeric columns are binned, and a rank is a bin
};

RankedTable rank_table(Context& context, TableSource& source, Schema schema, RankOptions options);

}  // namespace sapwood
