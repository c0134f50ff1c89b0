#include "data/row_table.hpp"

#include <bit>
#include <cstring>

#include "base/error.hpp"

namespace sapwood {
namespace {

constexpr size_t kRunRows = 512, kCacheLine = 64;

template <size_t Bytes>
void spread(const uint8_t* column, Range rows, uint8_t* panel, size_t stride) {
  for (size_t i = rows.begin; i < rows.end; ++i)
    std::memcpy(panel + i * stride, column + i * Bytes, Bytes);
}

}  // namespace

RowTable::RowTable(Context& context, const BinTable& table, int64_t least_rows)
    : sheets_(plan_sheets(context, table, least_rows)) {
  lay_out(table);
  require_memory(static_cast<double>(table.blocks()) * static_cast<double>(block_bytes_),
                 text("binning ", table.rows(), " rows of ", sheets_.apart.size(), " columns"));
  bins_ = Buffer<uint8_t>(table.blocks() * block_bytes_);
  context.parallel_for(table.blocks() * panels_.size(), bins_.size(), [&](size_t task, size_t) {
    fill(table, task / panels_.size(), panels_[task % panels_.size()]);
  });
  for (Sheet& sheet : sheets_.bundles) std::vector<uint8_t>().swap(sheet.bundled);
}

void RowTable::lay_out(const BinTable& table) {
  std::vector<Lane> lanes[2];
  for (const ColumnId id : sheets_.apart) lanes[table.binning().columns[id].wide()].push_back({id});
  for (const Sheet& sheet : sheets_.bundles) lanes[0].push_back({kNone, &sheet});
  for (const bool wide : {false, true}) {
    const size_t bin_bytes = wide ? 2 : 1, per_panel = kPanelBytes / bin_bytes;
    const std::vector<Lane>& all = lanes[wide];
    for (size_t index = 0; index < ceil_div(all.size(), per_panel); ++index) {
      const Range these = run(index, per_panel, all.size());
      const size_t stride = std::bit_ceil(these.size() * bin_bytes);  // no row straddles a line
      panels_.push_back(
          {{all.data() + these.begin, all.data() + these.end}, wide, stride, block_bytes_});
      block_bytes_ += table.block_capacity() * stride + kCacheLine;
    }
  }
}

void RowTable::fill(const BinTable& table, size_t block, const Panel& panel) {
  const Range rows = table.rows_of(block);
  std::vector<uint8_t> rooms[kPanelBytes];
  const uint8_t* columns[kPanelBytes];
  for (size_t j = 0; j < panel.lanes.size(); ++j) {
    const auto [column, sheet] = panel.lanes[j];
    columns[j] = sheet ? &sheet->bundled[rows.begin] : table.bins(block, column, rooms[j]);
  }
  uint8_t* first = bins_.data() + block * block_bytes_ + panel.offset;
  for (size_t index = 0; index < ceil_div(rows.size(), kRunRows); ++index) {
    for (size_t j = 0; j < panel.lanes.size(); ++j) {
      (panel.wide ? spread<2> : spread<1>)(columns[j], run(index, kRunRows, rows.size()),
                                           first + j * (panel.wide ? 2 : 1), panel.stride);
    }
  }
}

}  // namespace sapwood
