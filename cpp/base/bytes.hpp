// Binary encoding for saved files and for messages between workers. Fixed-width numbers are
// little-endian, and counts are varints (LEB128).
#pragma once

#include <bit>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/types.hpp"

namespace sapwood {

static_assert(std::endian::native == std::endian::little);

class ByteWriter {
 public:
  std::string& bytes() { return bytes_; }

  template <class T>
  void fixed(T value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  void count(uint64_t value) {
    for (; value >= 0x80; value >>= 7) fixed(static_cast<uint8_t>(value | 0x80));
    fixed(static_cast<uint8_t>(value));
  }

  void string(std::string_view value) {
    count(value.size());
    bytes_ += value;
  }

  void strings(std::span<const std::string> values) {
    count(values.size());
    for (const std::string& value : values) string(value);
  }

  template <class T>
  void array(std::span<const T> values) {
    count(values.size());
    for (const T value : values) fixed(value);
  }

 private:
  std::string bytes_;
};

// Never reads past the end, and never allocates for more items than the bytes left could hold.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool at_end() const { return rest_.empty(); }

  template <class T>
  T fixed() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  uint32_t count() {
    uint64_t value = 0;
    for (int shift = 0; shift < 35; shift += 7) {
      const auto byte = fixed<uint8_t>();
      value |= uint64_t{byte & 0x7fu} << shift;
      if (byte < 0x80 && value <= kNone) return static_cast<uint32_t>(value);
    }
    fail("a count is too large.");
  }

  template <class Enum>
  Enum choice(Enum last) {
    const auto value = fixed<uint8_t>();
    if (value > static_cast<uint8_t>(last)) fail("a code is unknown.");
    return static_cast<Enum>(value);
  }

  std::string string() { return std::string(take(count())); }

  std::vector<std::string> strings() {
    std::vector<std::string> values;
    for (uint32_t left = count(); left > 0; --left) values.push_back(string());
    return values;
  }

  template <class T>
  std::vector<T> array(size_t size) {
    const std::string_view bytes = take(size * sizeof(T));
    std::vector<T> values(size);
    if (size > 0) std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }

  template <class T>
  std::vector<T> array() {
    return array<T>(count());
  }

  std::string_view take(size_t size) {
    if (size > rest_.size()) fail("it ends too soon.");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

 private:
  std::string_view rest_;
};

}  // namespace sapwood
