#include "data/row_table.hpp"

#include <bit>
#include <cstring>
#include <future>

#include "base/error.hpp"

namespace sapwood {
namespace {

constexpr size_t kRunRows = 512, kCacheLine = 64, kSquare = 16;

// Each window costs a flush of every node's histograms. With this many rows that hardly shows.
constexpr size_t kMostWindowRows = 1 << 21;

template <size_t Bytes>
void spread(const uint8_t* column, Range rows, uint8_t* panel, size_t stride) {
  for (size_t i = rows.begin; i < rows.end; ++i)
    std::memcpy(panel + i * stride, column + i * Bytes, Bytes);
}

// As `spread`, for 16 columns of bytes and a multiple of 16 rows. Four perfect shuffles transpose a
// square.
void spread_squares(const uint8_t* const* columns, Range rows, uint8_t* panel, size_t stride) {
  using Bytes = uint8_t __attribute__((vector_size(kSquare)));
  for (size_t i = rows.begin; i < rows.end; i += kSquare) {
    Bytes lines[kSquare], next[kSquare];
    for (size_t j = 0; j < kSquare; ++j) std::memcpy(&lines[j], columns[j] + i, kSquare);
    for (int shuffle = 0; shuffle < 4; ++shuffle) {
      for (size_t j = 0; j < kSquare / 2; ++j) {
        const Bytes a = lines[j], b = lines[j + kSquare / 2];
        next[2 * j] =
            __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        next[2 * j + 1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13,
                                                  29, 14, 30, 15, 31);
      }
      std::ranges::copy(next, lines);
    }
    for (size_t j = 0; j < kSquare; ++j) std::memcpy(panel + (i + j) * stride, &lines[j], kSquare);
  }
}

}  // namespace

RowTable::RowTable(Context& context, const BinTable& table, int64_t least_rows)
    : context_(context),
      table_(table),
      sheets_(plan_sheets(context, table, least_rows)),
      window_blocks_(table.blocks()),
      rooms_(context.threads() + 1) {
  lay_out();
  if (table.on_disk()) {
    const size_t wanted = std::min(kMostWindowRows / table.block_capacity(), table.blocks());
    window_blocks_ = std::clamp<size_t>(table.cache().quarter() / (block_bytes_ + 1), 1, wanted);
    bins_ = Buffer<uint8_t>(2 * window_blocks_ * block_bytes_);
    return;
  }
  require_memory(static_cast<double>(table.blocks()) * static_cast<double>(block_bytes_),
                 text("binning ", table.rows(), " rows of ", sheets_.apart.size(), " columns"));
  bins_ = Buffer<uint8_t>(table.blocks() * block_bytes_);
  context.parallel_for(table.blocks() * panels_.size(), bins_.size(),
                       [&](size_t task, size_t worker) {
                         const size_t block = task / panels_.size();
                         fill(block, panels_[task % panels_.size()], nullptr, rooms_[worker],
                              &bins_[block * block_bytes_]);
                       });
  rooms_.clear();
  for (Sheet& sheet : sheets_.bundles) std::vector<uint8_t>().swap(sheet.bundled);
}

// A reader thread fetches each window while the one before is visited. Then the others help it.
void RowTable::for_each_window(const BitSet& columns, FunctionRef<void(const RowWindow&)> visit) {
  RowWindow ready{{0, table_.blocks()}, bins_.data(), block_bytes_};
  for (size_t index = 0; table_.on_disk() && index * window_blocks_ < table_.blocks(); ++index) {
    const Range blocks = run(index, window_blocks_, table_.blocks());
    uint8_t* start = bins_.data() + index % 2 * window_blocks_ * block_bytes_;
    std::atomic<size_t> begun = 0;
    const auto fetch = [&](size_t thread) {
      for (size_t task; (task = begun++) < blocks.size() * panels_.size();) {
        const size_t place = task / panels_.size();
        fill(blocks.begin + place, panels_[task % panels_.size()], &columns, rooms_[thread],
             start + place * block_bytes_);
      }
    };
    auto reader = std::async(std::launch::async, fetch, context_.threads());
    if (index > 0) visit(ready);
    context_.parallel_for(context_.threads(), blocks.size() * block_bytes_,
                          [&](size_t, size_t worker) { fetch(worker); });
    reader.get();
    ready = {blocks, start, block_bytes_};
  }
  visit(ready);
}

void RowTable::lay_out() {
  const BinTable& table = table_;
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

// A lane that is not wanted, or is only padding, gets the bins of one that is.
void RowTable::fill(size_t block, const Panel& panel, const BitSet* columns, Rooms& rooms,
                    uint8_t* block_start) const {
  const Range rows = table_.rows_of(block);
  const size_t lanes = panel.lanes.size();
  const uint8_t *bins[kPanelBytes] = {}, *any = nullptr;
  for (size_t j = 0; j < lanes; ++j) {
    const auto [column, sheet] = panel.lanes[j];
    if (columns && !columns->contains(column)) continue;
    any = bins[j] = sheet ? &sheet->bundled[rows.begin] : table_.bins(block, column, rooms[j]);
  }
  if (!any) return;
  std::ranges::replace(bins, nullptr, any);
  uint8_t* first = block_start + panel.offset;
  for (size_t index = 0; index < ceil_div(rows.size(), kRunRows); ++index) {
    const Range some = run(index, kRunRows, rows.size());
    const bool by_squares = !panel.wide && panel.stride >= kSquare && some.size() % kSquare == 0;
    for (size_t j = 0; j < lanes; j += by_squares ? kSquare : 1) {
      by_squares   ? spread_squares(bins + j, some, first + j, panel.stride)
      : panel.wide ? spread<2>(bins[j], some, first + 2 * j, panel.stride)
                   : spread<1>(bins[j], some, first + j, panel.stride);
    }
  }
}

}  // namespace sapwood
