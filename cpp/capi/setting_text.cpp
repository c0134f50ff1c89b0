#include "capi/setting_text.hpp"

#include <algorithm>
#include <charconv>

#include "base/error.hpp"

namespace sapwood::capi {
namespace {

// Only if that is all the text holds.
template <class Number>
std::optional<Number> number_in(std::string_view written) {
  Number number{};
  const char* const end = written.data() + written.size();
  const auto [stop, error] = std::from_chars(written.data(), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

class ListReader {
 public:
  ListReader(std::string_view name, const Value& written, const char* example)
      : name_(name), example_(example) {
    require(std::holds_alternative<std::string>(written));
    rest_ = std::get<std::string>(written);
  }

  template <class Read>
  auto list(const Read& read) {
    std::vector<decltype(read())> items;
    require(takes('['));
    while (!takes(']')) {
      require(items.empty() || takes(','));
      items.push_back(read());
    }
    return items;
  }

  std::vector<double> numbers() {
    return list([&] {
      skip_spaces();
      const std::string_view digits = rest_.substr(0, rest_.find_first_of(", ]"));
      rest_.remove_prefix(digits.size());
      const auto number = number_in<double>(digits);
      require(number.has_value());
      return *number;
    });
  }

  void finish() {
    skip_spaces();
    require(rest_.empty());
  }

 private:
  void require(bool holds) const {
    if (!holds) fail(name_, " must be a list such as ", example_, ".");
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size())); }

  bool takes(char mark) {
    skip_spaces();
    if (!rest_.starts_with(mark)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view name_, rest_;
  const char* example_;
};

}  // namespace

Value parse_value(std::string_view written) {
  if (written == "None" || written == "none") return {};
  if (written == "True" || written == "true") return true;
  if (written == "False" || written == "false") return false;
  if (const auto integer = number_in<int64_t>(written)) return *integer;
  if (const auto real = number_in<double>(written)) return *real;
  return std::string(written);
}

std::vector<double> parse_list(std::string_view name, const Value& written) {
  ListReader in(name, written, "[0, 1]");
  std::vector<double> numbers = in.numbers();
  in.finish();
  return numbers;
}

std::vector<std::vector<double>> parse_lists(std::string_view name, const Value& written) {
  ListReader in(name, written, "[[0, 1], [2]]");
  auto lists = in.list([&] { return in.numbers(); });
  in.finish();
  return lists;
}

}  // namespace sapwood::capi
