#include "data/row_table.hpp"

#include <bit>
#include <cstring>
#include <future>

#include "base/error.hpp"

namespace sapwood {
namespace {

constexpr size_t kRunRows = 512, kCacheLine = 64, kSquare = 16;

// Each window costs a flush of every node's histograms, which is negligible at this many rows.
constexpr size_t kMaxWindowRows = 1 << 21;

template <size_t Bytes>
void transpose_column(const uint8_t* column, Range rows, uint8_t* group, size_t stride) {
  for (size_t i = rows.begin; i < rows.end; ++i)
    std::memcpy(group + i * stride, column + i * Bytes, Bytes);
}

// As transpose_column, for 16 one-byte columns and a multiple of 16 rows. Four perfect shuffles
// transpose a 16 x 16 square.
void transpose_squares(const uint8_t* const* columns, Range rows, uint8_t* group, size_t stride) {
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
    for (size_t j = 0; j < kSquare; ++j) std::memcpy(group + (i + j) * stride, &lines[j], kSquare);
  }
}

// The members that share each byte. The column with the most bins takes as many of those with the
// fewest as fit.
std::vector<std::vector<GroupMember>> pack_columns(const Binning& binning,
                                                   std::vector<ColumnId> ids) {
  const auto bins_of = [&](ColumnId id) {
    return static_cast<uint16_t>(binning.columns[id].bins());
  };
  std::ranges::stable_sort(ids, std::greater(), bins_of);
  std::vector<std::vector<GroupMember>> bytes;
  for (size_t first = 0; first < ids.size(); ++first) {
    std::vector<GroupMember>& sharers = bytes.emplace_back(1, GroupMember{ids[first]});
    uint16_t joint_bins = bins_of(ids[first]);
    for (; first + 1 < ids.size() && size_t{joint_bins} * bins_of(ids.back()) <= kByteBins;
         ids.pop_back()) {
      sharers.push_back({ids.back()});
      joint_bins *= bins_of(ids.back());
    }
    if (sharers.size() == 1) continue;
    for (uint16_t step = joint_bins; GroupMember& each : sharers)
      each.digit = {step /= bins_of(each.column), bins_of(each.column), joint_bins};
  }
  std::ranges::sort(bytes, {}, [](const auto& sharers) { return sharers[0].column; });
  return bytes;
}

void add_digits(const uint8_t* __restrict bins, uint8_t step, std::span<uint8_t> joint) {
  for (size_t i = 0; i < joint.size(); ++i)
    joint[i] = static_cast<uint8_t>(joint[i] + bins[i] * step);
}

}  // namespace

RowTable::RowTable(Context& context, const BinTable& table, int64_t min_leaf_rows)
    : context_(context),
      table_(table),
      sparse_groups_(plan_sparse_groups(context, table, min_leaf_rows)),
      window_blocks_(table.blocks()),
      scratch_(context.threads() + 1) {
  lay_out();
  if (table.on_disk()) {
    const size_t wanted = std::min(kMaxWindowRows / table.block_capacity(), table.blocks());
    window_blocks_ = std::clamp<size_t>(table.cache().quarter() / (block_bytes_ + 1), 1, wanted);
    bins_ = Buffer<uint8_t>(2 * window_blocks_ * block_bytes_);
    return;
  }
  require_memory(
      static_cast<double>(table.blocks()) * static_cast<double>(block_bytes_),
      text("binning ", table.rows(), " rows of ", sparse_groups_.dense.size(), " columns"));
  bins_ = Buffer<uint8_t>(table.blocks() * block_bytes_);
  context.parallel_for(table.blocks() * groups_.size(), bins_.size(),
                       [&](size_t task, size_t thread) {
                         const size_t block = task / groups_.size();
                         fill(block, groups_[task % groups_.size()], nullptr, scratch_[thread],
                              &bins_[block * block_bytes_]);
                       });
  scratch_.clear();
  for (SparseGroup& sparse_group : sparse_groups_.bundles)
    std::vector<uint8_t>().swap(sparse_group.bundled);
}

