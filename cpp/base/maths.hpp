// Arithmetic that gives the same bits on every CPU and GPU.
//
// The C library's exp and log differ between platforms, so these use only the operations that IEEE
// 754 defines exactly. They have no branches, which lets loops over them vectorise. The build
// forbids fused multiply-add, which would round differently.
#pragma once

#include "base/types.hpp"

namespace sapwood {

template <class To, class From>
SAPWOOD_INLINE To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

template <class T>
SAPWOOD_INLINE T larger(T a, T b) {
  return a > b ? a : b;
}

template <class T>
SAPWOOD_INLINE T smaller(T a, T b) {
  return a < b ? a : b;
}

template <class T>
SAPWOOD_INLINE T clamped(T x, T low, T high) {
  return smaller(larger(x, low), high);
}

SAPWOOD_INLINE float magnitude(float x) {
  return bits_as<float>(bits_as<uint32_t>(x) & 0x7fffffffu);
}

SAPWOOD_INLINE double magnitude(double x) {
  return bits_as<double>(bits_as<uint64_t>(x) << 1 >> 1);
}

// Adding this to a double leaves the nearest integer in its low bits. Only AVX-512 converts
// between doubles and 64-bit integers in vectors, while every instruction set can add.
inline constexpr double kIntegerShifter = 0x1.8p52;
inline constexpr int kExactIntegerBits = 51;  // the two conversions below need |x| < 2^51

SAPWOOD_INLINE int64_t nearest_integer(double x) {
  return static_cast<int64_t>(bits_as<uint64_t>(x + kIntegerShifter) -
                              bits_as<uint64_t>(kIntegerShifter));
}

SAPWOOD_INLINE double exact_double(int64_t x) {
  return bits_as<double>(static_cast<uint64_t>(x) + bits_as<uint64_t>(kIntegerShifter)) -
         kIntegerShifter;
}

// 2^exponent, for -1022 <= exponent <= 1023.
SAPWOOD_INLINE double power_of_two(int64_t exponent) {
  return bits_as<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

// The least e with |x| < 2^e. It is at least -900, so that scales derived from it stay finite.
SAPWOOD_INLINE int exponent_above(double x) {
  return larger(static_cast<int>(bits_as<uint64_t>(x) >> 52 & 0x7ff) - 1022, -900);
}

// e^x for x <= 0, to two units in the last place. Results are clamped at e^-60, which keeps
// gradients out of the slow subnormal range.
SAPWOOD_INLINE float exp_negative(float x) {
  constexpr float kShifter = 0x1.8p23f;
  x = larger(x, -60.0f);
  const float shifted = x * 1.44269504f + kShifter;
  const float n = shifted - kShifter;
  const float r = x - n * 0.693359375f + n * 2.12194440e-4f;  // log 2 in two parts
  float tail = 1.0f / 5040;
  tail = tail * r + 1.0f / 720;
  tail = tail * r + 1.0f / 120;
  tail = tail * r + 1.0f / 24;
  tail = tail * r + 1.0f / 6;
  tail = tail * r + 0.5f;
  return (1.0f + (r + r * r * tail)) * bits_as<float>((bits_as<uint32_t>(shifted) + 127) << 23);
}

inline constexpr double kLog2High = 0x1.62e42feep-1;  // exact when multiplied by an exponent
inline constexpr double kLog2Low = 0x1.a39ef35793c76p-33;

// e^x for x <= 700, to two units in the last place. Results are clamped at e^-700.
SAPWOOD_INLINE double exp_negative(double x) {
  x = larger(x, -700.0);
  const int64_t exponent = nearest_integer(x * 1.4426950408889634);
  const double n = exact_double(exponent);
  const double r = x - n * kLog2High - n * kLog2Low;
  double tail = 1.0 / 6227020800;
  tail = tail * r + 1.0 / 479001600;
  tail = tail * r + 1.0 / 39916800;
  tail = tail * r + 1.0 / 3628800;
  tail = tail * r + 1.0 / 362880;
  tail = tail * r + 1.0 / 40320;
  tail = tail * r + 1.0 / 5040;
  tail = tail * r + 1.0 / 720;
  tail = tail * r + 1.0 / 120;
  tail = tail * r + 1.0 / 24;
  tail = tail * r + 1.0 / 6;
  tail = tail * r + 0.5;
  return (1.0 + (r + r * r * tail)) * power_of_two(exponent);
}

// e^x for any x. Results are clamped at e^700.
SAPWOOD_INLINE double exponential(double x) { return exp_negative(smaller(x, 700.0)); }

// The natural logarithm of a positive, normal x.
SAPWOOD_INLINE double log_positive(double x) {
  // x = m 2^n with m in [sqrt(1/2), sqrt(2)), and log m = 2 atanh((m - 1) / (m + 1)).
  constexpr uint64_t kRootHalf = 0x3fe6a09e667f3bcd, kOne = 0x3ff0000000000000;
  const uint64_t shifted = bits_as<uint64_t>(x) + (kOne - kRootHalf);
  const double n = exact_double(static_cast<int64_t>(shifted >> 52) - 1023);
  const double m = bits_as<double>((shifted << 12 >> 12) + kRootHalf);
  const double s = (m - 1) / (m + 1), z = s * s;
  double tail = 1.0 / 21;
  for (int odd = 19; odd >= 3; odd -= 2) tail = tail * z + 1.0 / odd;
  return n * kLog2High + (2 * s + (2 * s * z * tail + n * kLog2Low));
}

}  // namespace sapwood
