#include "data/window_table.hpp"

#include "base/buffer.hpp"
#include "base/error.hpp"
#include "base/radix_sort.hpp"
#include "base/random.hpp"
#include "data/cuts.hpp"
#include "table/cut_search.hpp"

namespace sapwood {
namespace {

constexpr size_t kRunRows = 256, kSampledCells = 1 << 20;

// Calls visit(values, first) for runs of rows in each column. values[i] is the cell at row-major
// index first + i * width.
void for_each_run(TableSource& source, size_t width,
                  FunctionRef<void(std::span<const double>, size_t)> visit) {
  scan_checked(source, {0, width}, [&](const TableView& batch, size_t first_row) {
    for (size_t index = 0; index < ceil_div(batch.rows, kRunRows); ++index) {
      const Range rows = run(index, kRunRows, batch.rows);
      for (size_t column = 0; column < width; ++column) {
        double values[kRunRows];
        read_values(batch.columns[column], rows, 0, values);
        visit({values, rows.size()}, (first_row + rows.begin) * width + column);
      }
    }
  });
}

std::vector<double> shared_cuts(TableSource& source, size_t width) {
  const RowSample sample = row_sample(random_key(0, Purpose::kCutSample),
                                      double{kSampledCells} / double(source.rows() * width));
  std::vector<double> kept;
  double least = kInfinity, greatest = -kInfinity;
  for_each_run(source, width, [&](std::span<const double> values, size_t first) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (values[i] != values[i]) continue;
      least = std::min(least, values[i]);
      greatest = std::max(greatest, values[i]);
      if (sample.keeps(static_cast<RowId>(first + i * width))) kept.push_back(values[i]);
    }
  });
  if (least < greatest) kept.insert(kept.end(), {least, greatest});
  radix_sort(kept, order_key);
  std::vector<ValueCount> distinct;
  for (const double value : kept) {
    if (distinct.empty() || distinct.back().value != value) distinct.push_back({value + 0.0, 0});
    ++distinct.back().count;
  }
  return choose_cuts(distinct, CutSearch::kMaxCuts + 1);
}

}  // namespace

RankedTable window_table(TableSource& source, size_t width, std::span<const uint32_t> cells) {
  const size_t count = source.rows() * width;
  if (count > kMaxRows)
    fail("the table has ", count, " cells, and a scan's limit is ", kMaxRows, ".");
  require_memory(double(count), "the table, at a byte a cell");
  RankedColumn all;
  const std::vector<double> cuts = shared_cuts(source, width);
  const CutSearch search(cuts);
  all.set_bins(cuts);
  all.missing = static_cast<Rank>(all.values.size());
  all.make_codes(count, 0);
  const std::span<uint8_t> codes = std::get<0>(all.codes);
  for_each_run(source, width, [&](std::span<const double> values, size_t first) {
    uint8_t ranks[kRunRows];
    search.rank(values, ranks);
    for (size_t i = 0; i < values.size(); ++i) {
      codes[first + i * width] = static_cast<uint8_t>(ranks[i] == 0 ? all.missing : ranks[i] - 1u);
    }
  });
  const Rank zero = all.ranks_up_to(-std::numeric_limits<double>::denorm_min());
  if (2 * size_t(std::ranges::count(codes, zero)) > count) all.majority_rank = zero;

  RankedTable table{{}, count, {}};
  table.schema.add_plain(cells.size());
  for (const uint32_t cell : cells) {
    all.codes = codes.subspan(cell);
    table.columns.push_back(all);
  }
  return table;
}

}  // namespace sapwood
