#include "data/ranked_table.hpp"

#include <algorithm>
#include <cmath>

#include "base/buffer.hpp"
#include "base/error.hpp"
#include "base/radix_sort.hpp"
#include "base/random.hpp"
#include "data/keys.hpp"

namespace sapwood {
namespace {

constexpr size_t kRunRows = 1024, kCopiedRows = 256;
constexpr size_t kCellsAtOnce = 1 << 20, kMostPerSlowPass = 16;
constexpr size_t kMaxCodedValues = 255;  // one counting pass sorts this many

void read_levels(const ColumnView& view, size_t rows, size_t first_row, RankedColumn& column) {
  std::visit(
      [&]<class Code>(std::span<Code> codes) {
        for (size_t index = 0; index < ceil_div(rows, kRunRows); ++index) {
          const Range some = run(index, kRunRows, rows);
          double values[kRunRows];
          read_values(view, some, 0, values);
          for (size_t i = 0; i < some.size(); ++i) {
            const Rank rank = std::min(level_of(values[i], column.missing), column.missing);
            codes[first_row + some.begin + i] = static_cast<Code>(rank);
          }
        }
      },
      column.codes);
}

// Ranks a numeric column from its nonzero values, so sparse and dense input give the same result.
class NumberRanker {
 public:
  void read(const ColumnView& view, size_t rows, size_t first_row, const Feature& feature) {
    keep_encoding(form_, view, feature);
    check_stored_rows(view, rows);
    const ColumnView stored = view.sparse ? view.stored_values() : view;
    const size_t count = view.sparse ? view.stored : rows;
    if (first_row == 0) cells_.reserve(count);
    const uint64_t zero = zero_key();
    for (size_t index = 0; index < ceil_div(count, kRunRows); ++index) {
      const Range some = run(index, kRunRows, count);
      uint64_t keys[kRunRows];
      uint8_t present[kRunRows];
      read_keys(stored, some, keys, present);
      for (size_t i = 0; i < some.size(); ++i) {
        const size_t row = view.sparse ? view.stored_row(some.begin + i) : some.begin + i;
        if (!present[i]) {
          missing_rows_.push_back(static_cast<RowId>(first_row + row));
        } else if (keys[i] != zero) {
          cells_.push_back({keys[i], static_cast<RowId>(first_row + row)});
        }
      }
    }
  }

  bool has_only_zeros() const { return cells_.empty() && missing_rows_.empty(); }

  RankedColumn finish(size_t rows, Feature& feature, RankOptions options) {
    radix_sort(cells_, [](const Cell& cell) { return cell.key; });
    const size_t zeros = rows - cells_.size() - missing_rows_.size();
    const bool mostly_zero = zeros >= rows - rows / (options.random_access ? 64 : 8);
    std::vector<ValueCount> values = distinct_values(zeros, feature, options.keeps_origins);

    RankedColumn column;
    column.sparse = options.random_access && mostly_zero;
    column.presorted = options.presorts &&
                       (mostly_zero ? !options.random_access : values.size() > kMaxCodedValues);
    const bool coded = options.random_access ? !mostly_zero : !column.presorted;
    if (options.max_bins != 0) {
      const Spacing spacing =
          options.equal_counts ? Spacing::kEqualCounts : spacing_for(feature.kind);
      column.set_bins(choose_cuts(values, options.max_bins, 1, spacing));
    } else if (!column.presorted || coded ||
               !std::ranges::all_of(values, is_float, &ValueCount::value)) {
      column.values.reserve(values.size());
      for (const ValueCount& distinct : values) column.values.push_back(distinct.value);
    }
    const bool by_bits = column.presorted && column.values.empty();
    column.missing = by_bits ? kNone - 1 : static_cast<Rank>(column.values.size());
    const double zero = value_of_key(*form_, zero_key(), feature.origin);
    const auto below_zero = std::ranges::lower_bound(column.values, zero) - column.values.begin();
    const Rank zero_rank = by_bits ? rank_of_float(zero) : static_cast<Rank>(below_zero);

    std::vector<Entry> list =
        rank_cells(column, feature.origin, column.presorted && !mostly_zero ? zeros : 0);
    if (2 * zeros > rows) column.majority_rank = zero_rank;
    if (coded) column.write_codes(list, rows, zero_rank);
    if (coded && !column.presorted) return column;
    if (mostly_zero) column.implied = zero_rank;
    if (!mostly_zero && zeros > 0) list_rest(list, rows, zero_rank);
    if (column.sparse) std::ranges::sort(list, {}, &Entry::position);
    column.list = std::move(list);
    return column;
  }

 private:
  struct Cell {
    uint64_t key;
    RowId row;
  };

  static bool is_float(double x) { return static_cast<float>(x) == x; }

