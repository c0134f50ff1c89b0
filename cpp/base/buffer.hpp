// Large zero-filled arrays, aligned for SIMD. Big ones use huge pages, because the rows of a deep
// node are too far apart for the TLB to cover with small pages.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <type_traits>

#include "base/types.hpp"

namespace sapwood {

// Throws OutOfMemory if `bytes` is more than the machine has. The message says it was for `what`.
void require_memory(double bytes, std::string_view what);

void* allocate_zeroed(size_t bytes);
void release_zeroed(void* memory, size_t bytes) noexcept;

template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  explicit Buffer(size_t size)
      : items_(static_cast<T*>(allocate_zeroed(size * sizeof(T))), Release{size}) {}

  size_t size() const { return items_ ? items_.get_deleter().size : 0; }
  T* data() { return items_.get(); }
  const T* data() const { return items_.get(); }
  T& operator[](size_t index) { return data()[index]; }
  const T& operator[](size_t index) const { return data()[index]; }
  std::span<T> span() { return {data(), size()}; }
  std::span<const T> span() const { return {data(), size()}; }

  // Ensures space for `wanted` items. Growing discards the contents.
  void reserve(size_t wanted) {
    if (wanted > size()) *this = Buffer(wanted);
  }

 private:
  struct Release {
    size_t size;
    void operator()(T* items) const { release_zeroed(items, size * sizeof(T)); }
  };
  std::unique_ptr<T, Release> items_;
};

}  // namespace sapwood
