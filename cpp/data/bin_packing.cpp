#include "data/bin_packing.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace sapwood {
namespace {

// Byte i of a plane holds `bits` of each of the rows i, i + length, i + 2 length...
struct Stripe {
  size_t first_row, rows, first_byte;
  int bits, in_bin, in_byte;  // the last two are shifts
};

// Returns the size of all the planes.
template <class Visit>
size_t for_each_stripe(int width, size_t rows, const Visit& visit) {
  size_t bytes = 0;
  for (int done = 0, bits = 8; done < width; done += bits) {
    while (bits > width - done) bits /= 2;
    const size_t length = ceil_div(rows * bits, 8);
    for (size_t k = 0; k * length < rows; ++k)
      visit(Stripe{k * length, run(k, length, rows).size(), bytes, bits, done, int(k) * bits});
    bytes += length;
  }
  return bytes;
}

template <class Bin>
Packing pack(std::span<const Bin> bins, std::vector<uint8_t>& packed) {
  // A list is smaller only if most rows share a bin, and the median of a small sample is then
  // almost surely that bin.
  Bin some[15], all_bits = 0;
  for (size_t i = 0; i < std::size(some); ++i) some[i] = bins[i * bins.size() / std::size(some)];
  std::ranges::sort(some);
  const Bin default_bin = some[std::size(some) / 2];
  uint32_t others = 0;
  for (const Bin bin : bins) all_bits |= bin, others += bin != default_bin;
  const Packing packing{static_cast<uint8_t>(std::bit_width(all_bits))};
  const size_t size = for_each_stripe(packing.bits, bins.size(), [](Stripe) {});

  packed.clear();
  const auto append = [&](const auto* items, size_t count) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(items);
    packed.insert(packed.end(), bytes, bytes + count * sizeof *items);
  };
  if (others * (sizeof(LocalRow) + sizeof(Bin)) <= size) {
    for (size_t i = 0; i < bins.size(); ++i) {
      const auto row = static_cast<LocalRow>(i);
      if (bins[i] != default_bin) append(&row, 1), append(&bins[i], 1);
    }
    return {0, default_bin};
  }
  if (packing.is_plain(sizeof(Bin) == 2)) return append(bins.data(), bins.size()), packing;
  packed.resize(size);
  for_each_stripe(packing.bits, bins.size(), [&](const Stripe own) {
    const Bin* __restrict from = bins.data() + own.first_row;
    uint8_t* __restrict to = packed.data() + own.first_byte;
    for (size_t i = 0; i < own.rows; ++i)
      to[i] |= static_cast<uint8_t>((from[i] >> own.in_bin & ((1 << own.bits) - 1)) << own.in_byte);
  });
  return packing;
}

// Eight rows a word. No bit crosses into the next byte, since each is masked first.
void unpack_stripe(Stripe own, const uint8_t* __restrict from, uint8_t* __restrict to) {
  const uint64_t mask = ((uint64_t{1} << own.bits) - 1) * 0x0101010101010101;
  const auto add = [&](size_t first, size_t count) {
    uint64_t plane = 0, bins = 0;
    std::memcpy(&plane, from + first, count), std::memcpy(&bins, to + first, count);
    bins |= (plane >> own.in_byte & mask) << own.in_bin;
    std::memcpy(to + first, &bins, count);
  };
  for (size_t word = 0; word < own.rows / 8; ++word) add(8 * word, 8);
  add(own.rows / 8 * 8, own.rows % 8);
}

void unpack_stripe(Stripe own, const uint8_t* __restrict from, BinId* __restrict to) {
  for (size_t i = 0; i < own.rows; ++i)
    to[i] |= static_cast<BinId>((from[i] >> own.in_byte & ((1 << own.bits) - 1)) << own.in_bin);
}

template <class Bin>
void unpack(Packing packing, std::span<const uint8_t> packed, std::span<Bin> bins) {
  if (packing.is_plain(sizeof(Bin) == 2))
    return void(std::memcpy(bins.data(), packed.data(), packed.size()));
  std::ranges::fill(bins, static_cast<Bin>(packing.default_bin));
  for_each_stripe(packing.bits, bins.size(), [&](Stripe own) {
    unpack_stripe(own, packed.data() + own.first_byte, bins.data() + own.first_row);
  });
  for (LocalRow row; packing.bits == 0 && !packed.empty();) {
    std::memcpy(&row, packed.data(), sizeof row);
    std::memcpy(&bins[row], packed.data() + sizeof row, sizeof(Bin));
    packed = packed.subspan(sizeof row + sizeof(Bin));
  }
}

}  // namespace

Packing pack_bins(const uint8_t* bins, size_t rows, bool wide, std::vector<uint8_t>& packed) {
  return wide ? pack(std::span(reinterpret_cast<const BinId*>(bins), rows), packed)
              : pack(std::span(bins, rows), packed);
}

void unpack_bins(Packing packing, std::span<const uint8_t> packed, size_t rows, bool wide,
                 uint8_t* bins) {
  wide ? unpack(packing, packed, std::span(reinterpret_cast<BinId*>(bins), rows))
       : unpack(packing, packed, std::span(bins, rows));
}

}  // namespace sapwood