  static Rank rank_of_float(double x) {
    const auto bits = bits_as<Rank>(magnitude(static_cast<float>(x)));
    return x < 0 ? RankedColumn::kFloatZero - bits : RankedColumn::kFloatZero + bits;
  }

  uint64_t zero_key() const { return key_of_zero(*form_); }

  std::vector<ValueCount> distinct_values(size_t zeros, Feature& feature, bool keeps_origin) const {
    std::vector<KeyCount> keys;
    keys.reserve(cells_.size() + 1);
    for (const Cell& cell : cells_) {
      if (keys.empty() || keys.back().key != cell.key) keys.push_back({cell.key, 0});
      ++keys.back().count;
    }
    if (zeros > 0) {
      const auto after = std::ranges::lower_bound(keys, zero_key(), {}, &KeyCount::key);
      keys.insert(after, {zero_key(), zeros});
    }
    if (!keeps_origin) feature.origin = choose_origin(*form_, keys);
    return values_of(*form_, keys, feature.origin);
  }

  std::vector<Entry> rank_cells(const RankedColumn& column, double origin, size_t spare) const {
    std::vector<Entry> list;
    list.reserve(cells_.size() + missing_rows_.size() + spare);
    Rank rank = 0;
    for (const Cell& cell : cells_) {
      const double value = value_of_key(*form_, cell.key, origin);
      if (column.values.empty()) {
        rank = rank_of_float(value);
      } else {
        while (column.values[rank] < value) ++rank;
      }
      list.push_back({rank, cell.row});
    }
    for (const RowId row : missing_rows_) list.push_back({column.missing, row});
    return list;
  }

