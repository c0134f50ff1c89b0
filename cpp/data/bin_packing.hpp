// Compression of one column's bins in one block, for the disk cache.
//
// Bins of about equal frequency give a general compressor nothing to find, and it would be slower
// than the disk. So the bins are either bit-packed to the width of the largest, in planes that SIMD
// can unpack, or stored as a list of the rows outside the most frequent bin.
#pragma once

#include <span>
#include <vector>

#include "base/types.hpp"

namespace sapwood {

struct Packing {
  uint8_t bits = 0;       // bits per row, or 0 for a list
  BinId default_bin = 0;  // for a list: the bin of the other rows

  // Whether the packed bytes are the bins themselves.
  bool is_plain(bool wide) const { return bits == (wide ? 16 : 8); }
};

// `wide` bins take two bytes. This overwrites `packed`.
Packing pack_bins(const uint8_t* bins, size_t rows, bool wide, std::vector<uint8_t>& packed);

void unpack_bins(Packing packing, std::span<const uint8_t> packed, size_t rows, bool wide,
                 uint8_t* bins);

}  // namespace sapwood
