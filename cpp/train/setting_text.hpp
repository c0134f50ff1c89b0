// Settings that are given as text: plain values, and lists in JSON.
#pragma once

#include "base/parameters.hpp"

namespace sapwood::train {

// None, a flag, an integer, a real, or else the text itself. The locale has no say.
Value parse_value(std::string_view written);

// Removes a setting. One that is absent comes as None.
Value take(Parameters& settings, const std::string& name);

// A setting's value, or None if it is absent.
Value value_of(const Parameters& settings, const std::string& name);

inline bool is_none(const Value& value) { return std::holds_alternative<std::monostate>(value); }
inline bool is_word(const Value& value, const char* word) {
  return value == Value(std::string(word));
}

// Reads JSON lists of numbers, of words that need no escapes, and of flat objects. Anything
// unexpected throws, with the setting's name and an example.
class ListReader {
 public:
  ListReader(std::string_view name, const Value& written, const char* example);

  // Calls `read` for each item.
  template <class Read>
  auto list(const Read& read) {
    std::vector<decltype(read())> items;
    expect("[");
    while (!takes("]")) {
      if (!items.empty()) expect(",");
      items.push_back(read());
    }
    return items;
  }

  std::string word();
  Parameters object();
  double number();
  std::vector<double> numbers() {
    return list([&] { return number(); });
  }

  // These three skip any spaces first.
  bool is_next(std::string_view token);
  bool takes(std::string_view token);
  void expect(std::string_view token) { require(takes(token)); }

  void finish();

 private:
  std::string_view token();
  void require(bool holds) const;

  std::string_view name_, rest_;
  const char* example_;
};

// Reads a list such as "[1, 0.5]".
std::vector<double> parse_list(std::string_view name, const Value& written);

// "[a, b]", with each item as `format` gives it.
template <class Items, class Format>
std::string format_list(const Items& items, const Format& format) {
  std::string all;
  for (const auto& item : items) all += (all.empty() ? "" : ", ") + format(item);
  return "[" + all + "]";
}

// What ListReader::object reads.
std::string format_object(const Parameters& fields);

std::string format_integers(const std::vector<uint32_t>& integers);

// The shortest digits that give the number back, laid out as Python's repr does it.
std::string format_real(double number);
std::string format_real(float number);

// All the digits of a whole number.
std::string format_whole(double number);

}  // namespace sapwood::train
