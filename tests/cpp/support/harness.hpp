// The test harness. TEST registers a function, and a check that fails throws, which ends that test.
//
// `sapwood_tests WORD...` runs the tests whose "file:name" holds any of the words, or else all.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include "base/error.hpp"
#include "base/function_ref.hpp"

namespace sapwood::test {

struct Place {
  const char* file;
  int line;
  const char* check;
};

bool add_test(const char* file, const char* name, void (*body)());
[[noreturn]] void fail_check(Place place, const std::string& found);

// While it lives, names the case in any failure on this thread.
class Note {
 public:
  template <class... Parts>
  explicit Note(const Parts&... parts) {
    push(text(parts...));
  }
  Note(const Note&) = delete;
  ~Note();

 private:
  static void push(std::string note);
};

template <class T>
std::string shown(const T& value) {
  if constexpr (std::is_enum_v<T> || std::is_same_v<T, bool>) {
    return text(static_cast<long long>(value));
  } else if constexpr (std::is_arithmetic_v<T>) {
    return text(value);
  } else if constexpr (std::is_convertible_v<T, std::string_view>) {
    return text("'", std::string_view(value).substr(0, 200), "'");
  } else {
    return value ? shown(*value) : "none";
  }
}

// A NaN equals a NaN here, since it stands for a missing value.
template <class A, class B>
bool same(const A& a, const B& b) {
  if constexpr (std::is_floating_point_v<A> && std::is_floating_point_v<B>) {
    return a == b || (a != a && b != b);
  } else if constexpr (std::is_integral_v<A> && std::is_integral_v<B>) {
    return static_cast<unsigned long long>(a) == static_cast<unsigned long long>(b);
  } else {
    return a == b;
  }
}

template <class A, class B>
void check_equal(Place place, const A& a, const B& b) {
  if (!same(a, b)) fail_check(place, shown(a) + " and " + shown(b));
}

template <class A, class B>
void check_items(Place place, const A& a, const B& b) {
  if (a.size() != b.size()) fail_check(place, text("sizes ", a.size(), " and ", b.size()));
  for (size_t i = 0; i < a.size(); ++i) {
    if (!same(a[i], b[i])) fail_check(place, text(shown(a[i]), " and ", shown(b[i]), " at ", i));
  }
}

void check_less(Place place, double a, double b, bool or_equal);
void check_near(Place place, double a, double b, double tolerance);

template <class Error>
void check_throws(Place place, FunctionRef<void()> action, std::string_view wanted) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(wanted) != std::string_view::npos) return;
    fail_check(place, text("the message '", error.what(), "', without '", wanted, "'"));
  }
  fail_check(place, "no exception");
}

}  // namespace sapwood::test

#define TEST(name)                                                                           \
  void name();                                                                               \
  [[maybe_unused]] const bool name##_added = sapwood::test::add_test(__FILE__, #name, name); \
  void name()

#define TEST_PLACE(check) (sapwood::test::Place{__FILE__, __LINE__, check})
#define CHECK(...) \
  ((__VA_ARGS__) ? void() : sapwood::test::fail_check(TEST_PLACE(#__VA_ARGS__), "false"))
#define CHECK_EQ(a, b) sapwood::test::check_equal(TEST_PLACE(#a " == " #b), a, b)
#define CHECK_ITEMS(a, ...) \
  sapwood::test::check_items(TEST_PLACE(#a " == " #__VA_ARGS__), a, __VA_ARGS__)
#define CHECK_LT(a, b) \
  sapwood::test::check_less(TEST_PLACE(#a " < " #b), double(a), double(b), false)
#define CHECK_LE(a, b) \
  sapwood::test::check_less(TEST_PLACE(#a " <= " #b), double(a), double(b), true)
#define CHECK_NEAR(a, b, tolerance) \
  sapwood::test::check_near(TEST_PLACE(#a " near " #b), double(a), double(b), tolerance)
#define CHECK_THROWS(Error, message, ...)                                                  \
  sapwood::test::check_throws<Error>(                                                      \
      TEST_PLACE(#__VA_ARGS__ " throws " #Error), [&] { static_cast<void>(__VA_ARGS__); }, \
      message)
