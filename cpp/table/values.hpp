// Converts one stored value to a double or a sort key. The CPU and the GPU share this code.
#pragma once

#include <type_traits>

#include "base/radix_sort.hpp"
#include "table/view.hpp"

namespace sapwood {

template <class T>
inline constexpr bool kIsWideInteger = std::is_integral_v<T> && sizeof(T) == 8;

// Calls visit with a value of the column's type.
template <class Visit>
SAPWOOD_INLINE auto with_type(ValueType type, const Visit& visit) {
  switch (type) {
    case ValueType::kInt8:
      return visit(std::int8_t{});
    case ValueType::kInt16:
      return visit(std::int16_t{});
    case ValueType::kInt32:
      return visit(int32_t{});
    case ValueType::kInt64:
    case ValueType::kTicks:
      return visit(int64_t{});
    case ValueType::kUInt8:
      return visit(uint8_t{});
    case ValueType::kUInt16:
      return visit(uint16_t{});
    case ValueType::kUInt32:
      return visit(uint32_t{});
    case ValueType::kUInt64:
      return visit(uint64_t{});
    case ValueType::kFloat32:
      return visit(float{});
    case ValueType::kFloat64:
      break;
  }
  return visit(double{});
}

// Whether the origin must be subtracted in integers, by exact_difference, before rounding.
template <class T>
SAPWOOD_INLINE bool needs_exact_difference(const ColumnView& column, double origin) {
  return kIsWideInteger<T> && (origin != 0 || column.tick != 1);
}

// Both conversions round to nearest; the narrow one is much quicker.
SAPWOOD_INLINE double exact_difference(Int128 value, Int128 origin) {
  const Int128 wide = value - origin;
  const auto narrow = static_cast<int64_t>(wide);
  return narrow == wide ? static_cast<double>(narrow) : static_cast<double>(wide);
}

template <class T>
SAPWOOD_INLINE uint64_t key_of(T value) {
  if constexpr (kIsWideInteger<T>) {
    return static_cast<uint64_t>(value) + (std::is_signed_v<T> ? kSignBit : 0);
  } else {
    return order_key(static_cast<double>(value));
  }
}

// The inverse of key_of, for a column of 64-bit integers.
inline Int128 integer_of(const ColumnView& column, uint64_t key) {
  return Int128{key} - (column.type == ValueType::kUInt64 ? 0 : kSignBit);
}

}  // namespace sapwood
