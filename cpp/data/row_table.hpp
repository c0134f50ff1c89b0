// A row-major copy of the binned table, for building histograms.
//
// Partitioning reads one column, but a histogram reads every column of a node's rows, which are far
// apart. A *feature group* keeps up to 32 bytes of each row together, so a row costs one cache miss
// and not one per column. Mostly constant columns go in sparse groups (data/sparse_groups.hpp).
// Columns with few bins are *packed*: several share a byte, whose value is their joint bin, so one
// update of a joint histogram serves them all.
//
// A table on disk has this copy for only two *windows* of blocks: the current and the next.
#pragma once

#include <array>

#include "base/bit_set.hpp"
#include "data/group_layout.hpp"
#include "data/sparse_groups.hpp"

namespace sapwood {

// A column or an EFB bundle, and its place in a feature group's rows.
struct GroupMember {
  ColumnId column = kNone;
  const SparseGroup* sparse_group = nullptr;
  size_t offset = 0;  // in bytes
  Digit digit = {};
};

struct FeatureGroup {
  std::vector<GroupMember> members;  // by offset, and then from the highest digit down
  bool wide = false;                 // two bytes a bin
  size_t used = 0;                   // bytes a row, without the padding
  size_t stride = 0;                 // and with it
  size_t offset = 0;                 // from the start of a block
};

struct RowWindow {
  Range blocks;
  uint8_t* bins;
  size_t block_bytes;

  // A group's rows in a block. It is safe to read a few bytes past the last row. The caller may use
  // each row's padding, after its members' bins.
  uint8_t* rows_of(size_t block, const FeatureGroup& group) const {
    return bins + (block - blocks.begin) * block_bytes + group.offset;
  }
};

class RowTable {
 public:
  RowTable(Context& context, const BinTable& table, int64_t min_leaf_rows);
  RowTable(const RowTable&) = delete;

  size_t bytes() const { return bins_.size(); }
  const std::vector<FeatureGroup>& groups() const { return groups_; }
  const SparseGroupPlan& sparse_groups() const { return sparse_groups_; }

  // Visits all the blocks in order, in one or more windows. Only `columns` are sure to be loaded.
  void for_each_window(const BitSet& columns, FunctionRef<void(const RowWindow&)> visit);

 private:
  struct Scratch {
    std::array<std::vector<uint8_t>, kGroupRowBytes> by_offset;
    std::vector<uint8_t> digits;
  };

  void lay_out();
  void add_groups(std::span<const std::vector<GroupMember>> places, bool wide);
  void fill(size_t block, const FeatureGroup& group, const BitSet* columns, Scratch& scratch,
            uint8_t* block_start) const;

  Context& context_;
  const BinTable& table_;
  SparseGroupPlan sparse_groups_;
  std::vector<FeatureGroup> groups_;
  size_t block_bytes_ = 0;
  size_t window_blocks_;
  Buffer<uint8_t> bins_;
  std::vector<Scratch> scratch_;  // for each thread, and last for the reader
};

}  // namespace sapwood
