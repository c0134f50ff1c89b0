// Growable arrays that store numbers losslessly in as few bytes as their values need.
#pragma once

#include <bit>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "base/types.hpp"

namespace sapwood {

// Each item takes as many bytes as the largest does, from 0 to 4.
class NarrowIntegers {
 public:
  size_t size() const { return size_; }

  uint32_t operator[](size_t index) const {
    uint32_t item;
    std::memcpy(&item, bytes_.data() + index * width_, sizeof item);
    return item & largest_;
  }

  void push_back(uint32_t item) {
    ++size_;
    set_back(item);
  }

  void set_back(uint32_t item) {
    if (item > largest_) widen(item);
    const size_t place = (size_ - 1) * size_t{width_};
    if (bytes_.size() < place + sizeof item) bytes_.resize(2 * place + sizeof item);
    std::memcpy(bytes_.data() + place, &item, sizeof item);
  }

  void shrink_to_fit() {
    bytes_.resize(size_t{size_} * width_ + sizeof(uint32_t));
    bytes_.shrink_to_fit();
  }

 private:
  static_assert(std::endian::native == std::endian::little);

  // Re-encodes at the width that `item` needs. The last item is left for the caller to set.
  [[gnu::noinline]] void widen(uint32_t item) {
    NarrowIntegers wider;
    wider.width_ = static_cast<uint32_t>(ceil_div(size_t(std::bit_width(item)), 8));
    wider.largest_ = kNone >> (32 - 8 * wider.width_);
    for (size_t i = 0; i + 1 < size_; ++i) wider.push_back((*this)[i]);
    ++wider.size_;
    *this = std::move(wider);
  }

  std::vector<uint8_t> bytes_;  // padded, so that the last item can be read as a word
  uint32_t size_ = 0, width_ = 0, largest_ = 0;
};

// Doubles, stored as NarrowIntegers until one is not a 32-bit unsigned integer.
class NarrowReals {
 public:
  NarrowReals() = default;
  explicit NarrowReals(std::span<const double> items) {
    for (const double item : items) push_back(item);
    shrink_to_fit();
  }

  size_t size() const { return reals_.size() + whole_.size(); }
  double operator[](size_t index) const { return reals_.empty() ? whole_[index] : reals_[index]; }

  void push_back(double item) {
    if (reals_.empty()) {
      if (is_whole(item)) return whole_.push_back(static_cast<uint32_t>(item));
      reals_ = expanded();
      whole_ = {};
    }
    reals_.push_back(item);
  }

  std::vector<double> expanded() const {
    std::vector<double> items(size());
    for (size_t i = 0; i < items.size(); ++i) items[i] = (*this)[i];
    return items;
  }

  void shrink_to_fit() { reals_.empty() ? whole_.shrink_to_fit() : reals_.shrink_to_fit(); }

 private:
  // As bits, a negative number, -0 and NaN are all above the limit.
  static bool is_whole(double item) {
    return std::bit_cast<uint64_t>(item) < std::bit_cast<uint64_t>(0x1p32) &&
           static_cast<uint32_t>(item) == item;
  }

  NarrowIntegers whole_;
  std::vector<double> reals_;
};

}  // namespace sapwood
