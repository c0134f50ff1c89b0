// Radix sort, and 64-bit keys that order as the doubles they encode.
#pragma once

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/maths.hpp"

namespace sapwood {

inline constexpr uint64_t kSignBit = uint64_t{1} << 63;

// -0 and +0 have the same key.
SAPWOOD_INLINE uint64_t order_key(double x) {
  const auto bits = bits_as<uint64_t>(magnitude(x));
  return x < 0 ? kSignBit - bits : kSignBit + bits;
}

SAPWOOD_INLINE double from_order_key(uint64_t key) {
  return key < kSignBit ? -bits_as<double>(kSignBit - key) : bits_as<double>(key - kSignBit);
}

// A stable sort by key_of(item). Digits that all keys share cost no pass, so values that began as
// float32 or small integers sort faster.
template <class Item, class KeyOf>
void radix_sort(std::vector<Item>& items, const KeyOf& key_of) {
  constexpr int kDigitBits = 11;
  constexpr uint64_t kDigitMask = (1 << kDigitBits) - 1;
  if (items.size() < 512) {
    return std::stable_sort(items.begin(), items.end(),
                            [&](const Item& a, const Item& b) { return key_of(a) < key_of(b); });
  }

  uint64_t varying = 0;
  for (const Item& item : items) varying |= key_of(item) ^ key_of(items[0]);
  std::vector<Item> sorted(items.size());
  while (varying != 0) {
    const int shift = __builtin_ctzll(varying);
    varying &= ~(kDigitMask << shift);
    std::array<size_t, kDigitMask + 1> place{};
    for (const Item& item : items) ++place[key_of(item) >> shift & kDigitMask];
    size_t start = 0;
    for (size_t& count : place) start += std::exchange(count, start);
    for (const Item& item : items) sorted[place[key_of(item) >> shift & kDigitMask]++] = item;
    items.swap(sorted);
  }
}

// Sorts the items, and drops the repeats.
template <class Item>
void keep_distinct(std::vector<Item>& items) {
  std::ranges::sort(items);
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

}  // namespace sapwood
