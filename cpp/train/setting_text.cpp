#include "train/setting_text.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.hpp"

namespace sapwood::train {
namespace {

// Only if that is all the text holds.
template <class Number>
std::optional<Number> number_in(std::string_view written) {
  Number number{};
  const char* const end = written.data() + written.size();
  const auto [stop, error] = std::from_chars(written.data(), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

template <class Real, class... Format>
std::string digits_of(Real number, Format... format) {
  char digits[320];  // the largest double has 309
  return {digits, std::to_chars(digits, std::end(digits), number, format...).ptr};
}

template <class Real>
std::string repr_of(Real number) {
  const bool is_tiny = std::abs(number) < Real(1e-4) && number != 0;
  if (is_tiny || !(std::abs(number) < 1e16))
    return digits_of(number, std::chars_format::scientific);
  return digits_of(number, std::chars_format::fixed) + (number == std::trunc(number) ? ".0" : "");
}

}  // namespace

Value parse_value(std::string_view written) {
  if (written == "None" || written == "none") return {};
  if (written == "True" || written == "true") return true;
  if (written == "False" || written == "false") return false;
  if (const auto integer = number_in<int64_t>(written)) return *integer;
  if (const auto real = number_in<double>(written)) return *real;
  return std::string(written);
}

Value take(Parameters& settings, const std::string& name) {
  auto found = settings.extract(name);
  return found ? std::move(found.mapped()) : Value();
}

Value value_of(const Parameters& settings, const std::string& name) {
  const auto found = settings.find(name);
  return found == settings.end() ? Value() : found->second;
}

ListReader::ListReader(std::string_view name, const Value& written, const char* example)
    : name_(name), example_(example) {
  require(std::holds_alternative<std::string>(written));
  rest_ = std::get<std::string>(written);
}

std::string_view ListReader::token() {
  require(!is_next("["));
  const std::string_view found = rest_.substr(0, rest_.find_first_of(", ]}"));
  rest_.remove_prefix(found.size());
  return found;
}

std::string ListReader::word() {
  expect("\"");
  const std::string found(rest_.substr(0, rest_.find_first_of("\"\\")));
  rest_.remove_prefix(found.size());
  expect("\"");
  return found;
}

Parameters ListReader::object() {
  Parameters fields;
  expect("{");
  while (!takes("}")) {
    if (!fields.empty()) expect(",");
    Value& value = fields[word()];
    expect(":");
    value = takes("null") ? Value() : is_next("\"") ? word() : parse_value(token());
  }
  return fields;
}

double ListReader::number() {
  const auto number = number_in<double>(token());
  require(number.has_value());
  return *number;
}

bool ListReader::is_next(std::string_view token) {
  rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
  return rest_.starts_with(token);
}

bool ListReader::takes(std::string_view token) {
  if (!is_next(token)) return false;
  rest_.remove_prefix(token.size());
  return true;
}

void ListReader::finish() { require(rest_.find_first_not_of(' ') == rest_.npos); }

void ListReader::require(bool holds) const {
  if (!holds) fail(name_, " must be a list such as ", example_, ".");
}

std::vector<double> parse_list(std::string_view name, const Value& written) {
  ListReader in(name, written, "[0, 1]");
  std::vector<double> numbers = in.numbers();
  in.finish();
  return numbers;
}

std::string format_object(const Parameters& fields) {
  const auto format = [](const Value& value) -> std::string {
    if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
    if (const auto* integer = std::get_if<int64_t>(&value)) return text(*integer);
    if (const auto* word = std::get_if<std::string>(&value)) return text("\"", *word, "\"");
    const auto* real = std::get_if<double>(&value);
    return real && std::isfinite(*real) ? format_real(*real) : "null";
  };
  std::string all;
  for (const auto& [name, value] : fields)
    all += text(all.empty() ? "\"" : ", \"", name, "\": ", format(value));
  return "{" + all + "}";
}

std::string format_integers(const std::vector<uint32_t>& integers) {
  return format_list(integers, text<uint32_t>);
}

std::string format_real(double number) { return repr_of(number); }
std::string format_real(float number) { return repr_of(number); }
std::string format_whole(double number) { return digits_of(number, std::chars_format::fixed, 0); }

}  // namespace sapwood::train
