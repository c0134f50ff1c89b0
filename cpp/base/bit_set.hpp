// A set of small integers, such as the levels or bins on one side of a split.
#pragma once

#include <bit>
#include <span>
#include <vector>

#include "base/types.hpp"

namespace sapwood {

inline bool has_bit(std::span<const uint32_t> words, size_t member) {
  return member / 32 < words.size() && (words[member / 32] >> member % 32 & 1);
}

class BitSet {
 public:
  BitSet() = default;
  explicit BitSet(size_t capacity) : words_(ceil_div(capacity, 32)) {}
  explicit BitSet(std::span<const uint32_t> words) : words_(words.begin(), words.end()) {}

  std::span<const uint32_t> words() const { return words_; }
  bool contains(size_t member) const { return has_bit(words_, member); }

  void insert(size_t member) {
    if (member / 32 >= words_.size()) words_.resize(member / 32 + 1);
    words_[member / 32] |= uint32_t{1} << member % 32;
  }

  bool operator==(const BitSet&) const = default;

 private:
  std::vector<uint32_t> words_;
};

// Calls visit(member) in ascending order.
template <class Visit>
void for_each_bit(std::span<const uint32_t> words, const Visit& visit) {
  for (size_t index = 0; index < words.size(); ++index) {
    for (uint32_t word = words[index]; word != 0; word &= word - 1) {
      visit(index * 32 + static_cast<size_t>(std::countr_zero(word)));
    }
  }
}

}  // namespace sapwood
