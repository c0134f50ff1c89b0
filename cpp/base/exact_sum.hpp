// The correctly rounded sum of some doubles, which does not depend on their order.
//
// The running total is kept exactly, as doubles whose bits do not overlap (Shewchuk's expansion).
// It is slower than base/fixed_sum.hpp, and is for one worker's values.
#pragma once

#include <cmath>
#include <vector>

namespace sapwood {

// The terms must be finite.
template <class Term>
double exact_sum(size_t count, const Term& term) {
  std::vector<double> parts;  // ascending in size
  for (size_t i = 0; i < count; ++i) {
    double carry = term(i);
    size_t kept = 0;
    for (const double part : parts) {
      const double sum = carry + part, taken = sum - carry;
      const double error = (carry - (sum - taken)) + (part - taken);
      if (error != 0) parts[kept++] = error;
      carry = sum;
    }
    parts.resize(kept);
    if (carry != 0) parts.push_back(carry);
  }
  double total = 0, error = 0;
  for (; error == 0 && !parts.empty(); parts.pop_back()) {
    const double sum = total + parts.back();
    error = parts.back() - (sum - total);
    total = sum;
  }
  // An error of exactly half a unit was rounded to even, but the parts below it break the tie.
  const bool leans = !parts.empty() && std::signbit(parts.back()) == std::signbit(error);
  return leans && (total + 2 * error) - total == 2 * error ? total + 2 * error : total;
}

}  // namespace sapwood
