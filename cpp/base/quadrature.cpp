#include "base/quadrature.hpp"

#include <algorithm>
#include <numbers>

namespace sapwood {
namespace {

constexpr int kNewtonSteps = 5;  // each doubles the digits of a guess that has two or more

// A Taylor series, so that results do not depend on the platform's libm. For angles up to pi.
double cosine(double angle) {
  double sum = 1;
  for (double k = 30; k > 0; k -= 2) sum = 1 - sum * angle * angle / (k * (k - 1));
  return sum;
}

struct Legendre {
  double value = 1, slope = 0;

  Legendre(size_t degree, double x) {
    const auto n = static_cast<double>(degree);
    double lower = 0;
    for (double k = 1; k <= n; ++k) {
      const double next = ((2 * k - 1) * x * value - (k - 1) * lower) / k;
      lower = value;
      value = next;
    }
    slope = n * (lower - x * value) / ((1 - x) * (1 + x));
  }
};

}  // namespace

std::vector<QuadraturePoints> gauss_legendre(size_t count) {
  std::vector<QuadraturePoints> rule(ceil_div(count, QuadraturePoints::kMost));
  for (QuadraturePoints& points : rule) {
    std::ranges::fill(points.at, 0.5);
    std::ranges::fill(points.rest, 0.5);
    std::ranges::fill(points.weight, 0.0);
  }
  for (size_t i = 0; i < count; ++i) {
    double x = cosine(std::numbers::pi * (double(i) + 0.75) / (double(count) + 0.5));
    for (int step = 0; step < kNewtonSteps; ++step) {
      const Legendre here(count, x);
      x -= here.value / here.slope;
    }
    const double slope = Legendre(count, x).slope;
    QuadraturePoints& points = rule[i % rule.size()];
    points.at[points.count] = (1 + x) / 2;
    points.rest[points.count] = (1 - x) / 2;
    points.weight[points.count++] = 1 / ((1 - x) * (1 + x) * slope * slope);
  }
  return rule;
}

}  // namespace sapwood
