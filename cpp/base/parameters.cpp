#include "base/parameters.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace sapwood {
namespace {

bool contains(const Bounds& bounds, double x) {
  return (bounds.open_low ? x > bounds.low : x >= bounds.low) &&
         (bounds.open_high ? x < bounds.high : x <= bounds.high);
}

bool accepts(const Accepted& accepted, const Value& value) {
  if (const auto* x = std::get_if<int64_t>(&value))
    return accepted.integers && *x >= accepted.integers->least && *x <= accepted.integers->most;
  if (const auto* x = std::get_if<double>(&value))
    return accepted.reals && contains(*accepted.reals, *x);
  if (const auto* word = std::get_if<std::string>(&value))
    return !accepted.lists.empty() || std::ranges::count(accepted.words, *word) > 0;
  return std::holds_alternative<bool>(value) ? accepted.flags : accepted.none;
}

// Completes "it must be ...".
std::string in_words(const Accepted& accepted) {
  std::string all;
  const auto add = [&](const auto&... parts) { all += text(all.empty() ? "" : " or ", parts...); };
  if (accepted.flags) add("True or False");
  if (const auto& range = accepted.integers) {
    range->most == kLargestInteger ? add("an integer of at least ", range->least)
                                   : add("an integer from ", range->least, " to ", range->most);
  }
  if (const auto& bounds = accepted.reals) {
    add("a number in ", bounds->open_low ? "(" : "[", bounds->low, ", ", bounds->high,
        bounds->open_high ? ")" : "]");
  }
  for (const std::string_view word : accepted.words) add("'", word, "'");
  if (!accepted.lists.empty()) add(accepted.lists);
  if (accepted.none) add("None");
  return all;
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

Portion Portion::of(const Value& value) {
  if (const auto* count = std::get_if<int64_t>(&value)) return {1, static_cast<size_t>(*count)};
  if (const auto* share = std::get_if<double>(&value)) return {*share};
  return {};
}

bool ParameterReader::is_auto(const std::string& name) const {
  return !given_.contains(name) || is(name, "auto");
}

bool ParameterReader::is(const std::string& name, const std::string& word) const {
  const auto found = given_.find(name);
  return found != given_.end() && found->second == Value(word);
}

const Value& ParameterReader::read(Declaration parameter) {
  auto& [name, fallback, accepted, doc] = parameter;
  const bool takes_auto = fallback.kind != Default::kFixed;
  if (takes_auto) accepted.words.push_back("auto");
  if (declared_ && doc.text != kInternal.text) declared_->push_back(parameter);

  const bool is_default = takes_auto ? is_auto(name) : !given_.contains(name);
  const Value& written = is_default ? fallback.value : given_.at(name);
  Value value = written;
  if (const auto* x = std::get_if<int64_t>(&written); x && !accepted.integers) value = double(*x);
  if (auto* x = std::get_if<double>(&value)) *x += 0.0;  // so that -0.0 is recorded as 0.0
  if (!accepts(accepted, value))
    fail(name, " is ", shown(written), ", but it must be ", in_words(accepted), ".");
  return in_force_[name] = std::move(value);
}

bool ParameterReader::flag(std::string name, Default fallback, Doc doc) {
  return std::get<bool>(read({std::move(name), fallback, {.flags = true}, doc}));
}

double ParameterReader::real(std::string name, Default fallback, Bounds bounds, Doc doc) {
  return std::get<double>(read({std::move(name), fallback, {.reals = bounds}, doc}));
}

size_t ParameterReader::count(std::string name, Default fallback, Integers range, Doc doc) {
  return size_t(std::get<int64_t>(read({std::move(name), fallback, {.integers = range}, doc})));
}

uint64_t ParameterReader::seed(Doc doc) {
  const Accepted seeds{.integers = Integers{0, kLargestInteger}};
  return uint64_t(std::get<int64_t>(read({"random_state", 0, seeds, doc})));
}

std::optional<size_t> ParameterReader::limit(std::string name, Default fallback, int64_t least,
                                             Doc doc) {
  const Accepted limits{.integers = Integers{least, kLargestInteger}, .none = true};
  const auto* most = std::get_if<int64_t>(&read({std::move(name), fallback, limits, doc}));
  return most ? std::optional(size_t(std::min(*most, kLargestCount))) : std::nullopt;
}

size_t ParameterReader::choice(std::string name, Default fallback,
                               const std::vector<std::string_view>& options, Doc doc) {
  const auto& word =
      std::get<std::string>(read({std::move(name), fallback, {.words = options}, doc}));
  return size_t(std::ranges::find(options, word) - options.begin());
}

Parameters ParameterReader::finish() {
  for (const auto& [name, value] : given_) {
    if (!in_force_.contains(name)) fail("there is no parameter named '", name, "'.");
  }
  return std::move(in_force_);
}

}  // namespace sapwood
