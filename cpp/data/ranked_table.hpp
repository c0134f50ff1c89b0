// A table whose columns are sorted once, and then known by rank.
//
// A rank orders as its value does. A level's rank is its LevelId, and missing values rank last. An
// ordered feature is ranked as a numeric one.
//
// How a column is held follows from its values, never from its type:
//
//   coded      each row's rank, in as few bytes as will do. A node counts or sorts its own rows.
//   listed     its rows in order of rank. A node's share of the list stays in order when it is
//              divided, so it is never sorted again. If most rows hold 0, those are left out.
//   scattered  the few rows that do not hold 0, in order of row.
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

// A row of a node, known by its place among the node's rows.
struct Entry {
  Rank rank;
  uint32_t position;
};

struct RankedColumn {
  bool categorical = false;
  bool presorted = false;  // it may be coded as well
  bool sparse = false;
  bool binned = false;
  Rank missing = 0;            // a coded column's other ranks are those from 0 up to this
  Rank implied = kNone;        // the rank of the rows that a list leaves out
  Rank majority_rank = kNone;  // in a coded column, that of 0 if most rows hold it
  // By rank; for a binned column, the top of each bin. A list whose values are all floats needs
  // none: its ranks are their bits.
  std::vector<double> values;
  std::variant<std::span<uint8_t>, std::span<uint16_t>, std::span<uint32_t>> codes;
  std::shared_ptr<void> storage;  // of the codes, which columns may share
  std::vector<Entry> list;

  // Gives every row this code, in room enough for `missing`.
  void make_codes(size_t rows, Rank fill);
  void write_codes(std::span<const Entry> entries, size_t rows, Rank rest);

  bool is_coded() const { return storage != nullptr; }

  // The row's value as read_values gives it, or the top of its bin. It is coded or scattered.
  double at(RowId row) const {
    const auto* bytes = std::get_if<0>(&codes);
    const Rank rank = bytes && !sparse ? (*bytes)[row] : rank_of(row);
    return rank == missing ? kNaN : categorical ? rank : values[rank];
  }

  // For a cut between two ranks. In a binned column it never falls inside a bin.
  double threshold(Rank low, Rank high) const;

  // The same, at a share of the way from `low` to `high`.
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

// Adds the rows that a list leaves out, which have this rank.
void list_rest(std::vector<Entry>& list, size_t rows, Rank rest);

// A column's one-byte codes, which need not be neighbours.
struct ByteCodes {
  const uint8_t* first;
  size_t step;

  Rank operator[](RowId row) const { return first[row * step]; }
};

struct RankedTable {
  Schema schema;  // with each feature's origin filled in
  size_t rows = 0;
  CompactList<RankedColumn> columns;  // those that hold only zeros are shared
  // Empty, or the one-byte codes again, row by row. A small node finds them in far fewer cache
  // lines.
  Buffer<uint8_t> row_major = {};

  // A node of more cases than this reads whole lines of a column anyway.
  bool reads_row_major(size_t cases) const { return row_major.size() > 0 && cases <= rows / 32; }

  // From wherever a node of this many cases reads them best.
  ByteCodes byte_codes(FeatureId feature, size_t cases) const {
    if (reads_row_major(cases)) return {&row_major[feature], columns.size()};
    return {std::get<0>(columns[feature].codes).data(), 1};
  }

  // Calls visit(codes), likewise, for any coded column.
  template <class Visit>
  void with_codes(FeatureId feature, size_t cases, const Visit& visit) const {
    const auto& codes = columns[feature].codes;
    if (codes.index() == 0) return visit(byte_codes(feature, cases));
    codes.index() == 1 ? visit(std::get<1>(codes)) : visit(std::get<2>(codes));
  }
};

struct RankOptions {
  bool presorts =
      false;  // whether to list the numeric columns that have many values, or many zeros
  bool random_access =
      false;  // whether each column must be coded, or if nearly all zeros, scattered
  bool keeps_origins = false;  // whether the schema already has them
  size_t max_bins = 0;         // if not 0, numeric columns are binned, and a rank is a bin
  bool equal_counts = false;   // whether those bins make no exception for tails and gaps
};

RankedTable rank_table(Context& context, TableSource& source, Schema schema, RankOptions options);

// For each row, a number that only rows with the same ranks share. No column is just listed.
std::vector<uint64_t> fingerprints(const RankedTable& table);

// Fills in `row_major`, if most columns have one-byte codes. Any scattered ones are then coded too.
void add_row_major_copy(Context& context, RankedTable& table);

}  // namespace sapwood
