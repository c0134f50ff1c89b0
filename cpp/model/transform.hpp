// What a kind of derived column must declare. derived_columns.hpp lists the kinds.
//
// A *transform* is a pure function of one or two input columns. Each of its outputs is a derived
// column: a number, or NaN for a missing value, that trees split on as on any numeric column.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "table/schema.hpp"

namespace sapwood {

// What an evaluator returns if its transform has a width of 1.
struct OneOutput {
  double value;

  SAPWOOD_INLINE double operator[](uint32_t) const { return value; }
};

// Gives an evaluator the address of an array in the host's memory. The GPU's predictor has a
// counterpart that uploads the array.
struct HostAddress {
  template <class T>
  const T* operator()(const std::vector<T>& array) const {
    return array.data();
  }
};

// Stands for any visitor below, since nvcc does not accept a lambda in a requires-expression.
struct ArrayVisitor {
  template <class T>
  void operator()(const char*, const std::vector<T>&) const {}
};

// An evaluator runs on the CPU and the GPU, so its functions are SAPWOOD_INLINE. It takes the
// inputs as read_values gives them, less their origins, with NaN for an absent second input. Work
// that the outputs share belongs in the call, and the rest in the subscript.
template <class Kind>
concept ReadsNumbers = std::is_trivially_copyable_v<typename Kind::Evaluator> &&
                       requires(const Kind kind, const typename Kind::Evaluator evaluate,
                                double value, uint32_t output, HostAddress address_of) {
                         { kind.evaluator(address_of) } -> std::same_as<typename Kind::Evaluator>;
                         { evaluate(value, value)[output] } -> std::convertible_to<double>;
                       };

// A transform of one column of free text runs on the host, and writes all its outputs at once,
// without allocating. They are NaN for a missing text.
template <class Kind>
concept ReadsText = requires(const Kind kind, std::optional<std::string_view> text,
                             double* outputs) { kind.evaluate(text, outputs); };

template <class Kind>
concept TransformKind =
    std::regular<Kind> && (ReadsNumbers<Kind> || ReadsText<Kind>) &&
    requires(const Kind kind, const Schema schema, std::string input_names, uint32_t output) {
      // The kind's name in error messages and in the Python exporters.
      { Kind::kName } -> std::convertible_to<const char*>;
      { kind.inputs } -> std::same_as<const InputColumns&>;

      // Calls visit(name, array) for each of its other members, which are vectors of numbers. This
      // alone saves it, loads it and hands it to the exporters.
      Kind::for_each_array(kind, ArrayVisitor{});

      // Whether the arrays, which may come from a damaged file, are safe to evaluate, and the
      // inputs are of suitable kinds. The inputs are known to be in the schema.
      { kind.is_valid(schema) } -> std::same_as<bool>;

      // The number of outputs. It is called before is_valid.
      { kind.width() } -> std::same_as<uint32_t>;

      // An output's name for display, given the names of the inputs joined by ", ".
      { kind.name(input_names, output) } -> std::same_as<std::string>;
    };

// Code that reads only numbers, as a GPU does, sees every text as missing.
struct MissingText {
  SAPWOOD_INLINE OneOutput operator()(double, double) const { return {kNaN}; }
};

template <TransformKind Kind>
auto evaluator_of(const Kind& kind, const auto& address_of) {
  if constexpr (ReadsText<Kind>) {
    return MissingText{};
  } else {
    return kind.evaluator(address_of);
  }
}

template <TransformKind Kind>
using EvaluatorOf = decltype(evaluator_of(std::declval<Kind>(), HostAddress{}));

}  // namespace sapwood