  std::optional<ColumnView> form_;
  std::vector<Cell> cells_;
  std::vector<RowId> missing_rows_;
};

}  // namespace

void RankedColumn::make_codes(size_t rows, Rank fill) {
  const auto make = [&]<class Code>(Code code) {
    const auto all = std::make_shared<std::vector<Code>>(rows, code);
    codes = std::span(*all);
    storage = all;
  };
  missing <= UINT8_MAX    ? make(static_cast<uint8_t>(fill))
  : missing <= UINT16_MAX ? make(static_cast<uint16_t>(fill))
                          : make(fill);
}

void RankedColumn::write_codes(std::span<const Entry> entries, size_t rows, Rank rest) {
  make_codes(rows, rest);
  std::visit(
      [&]<class Code>(std::span<Code> all) {
        for (const Entry entry : entries) all[entry.position] = static_cast<Code>(entry.rank);
      },
      codes);
}

void list_rest(std::vector<Entry>& list, size_t rows, Rank rest) {
  std::vector<bool> is_listed(rows);
  for (const Entry entry : list) is_listed[entry.position] = true;
  const auto after = std::ranges::lower_bound(list, rest, {}, &Entry::rank);
  auto next = list.insert(after, rows - list.size(), {});
  for (RowId row = 0; row < rows; ++row) {
    if (!is_listed[row]) *next++ = {rest, row};
  }
}

Rank RankedColumn::rank_of(RowId row) const {
  if (!sparse) return std::visit([&](auto all) { return Rank{all[row]}; }, codes);
  const auto found = std::ranges::lower_bound(list, row, {}, &Entry::position);
  return found != list.end() && found->position == row ? found->rank : implied;
}

// The unbounded outer bins are taken to be as wide as their neighbours. Two bins have only one cut
// between them, so any centres will do.
void RankedColumn::set_bins(std::vector<double> cuts) {
  binned = true;
  centres = {0, 1};
  centres.resize(cuts.size() + 1);
  for (size_t bin = 0; cuts.size() > 1 && bin < centres.size(); ++bin) {
    const size_t inner = std::clamp<size_t>(bin, 1, cuts.size() - 1);
    const double width = cuts[inner] - cuts[inner - 1];
    centres[bin] = cuts[inner] + width * (double(bin) - double(inner) - 0.5);
  }
  values = std::move(cuts);
  values.push_back(kInfinity);
}

double RankedColumn::threshold(Rank low, Rank high) const {
  return binned ? values[(low + high - 1) / 2] : threshold_between(value(low), value(high));
}

double RankedColumn::threshold(Rank low, Rank high, double share) const {
  if (binned && high - low == 1) return values[low];
  if (binned) {
    const double drawn = centres[low] * (1 - share) + centres[high] * share;
    if (!std::isfinite(drawn)) return values[low + static_cast<Rank>(share * (high - low))];
    while (high - low > 1) {
      const Rank half = (low + high) / 2;
      (centres[half] <= drawn ? low : high) = half;
    }
    return values[low];
  }
  const double drawn = value(low) * (1 - share) + value(high) * share;
  return value(low) <= drawn && drawn < value(high) ? drawn : threshold(low, high);
}

RankedTable rank_table(Context& context, TableSource& source, Schema schema, RankOptions options) {
  const size_t rows = source.rows(), width = schema.features.size();
  if (rows == 0 || rows > kMaxRows) {
    fail("the table has ", rows, " rows, and there must be from 1 to ", kMaxRows, ".");
  }
  if (!options.presorts && !options.random_access)
    require_memory(double(rows) * double(width), "the table, at a byte a cell");
  RankedTable table{std::move(schema), rows, {}};
  std::optional<RankedColumn> zeros;

  // Rank a group of features at a time, so that the sort keys never amount to a copy of the table.
  const size_t fitting = source.is_sparse() ? kSparseColumnsPerPass : kCellsAtOnce / rows;
  const size_t group_size =
      std::max({context.threads(), fitting, std::min(source.columns_per_pass(), kMostPerSlowPass)});
  for (size_t index = 0; index < ceil_div(width, group_size); ++index) {
    const Range group = run(index, group_size, width);
    std::vector<Feature> features = table.schema.slice(group);
    std::vector<RankedColumn> columns(group.size());
    for (size_t i = 0; i < group.size(); ++i) {
      if (!features[i].splits_by_subset()) continue;
      columns[i].categorical = true;
      columns[i].missing = static_cast<Rank>(features[i].levels.size());
      columns[i].make_codes(rows, 0);
    }
    std::vector<NumberRanker> rankers(group.size());
    scan_checked(source, group, [&](const TableView& batch, size_t first_row) {
      context.parallel_for(group.size(), group.size() * batch.rows * 3, [&](size_t i, size_t) {
        columns[i].categorical
            ? read_levels(batch.columns[i], batch.rows, first_row, columns[i])
            : rankers[i].read(batch.columns[i], batch.rows, first_row, features[i]);
      });
    });
    std::vector<uint8_t> is_zero(group.size());
    context.parallel_for(group.size(), group.size() * rows * 20, [&](size_t i, size_t) {
      if (columns[i].categorical) return;
      is_zero[i] = rankers[i].has_only_zeros() && features[i].origin == 0;
      if (is_zero[i]) return;
      columns[i] = std::exchange(rankers[i], {}).finish(rows, features[i], options);
    });
    for (size_t i = 0; i < group.size(); ++i) {
      table.schema.set_origin(group.begin + i, features[i].origin);
      if (is_zero[i] && !zeros) zeros = rankers[i].finish(rows, features[i], options);
      is_zero[i] ? table.columns.push_shared(*zeros)
                 : table.columns.push_back(std::move(columns[i]));
    }
  }
  return table;
}

std::vector<uint64_t> fingerprints(const RankedTable& table) {
  std::vector<uint64_t> hashes(table.rows);
  for (uint64_t feature = 0; feature < table.columns.size(); ++feature) {
    const RankedColumn& column = table.columns[feature];
    const auto add = [&](size_t row, Rank rank) { hashes[row] += mix((feature + 1) << 32 | rank); };
    if (column.sparse) {
      for (const Entry entry : column.list) {
        if (entry.rank != column.implied) add(entry.position, entry.rank);
      }
      continue;
    }
    std::visit(
        [&](auto codes) {
          for (size_t row = 0; row < codes.size(); ++row) add(row, codes[row]);
        },
        column.codes);
  }
  return hashes;
}

void add_row_major_copy(Context& context, RankedTable& table) {
  const auto has_bytes = [](const RankedColumn& column) {
    return column.is_coded() && column.codes.index() == 0;
  };
  const size_t width = table.columns.size();
  table.row_major = {};
  if (2 * size_t(std::ranges::count_if(table.columns, has_bytes)) <= width) return;
  for (size_t feature = 0; feature < width; ++feature) {
    if (!table.columns[feature].sparse) continue;
    RankedColumn& column = table.columns.edit(feature);
    column.write_codes(std::exchange(column.list, {}), table.rows,
                       std::exchange(column.implied, kNone));
    column.sparse = false;
  }
  table.row_major = Buffer<uint8_t>(table.rows * width);
  context.parallel_for(ceil_div(table.rows, kCopiedRows), table.rows * width,
                       [&](size_t index, size_t) {
                         const Range rows = run(index, kCopiedRows, table.rows);
                         for (size_t feature = 0; feature < width; ++feature) {
                           if (!has_bytes(table.columns[feature])) continue;
                           const uint8_t* codes = std::get<0>(table.columns[feature].codes).data();
                           uint8_t* out = &table.row_major[feature];
                           for (size_t row = rows.begin; row < rows.end; ++row)
                             out[row * width] = codes[row];
                         }
                       });
}

}  // namespace sapwood
