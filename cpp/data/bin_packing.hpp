// One block of one column's bins, compressed for the disk.
//
// Bins of about equal counts leave a general compressor nothing to find, and it would be slower
// than the disk. So a block either keeps just the bits that its largest bin needs, in planes that
// vectors can unpack, or lists the rows that are not in its commonest bin.
#pragma once

#include <span>
#include <vector>

#include "base/types.hpp"

namespace sapwood {

struct Packing {
  uint8_t bits = 0;       // a row, or 0 for a list
  BinId default_bin = 0;  // for a list: the bin of the other rows

  // Whether the packed bytes are the bins themselves.
  bool is_plain(bool wide) const { return bits == (wide ? 16 : 8); }
};

// `wide` bins take two bytes. This replaces what `packed` holds.
Packing pack_bins(const uint8_t* bins, size_t rows, bool wide, std::vector<uint8_t>& packed);

void unpack_bins(Packing packing, std::span<const uint8_t> packed, size_t rows, bool wide,
                 uint8_t* bins);

}  // namespace sapwood
