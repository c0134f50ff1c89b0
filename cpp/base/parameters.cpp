#include "base/parameters.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace sapwood {
namespace {

const Value kAuto = std::string("auto");

template <class... Parts>
[[noreturn]] void refuse(const std::string& name, const Value& value, const Parts&... wanted) {
  fail(name, " is ", shown(value), ", but it must be ", wanted..., ".");
}

}  // namespace

std::string shown(const Value& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "True" : "False";
  if (const auto* integer = std::get_if<int64_t>(&value)) return text(*integer);
  if (const auto* word = std::get_if<std::string>(&value)) return text("'", *word, "'");
  if (const auto* real = std::get_if<double>(&value)) {
    const std::string digits = text(*real);
    return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
  }
  return "None";
}

bool ParameterReader::is_auto(const std::string& name) const {
  const auto found = given_.find(name);
  return found == given_.end() || found->second == kAuto;
}

const Value& ParameterReader::take(const std::string& name, Value fallback) {
  const auto found = given_.find(name);
  return in_force_[name] = found == given_.end() ? std::move(fallback) : found->second;
}

bool ParameterReader::flag(const std::string& name, bool fallback) {
  const Value& value = take(name, fallback);
  if (!std::holds_alternative<bool>(value)) refuse(name, value, "True or False");
  return std::get<bool>(value);
}

double ParameterReader::real(const std::string& name, double fallback, Bounds bounds) {
  const Value& value = take(name, fallback);
  double x = kNaN;
  if (const auto* real = std::get_if<double>(&value)) x = *real + 0.0;  // one spelling of zero
  if (const auto* integer = std::get_if<int64_t>(&value)) x = static_cast<double>(*integer);
  if (!(bounds.open_low ? x > bounds.low : x >= bounds.low) ||
      !(bounds.open_high ? x < bounds.high : x <= bounds.high)) {
    refuse(name, value, "a number in ", bounds.open_low ? "(" : "[", bounds.low, ", ", bounds.high,
           bounds.open_high ? ")" : "]");
  }
  in_force_[name] = x;
  return x;
}

int64_t ParameterReader::integer(const std::string& name, int64_t fallback, int64_t least,
                                 int64_t most) {
  const Value& value = take(name, fallback);
  const auto* integer = std::get_if<int64_t>(&value);
  if (!integer || *integer < least || *integer > most) {
    refuse(name, value, "an integer from ", least, " to ", most);
  }
  return *integer;
}

std::optional<int64_t> ParameterReader::limit(const std::string& name,
                                              std::optional<int64_t> picked, int64_t least) {
  settle(name, picked ? Value(*picked) : Value());
  const Value& value = take(name, {});
  if (std::holds_alternative<std::monostate>(value)) return std::nullopt;
  const auto* integer = std::get_if<int64_t>(&value);
  if (!integer || *integer < least || *integer > kLargestCount) {
    refuse(name, value, "an integer from ", least, " to ", kLargestCount,
           ", None for no limit, or 'auto'");
  }
  return *integer;
}

int64_t ParameterReader::optional_integer(const std::string& name, int64_t least) {
  const Value& value = take(name, {});
  if (std::holds_alternative<std::monostate>(value)) return kLargestCount;
  const auto* integer = std::get_if<int64_t>(&value);
  if (!integer || *integer < least) {
    refuse(name, value, "an integer of at least ", least, ", or None for no limit");
  }
  return std::min(*integer, kLargestCount);
}

Portion ParameterReader::portion(const std::string& name) {
  const Value& value = take(name, 1.0);
  if (std::holds_alternative<std::monostate>(value)) return {};
  const auto* count = std::get_if<int64_t>(&value);
  if (count && *count >= 1) return {1, static_cast<size_t>(*count)};
  const auto* fraction = std::get_if<double>(&value);
  if (fraction && *fraction > 0 && *fraction <= 1) return {*fraction};
  refuse(name, value, "a share in (0.0, 1.0], an integer count from 1, or None for all");
}

size_t ParameterReader::choice(const std::string& name, size_t picked,
                               const std::vector<std::string_view>& options) {
  settle(name, std::string(options[picked]));
  const Value& value = take(name, {});
  std::string listed;
  for (size_t index = 0; index < options.size(); ++index) {
    if (value == Value(std::string(options[index]))) return index;
    listed += text(index == 0 ? "'" : " or '", options[index], "'");
  }
  refuse(name, value, listed);
}

std::vector<std::string> ParameterReader::words(const std::string& name) {
  const Value& value = take(name, {});
  if (std::holds_alternative<std::monostate>(value)) return {};
  if (!std::holds_alternative<std::string>(value))
    refuse(name, value, "one or more names, or None");
  std::vector<std::string> words(1);
  for (const char letter : std::get<std::string>(value)) {
    letter == ',' ? words.push_back({}) : words.back().push_back(letter);
  }
  return words;
}

Parameters ParameterReader::finish() {
  for (const auto& [name, value] : given_) {
    if (!in_force_.contains(name)) fail("there is no parameter named '", name, "'.");
  }
  return std::move(in_force_);
}

}  // namespace sapwood
