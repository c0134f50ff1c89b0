// The errors that the core throws. Messages are built without the locale.
#pragma once

#include <charconv>
#include <new>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

namespace sapwood {

// The caller's data, settings or file cannot be used. The message says why.
class InvalidInput : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

// An allocation that failed or was refused. The message gives the size needed.
class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(std::string message) : message_(std::move(message)) {}
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  std::string message_;
};

// Joins text and numbers.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string joined;
  const auto append = [&]<class Part>(const Part& part) {
    if constexpr (std::is_arithmetic_v<Part>) {
      char digits[32];
      joined.append(digits, std::to_chars(digits, digits + sizeof digits, part).ptr);
    } else {
      joined += part;
    }
  };
  (append(parts), ...);
  return joined;
}

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw InvalidInput(text(parts...));
}

}  // namespace sapwood