// A reader thread loads each window while the one before is visited. The pool then helps it finish.
void RowTable::for_each_window(const BitSet& columns, FunctionRef<void(const RowWindow&)> visit) {
  RowWindow ready{{0, table_.blocks()}, bins_.data(), block_bytes_};
  for (size_t index = 0; table_.on_disk() && index * window_blocks_ < table_.blocks(); ++index) {
    const Range blocks = run(index, window_blocks_, table_.blocks());
    uint8_t* start = bins_.data() + index % 2 * window_blocks_ * block_bytes_;
    std::atomic<size_t> begun = 0;
    const auto fetch = [&](size_t thread) {
      for (size_t task; (task = begun++) < blocks.size() * groups_.size();) {
        const size_t place = task / groups_.size();
        fill(blocks.begin + place, groups_[task % groups_.size()], &columns, scratch_[thread],
             start + place * block_bytes_);
      }
    };
    auto reader = std::async(std::launch::async, fetch, context_.threads());
    if (index > 0) visit(ready);
    context_.parallel_for(context_.threads(), blocks.size() * block_bytes_,
                          [&](size_t, size_t thread) { fetch(thread); });
    reader.get();
    ready = {blocks, start, block_bytes_};
  }
  visit(ready);
}

void RowTable::lay_out() {
  std::vector<ColumnId> narrow;
  std::vector<std::vector<GroupMember>> wide;
  for (const ColumnId id : sparse_groups_.dense)
    table_.binning().columns[id].wide() ? wide.push_back({{id}}) : narrow.push_back(id);
  std::vector<std::vector<GroupMember>> bytes = pack_columns(table_.binning(), std::move(narrow));
  for (const SparseGroup& sparse_group : sparse_groups_.bundles)
    bytes.push_back({{kNone, &sparse_group}});
  add_groups(bytes, false);
  add_groups(wide, true);
}

// Each item of `places` lists the members that share one bin of a row.
void RowTable::add_groups(std::span<const std::vector<GroupMember>> places, bool wide) {
  const size_t bin_bytes = wide ? 2 : 1, per_group = kGroupRowBytes / bin_bytes;
  for (size_t index = 0; index < ceil_div(places.size(), per_group); ++index) {
    const Range these = run(index, per_group, places.size());
    FeatureGroup& group =
        groups_.emplace_back(FeatureGroup{.members = {}, .wide = wide, .offset = block_bytes_});
    for (const auto& sharers : places.subspan(these.begin, these.size())) {
      for (const GroupMember& member : sharers)
        group.members.emplace_back(member).offset = group.used;
      group.used += bin_bytes;
    }
    group.stride = std::bit_ceil(group.used);  // so that no row spans two cache lines
    block_bytes_ += table_.block_capacity() * group.stride + kCacheLine;
  }
}

// Members that are not wanted, and padding, are filled from a wanted member, so the transpose needs
// no special case.
void RowTable::fill(size_t block, const FeatureGroup& group, const BitSet* columns,
                    Scratch& scratch, uint8_t* block_start) const {
  const Range rows = table_.rows_of(block);
  const size_t bin_bytes = group.wide ? 2 : 1, places = group.used / bin_bytes;
  const uint8_t *bins[kGroupRowBytes] = {}, *any = nullptr;
  for (const auto& [column, sparse_group, offset, digit] : group.members) {
    if (columns && !columns->contains(column)) continue;
    const uint8_t*& own = bins[offset / bin_bytes];
    std::vector<uint8_t>& buffer = scratch.by_offset[offset];
    if (digit.joint_bins == 0) {
      any = own =
          sparse_group ? &sparse_group->bundled[rows.begin] : table_.bins(block, column, buffer);
      continue;
    }
    if (!own) buffer.assign(rows.size(), 0);
    add_digits(table_.bins(block, column, scratch.digits), static_cast<uint8_t>(digit.step),
               buffer);
    any = own = buffer.data();
  }
  if (!any) return;
  std::ranges::replace(bins, nullptr, any);
  uint8_t* first = block_start + group.offset;
  for (size_t index = 0; index < ceil_div(rows.size(), kRunRows); ++index) {
    const Range some = run(index, kRunRows, rows.size());
    const bool by_squares = !group.wide && group.stride >= kSquare && some.size() % kSquare == 0;
    for (size_t j = 0; j < places; j += by_squares ? kSquare : 1) {
      by_squares   ? transpose_squares(bins + j, some, first + j, group.stride)
      : group.wide ? transpose_column<2>(bins[j], some, first + 2 * j, group.stride)
                   : transpose_column<1>(bins[j], some, first + j, group.stride);
    }
  }
}

}  // namespace sapwood
