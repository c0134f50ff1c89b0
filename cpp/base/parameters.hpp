// Named settings, as every front end passes them and as a model file keeps them.
//
// A learner declares each parameter once, in the call to a ParameterReader that reads it: its name,
// default, accepted values and text for the manual. The reader checks the caller's value and
// records the value in force. Python builds its estimators' docstrings from the same declarations.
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

inline constexpr int64_t kLargestCount = (int64_t{1} << 31) - 1;
inline constexpr int64_t kLargestInteger = std::numeric_limits<int64_t>::max();

struct Integers {
  int64_t least;
  int64_t most = kLargestCount;
};

struct Bounds {
  double low = 0;
  double high = kInfinity;
  bool open_low = false;
  bool open_high = false;
};

inline constexpr Bounds kNotNegative{0, kInfinity, false, true};
inline constexpr Bounds kPositive{0, kInfinity, true, true};
inline constexpr Bounds kFraction{0, 1, true, false};

// The values that a parameter accepts: any that one of these fields allows.
struct Accepted {
  bool flags = false;
  std::optional<Integers> integers = {};
  std::optional<Bounds> reals = {};  // without `integers`, an integer is read as a real
  std::vector<std::string_view> words = {};
  std::string_view lists = {};  // the Python type of a list, which comes as text to be parsed
  bool none = false;
};

struct Default {
  // Unless it is kFixed, the default is "auto", which stands for `value`. Under kTuned, the tuner
  // may pick another value for it.
  enum Kind { kFixed, kAuto, kTuned };

  template <class T = Value>
  Default(T fixed = {}, Kind its_kind = kFixed) : value(std::move(fixed)), kind(its_kind) {}

  Value value;
  Kind kind;
};

inline Default automatic(Value picked) { return {std::move(picked), Default::kAuto}; }
inline Default tuned(Value untuned) { return {std::move(untuned), Default::kTuned}; }

// A parameter's text in the manual. One that does not end in a full stop fails to compile.
struct Doc {
  consteval Doc(const char* sentences) : text(sentences) {
    if (!text.ends_with('.')) throw "a parameter needs a text for the manual";
  }

  std::string_view text;
};

inline constexpr Doc kInternal = "No estimator has this parameter.";

struct Declaration {
  std::string name;
  Default fallback;
  Accepted accepted;
  Doc doc;
};

using Declarations = std::vector<Declaration>;

// A number of rows or columns, or a fraction of them all.
struct Portion {
  // An integer is a count, a real is a fraction, and None is all of them.
  static Portion of(const Value& value);

  bool is_count() const { return most != ~size_t{0}; }
  bool is_whole() const { return fraction == 1 && !is_count(); }

  double fraction = 1;
  size_t most = ~size_t{0};
};

class ParameterReader {
 public:
  // If `declared` is not null, each declaration that is not kInternal is added to it.
  explicit ParameterReader(Parameters given, Declarations* declared = nullptr)
      : given_(std::move(given)), declared_(declared) {}

  // Whether the caller left the value to Sapwood, by omitting it or by passing "auto".
  bool is_auto(const std::string& name) const;

  // Whether the caller passed this word.
  bool is(const std::string& name, const std::string& word) const;

  // Checks the caller's value, or takes the default, and records it as the value in force.
  const Value& read(Declaration parameter);

  // The rest are shorthands for `read`.

  bool flag(std::string name, Default fallback, Doc doc);
  double real(std::string name, Default fallback, Bounds bounds, Doc doc);
  size_t count(std::string name, Default fallback, Integers range, Doc doc);
  uint64_t seed(Doc doc);  // "random_state"

  // An integer, which is capped at kLargestCount, or None for no limit.
  std::optional<size_t> limit(std::string name, Default fallback, int64_t least, Doc doc);

  // The index of one of `options`.
  size_t choice(std::string name, Default fallback, const std::vector<std::string_view>& options,
                Doc doc);

  // The value of a parameter that has been read.
  const Value& in_force(const std::string& name) const { return in_force_.at(name); }

  // Refuses any parameter that was not read, and returns the values in force.
  Parameters finish();

 private:
  Parameters given_;
  Parameters in_force_;
  Declarations* declared_;
};

}  // namespace sapwood
