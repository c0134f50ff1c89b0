// The C API's boundary: checks the caller's arguments, and turns exceptions into status codes.
#pragma once

#include <sapwood/sapwood.h>

#include <exception>
#include <span>
#include <string_view>

#include "base/context.hpp"
#include "base/error.hpp"

namespace sapwood::capi {

// The caller's progress function asked to stop.
struct Cancelled : std::exception {
  const char* what() const noexcept override { return "the progress function cancelled training."; }
};

// A failure that has its status already, such as another worker's.
struct Failure : std::runtime_error {
  Failure(sapwood_status own, const std::string& message) : runtime_error(message), status(own) {}
  sapwood_status status;
};

// The size limit of sapwood_last_error's text, including the NUL.
inline constexpr size_t kErrorBytes = 1024;

// Call this in a catch block. It saves the exception's message for sapwood_last_error.
sapwood_status status_of_exception() noexcept;

template <class Body>
sapwood_status guarded(const Body& body) noexcept {
  try {
    body();
    return SAPWOOD_OK;
  } catch (...) {
    return status_of_exception();
  }
}

template <class T>
T& given(T* pointer, const char* name) {
  if (pointer == nullptr) [[unlikely]]
    fail(name, " is NULL.");
  return *pointer;
}

// As guarded, for a call that creates a handle. After a failure the handle is null.
template <class T, class Make>
sapwood_status guarded_new(T** result, const Make& make) noexcept {
  return guarded([&] {
    given(result, "the place for the result") = nullptr;
    *result = make();
  });
}

// An empty array may be null.
template <class T>
std::span<T> given(T* items, size_t count, const char* name) {
  return {count == 0 ? items : &given(items, name), count};
}

inline std::string_view given_text(const char* start, size_t length, const char* name) {
  if (length == SAPWOOD_UNTIL_NUL) return &given(start, name);
  return {given(start, length, name).data(), length};
}
inline std::string_view given_text(const char* start, const char* name) {
  return given_text(start, SAPWOOD_UNTIL_NUL, name);
}

// Returns `count` times `each`. Throws if so many items could not possibly be in memory.
size_t checked_product(size_t count, size_t each, const char* what);

// The part of `out` that a result of `needed` numbers fills.
inline std::span<double> room_for(size_t needed, double* out, size_t size) {
  if (size < needed) [[unlikely]]
    fail("out has room for ", size, " numbers, but the result has ", needed, ".");
  return given(out, needed, "out");
}

Context::Options on_threads(size_t threads);

// Python could not load a model that held invalid UTF-8.
void require_utf8(std::string_view value, std::string_view what);

}  // namespace sapwood::capi
