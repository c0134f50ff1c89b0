// Named settings, as every front end passes them and as a model file keeps them.
//
// A learner declares each parameter once, in a call to a ParameterReader that gives its name,
// default and range. The reader checks the caller's value, and records the value in force.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/types.hpp"

namespace sapwood {

using Value = std::variant<std::monostate, bool, int64_t, double, std::string>;
using Parameters = std::map<std::string, Value>;

// As Python would show it.
std::string shown(const Value& value);

struct Bounds {
  double low = 0;
  double high = kInfinity;
  bool open_low = false;
  bool open_high = false;
};

inline constexpr Bounds kNotNegative{0, kInfinity, false, true};
inline constexpr Bounds kPositive{0, kInfinity, true, true};
inline constexpr Bounds kFraction{0, 1, true, false};

struct Portion {
  double fraction = 1;
  size_t most = ~size_t{0};

  bool is_whole() const { return fraction == 1 && most == ~size_t{0}; }
};

class ParameterReader {
 public:
  static constexpr int64_t kLargestCount = (int64_t{1} << 31) - 1;

  explicit ParameterReader(Parameters given) : given_(std::move(given)) {}

  // Whether the caller left the value to Sapwood, by omitting it or by passing "auto".
  bool is_auto(const std::string& name) const;

  // Gives the parameter this value, if the caller left it to Sapwood.
  void settle(const std::string& name, Value picked) {
    if (is_auto(name)) given_[name] = std::move(picked);
  }

  // Whether the caller passed a value of this type.
  template <class T>
  bool holds(const std::string& name) const {
    const auto found = given_.find(name);
    return found != given_.end() && std::holds_alternative<T>(found->second);
  }

  // Whether the caller passed this word.
  bool is(const std::string& name, const std::string& word) const {
    return holds<std::string>(name) && std::get<std::string>(given_.at(name)) == word;
  }

  bool flag(const std::string& name, bool fallback);
  double real(const std::string& name, double fallback, Bounds bounds);
  int64_t integer(const std::string& name, int64_t fallback, int64_t least,
                  int64_t most = kLargestCount);

  // An integer, None for no limit, or "auto" for `picked`.
  std::optional<int64_t> limit(const std::string& name, std::optional<int64_t> picked,
                               int64_t least);

  // An integer, or None for no limit, which is the default and is returned as kLargestCount.
  int64_t optional_integer(const std::string& name, int64_t least);

  // An integer count, a real fraction, or None for all.
  Portion portion(const std::string& name);

  // The index of one of `options`, or `picked` for "auto".
  size_t choice(const std::string& name, size_t picked,
                const std::vector<std::string_view>& options);

  // Names separated by commas, or None for no names.
  std::vector<std::string> words(const std::string& name);

  // The value of a parameter that has been read.
  const Value& in_force(const std::string& name) const { return in_force_.at(name); }

  // Refuses any parameter that was not read, and returns the values in force.
  Parameters finish();

 private:
  const Value& take(const std::string& name, Value fallback);

  Parameters given_;
  Parameters in_force_;
};

}  // namespace sapwood
