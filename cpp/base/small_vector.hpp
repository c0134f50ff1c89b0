// A vector that stores its first kFew items inline, with no allocation.
#pragma once

#include <initializer_list>
#include <vector>

#include "base/types.hpp"

namespace sapwood {

template <class T, size_t kFew>
class SmallVector {
 public:
  SmallVector() = default;
  SmallVector(std::initializer_list<T> items) {
    for (const T& item : items) push_back(item);
  }

  size_t size() const { return many_.empty() ? few_count_ : many_.size(); }
  T* begin() { return many_.empty() ? few_ : many_.data(); }
  T* end() { return begin() + size(); }
  const T* begin() const { return many_.empty() ? few_ : many_.data(); }
  const T* end() const { return begin() + size(); }
  const T& operator[](size_t index) const { return begin()[index]; }
  const T& back() const { return end()[-1]; }

  void clear() { few_count_ = 0, many_.clear(); }
  void push_back(const T& item) {
    if (many_.empty()) {
      if (few_count_ < kFew) return void(few_[few_count_++] = item);
      many_.reserve(4 * kFew);
      many_.assign(few_, few_ + kFew);
    }
    many_.push_back(item);
  }

 private:
  T few_[kFew] = {};
  size_t few_count_ = 0;
  std::vector<T> many_;
};

}  // namespace sapwood
