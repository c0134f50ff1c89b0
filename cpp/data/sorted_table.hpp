// A table whose columns can be read both in order of value and by row, for exact split search.
#pragma once

#include "data/binning.hpp"
#include "data/ranked_table.hpp"

namespace sapwood {

class SortedTable {
 public:
  struct Column {
    RankedColumn ranked;  // coded or sparse
    // (rank, row) entries in order of rank. Neither list has the rows of the implied rank, which is
    // a sparse column's 0.
    std::vector<Entry> known;
    std::vector<Entry> missing;

    double at(RowId row) const {
      const Rank rank = ranked.rank_of(row);
      return rank == ranked.missing ? kNaN : ranked.categorical ? rank : ranked.value(rank);
    }
  };

  // Holds the binning's columns. If `sorts` is false they can be read only by row.
  SortedTable(Context& context, TableSource& source, const Binning& binning, bool sorts);

  size_t rows() const { return rows_; }
  const Column& operator[](ColumnId id) const { return columns_[id]; }

 private:
  size_t rows_;
  std::vector<Column> columns_;
};

}  // namespace sapwood
