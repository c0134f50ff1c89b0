// A table whose columns are sorted once, after which each value is represented by its rank.
//
// Ranks have the same order as the values, and missing values rank last. A categorical level's rank
// is its LevelId. An ordered categorical is ranked as a numeric feature.
//
// A column's layout depends on its values, never on its input type:
//
//   coded      each row's rank, in as few bytes as fit. A node sorts its own rows, or builds a
//              histogram of them.
//   presorted  a list of the rows in order of rank. Partitioning keeps each node's slice in order,
//              so it is never sorted again. If most rows hold 0, they are left out.
//   sparse     a list of the few rows that do not hold 0, in order of row.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "base/buffer.hpp"
#include "base/context.hpp"
#include "base/maths.hpp"
#include "table/view.hpp"

namespace sapwood {

using Rank = uint32_t;

// A rank and the row that has it. `position` is the row's index among a node's cases, or in a
// column's own list, the row number.
struct Entry {
  Rank rank;
  uint32_t position;
};

struct RankedColumn {
  bool categorical = false;
  bool presorted = false;  // it may be coded as well
  bool sparse = false;
  bool binned = false;
  Rank missing = 0;            // the rank of missing values; a coded column's others are below it
  Rank implied = kNone;        // the rank of the rows that `list` omits, which is that of 0
  Rank majority_rank = kNone;  // in a coded column, the rank of 0 if most rows hold it
  // The value of each rank, or for a binned column each bin's upper bound. It is empty for a
  // presorted column whose values are all exact as floats: the rank then encodes the float's bits.
  std::vector<double> values;
  std::vector<double> centres;  // of a binned column's bins, between which random splits are drawn
  std::variant<std::span<uint8_t>, std::span<uint16_t>, std::span<uint32_t>> codes;
  std::shared_ptr<void> storage;  // of the codes, which columns may share
  std::vector<Entry> list;

  // Makes this a binned column.
  void set_bins(std::vector<double> cuts);

  // Allocates codes that are wide enough for `missing`, and sets every row's to `fill`.
  void make_codes(size_t rows, Rank fill);
  void write_codes(std::span<const Entry> entries, size_t rows, Rank rest);

  bool is_coded() const { return storage != nullptr; }

  // The row's value as read_values gives it, or its bin's upper bound. For coded or sparse columns.
  double at(RowId row) const {
    const auto* bytes = std::get_if<0>(&codes);
    const Rank rank = bytes && !sparse ? (*bytes)[row] : rank_of(row);
    return rank == missing ? kNaN : categorical ? rank : values[rank];
  }

  // The threshold of a cut between two ranks. In a binned column it is always a bin boundary.
  double threshold(Rank low, Rank high) const;

  // A threshold at the fraction `share` of the way from `low` to `high`, for random splits.
  double threshold(Rank low, Rank high, double share) const;

  // How many ranks are at or below a threshold. The column is coded.
  Rank ranks_up_to(double threshold) const {
    return static_cast<Rank>(std::ranges::upper_bound(values, threshold) - values.begin());
  }

  double value(Rank rank) const {
    if (!values.empty()) return values[rank];
    return rank < kFloatZero ? -bits_as<float>(kFloatZero - rank)
                             : bits_as<float>(rank - kFloatZero);
  }

  Rank rank_of(RowId row) const;

  static constexpr Rank kFloatZero = Rank{1} << 31;
};

// Inserts an entry of rank `rest` for each position below `rows` that the sorted list lacks.
void list_rest(std::vector<Entry>& list, size_t rows, Rank rest);

// A strided view of a column's one-byte codes.
struct ByteCodes {
  const uint8_t* first;
  size_t step;

  Rank operator[](RowId row) const { return first[row * step]; }
};

struct RankedTable {
  Schema schema;  // with each feature's origin filled in
  size_t rows = 0;
  CompactList<RankedColumn> columns;  // all-zero columns share one entry
  // An optional row-major copy of the one-byte codes, where a small node has far fewer cache
  // misses.
  Buffer<uint8_t> row_major = {};

  // A larger node uses most of each cache line of a column anyway.
  bool reads_row_major(size_t cases) const { return row_major.size() > 0 && cases <= rows / 32; }

  // A column's codes, in the layout that is faster for a node with this many cases.
  ByteCodes byte_codes(FeatureId feature, size_t cases) const {
    if (reads_row_major(cases)) return {&row_major[feature], columns.size()};
    return {std::get<0>(columns[feature].codes).data(), 1};
  }

  // Calls visit(codes) for a coded column of any width. One-byte codes come from byte_codes.
  template <class Visit>
  void with_codes(FeatureId feature, size_t cases, const Visit& visit) const {
    const auto& codes = columns[feature].codes;
    if (codes.index() == 0) return visit(byte_codes(feature, cases));
    codes.index() == 1 ? visit(std::get<1>(codes)) : visit(std::get<2>(codes));
  }
};

struct RankOptions {
  // Whether to presort the numeric columns that have many distinct values, or many zeros.
  bool presorts = false;
  // Whether every column must be readable by row: coded, or sparse if it is nearly all zeros.
  bool random_access = false;
  bool keeps_origins = false;  // whether to use the origins that the schema already has
  size_t max_bins = 0;         // if not 0, numeric columns are binned, and a rank is a bin
  bool equal_counts = false;   // plain quantile bins, with no extra cuts for tails and gaps
};

RankedTable rank_table(Context& context, TableSource& source, Schema schema, RankOptions options);

// A hash of each row's ranks, to find duplicate rows. Every column must be coded or sparse.
std::vector<uint64_t> fingerprints(const RankedTable& table);

// Fills in `row_major`, if most columns have one-byte codes. Sparse columns then become coded.
void add_row_major_copy(Context& context, RankedTable& table);

}  // namespace sapwood
