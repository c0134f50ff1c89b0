// A list in which many positions can share one stored item, at four bytes a position.
//
// It holds per-column data, because most columns of a wide sparse table have identical metadata.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <vector>

#include "base/types.hpp"

namespace sapwood {

template <class T>
class CompactList {
 public:
  struct Iterator {
    using value_type = T;
    using difference_type = ptrdiff_t;

    const T* items = nullptr;
    const uint32_t* place = nullptr;

    const T& operator*() const { return items[*place]; }
    Iterator& operator++() { return ++place, *this; }
    Iterator operator++(int) { return {items, place++}; }
    bool operator==(const Iterator&) const = default;
  };

  CompactList() = default;
  CompactList(std::initializer_list<T> items) {
    for (const T& item : items) push_back(item);
  }

  size_t size() const { return places_.size(); }
  const T& operator[](size_t index) const { return items_[places_[index]]; }
  Iterator begin() const { return {items_.data(), places_.data()}; }
  Iterator end() const { return {items_.data(), places_.data() + size()}; }
  bool is_shared(size_t index) const { return places_[index] == shared_; }

  std::vector<T> to_vector() const {
    std::vector<T> all;
    all.reserve(size());
    for (const T& item : *this) all.push_back(item);
    return all;
  }

  // push_back, push_shared and edit may invalidate references to items.
  void push_back(T item) { places_.push_back(keep(std::move(item))); }

  // Appends the shared item, which must be equal in every call.
  void push_shared(const T& item, size_t count = 1) {
    if (shared_ == kNone) shared_ = keep(item);
    places_.insert(places_.end(), count, shared_);
  }

  // Copies the item first if it is shared.
  T& edit(size_t index) {
    if (is_shared(index)) places_[index] = keep(items_[shared_]);
    return items_[places_[index]];
  }

  void truncate(size_t count) {
    places_.resize(count);
    items_.resize(count == 0 ? 0 : std::ranges::max(places_) + size_t{1});
    if (shared_ >= items_.size()) shared_ = kNone;
  }

 private:
  uint32_t keep(T item) {
    items_.push_back(std::move(item));
    return static_cast<uint32_t>(items_.size() - 1);
  }

  std::vector<uint32_t> places_;  // indexes into items_
  std::vector<T> items_;
  uint32_t shared_ = kNone;
};

}  // namespace sapwood
