#include "classic/significance.hpp"

#include <algorithm>
#include <vector>

#include "base/maths.hpp"

namespace sapwood {
namespace {

constexpr double kPrecision = 1e-15, kTiny = 1e-300;
constexpr double kMaxTerms = 100'000;

double log_of(double x) { return log_positive(std::max(x, kTiny)); }

// log(1 + x), accurate for a small x too.
double log_one_plus(double x) {
  const double sum = 1 + x;
  return sum == 1 ? x : log_of(sum) * (x / (sum - 1));
}

double log_complement(double log_p) { return log_one_plus(-exp_negative(std::min(log_p, 0.0))); }

double log_sum(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == -kInfinity ? a : a + log_one_plus(exp_negative(b - a));
}

constexpr double kStirlingFrom = 16;

// The remainder of Stirling's series: log Gamma(x) - ((x - 1/2) log x - x + log(2 pi) / 2), for a
// large x.
double stirling_tail(double x) {
  const double z = 1 / (x * x);
  return (1.0 / 12 - z * (1.0 / 360 - z * (1.0 / 1260 - z * (1.0 / 1680 - z / 1188)))) / x;
}

double log_gamma(double x) {
  double product = 1;
  for (; x < kStirlingFrom; ++x) product *= x;
  return (x - 0.5) * log_of(x) - x + 0.9189385332046728 + stirling_tail(x) - log_of(product);
}

// `a` may be a row count, so avoid subtracting two large log-gammas, which would cancel.
double log_beta(double a, double b) {
  if (a < b) std::swap(a, b);
  if (a < kStirlingFrom) return log_gamma(a) + log_gamma(b) - log_gamma(a + b);
  return log_gamma(b) - (a - 0.5) * log_one_plus(b / a) - b * log_of(a + b) + b + stirling_tail(a) -
         stirling_tail(a + b);
}

// first + a1 / (b1 + a2 / (b2 + ...)) by Lentz's method, where term(n) gives an and bn.
template <class Term>
double continued_fraction(double first, const Term& term) {
  const auto nonzero = [](double x) { return magnitude(x) < kTiny ? kTiny : x; };
  double value = nonzero(first), c = value, d = 0;
  for (double n = 1; n < kMaxTerms; ++n) {
    const auto [a, b] = term(n);
    d = 1 / nonzero(b + a * d);
    c = nonzero(b + a / c);
    value *= c * d;
    if (magnitude(c * d - 1) < kPrecision) break;
  }
  return value;
}

// The regularised incomplete beta function at 1 / (1 + odds). It converges below the mean.
double log_beta_below(double a, double b, double odds) {
  const double x = 1 / (1 + odds);
  const double fraction = continued_fraction(1, [=](double n) {
    const auto m = static_cast<double>(static_cast<int64_t>(n) / 2);
    const double top = n == 2 * m ? m * (b - m) : -(a + m) * (a + b + m);
    return std::pair(top * x / ((a + n - 1) * (a + n)), 1.0);
  });
  return -a * log_one_plus(odds) - b * log_one_plus(1 / odds) - log_beta(a, b) -
         log_of(a * fraction);
}

double log_choose(size_t n, size_t k) {
  if (k > n) return -kInfinity;
  if (k == 0 || k == n) return 0;
  return -log_of(double(n + 1)) - log_beta(double(k + 1), double(n - k + 1));
}

// The Stirling number of the second kind, by S(n, k) = k S(n - 1, k) + S(n - 1, k - 1).
double log_partitions(size_t items, size_t sets) {
  std::vector<double> by_spare(items - sets + 1);  // S(k + spare, k), from k = 1
  for (size_t k = 2; k <= sets; ++k) {
    const double log_k = log_of(double(k));
    for (size_t spare = 1; spare < by_spare.size(); ++spare) {
      by_spare[spare] = log_sum(log_k + by_spare[spare - 1], by_spare[spare]);
    }
  }
  return by_spare.back();
}

}  // namespace

double log_chi_square_tail(double statistic, double dof) {
  const double a = dof / 2, x = statistic / 2;
  if (!(x > kTiny && a > 0)) return 0;
  if (x == kInfinity) return -kInfinity;
  const double log_front = a * log_of(x) - x - log_gamma(a);
  if (x < a + 1) {
    double term = 1 / a, sum = term;
    for (double n = 1; n < kMaxTerms && term > sum * kPrecision; ++n) sum += term *= x / (a + n);
    return log_complement(log_front + log_of(sum));
  }
  const auto term = [=](double n) { return std::pair(n * (a - n), x + 2 * n + 1 - a); };
  return log_front - log_of(continued_fraction(x + 1 - a, term));
}

double log_f_tail(double statistic, double dof, double residual_dof) {
  if (!(dof > 0 && residual_dof > 0)) return 0;
  const double a = residual_dof / 2, b = dof / 2, odds = statistic * dof / residual_dof;
  if (!(odds > kTiny)) return 0;
  if (odds == kInfinity) return -kInfinity;
  return odds > (b + 1) / (a + 1) ? std::min(log_beta_below(a, b, odds), 0.0)
                                  : log_complement(log_beta_below(b, a, 1 / odds));
}

double normal_quantile_above(double log_probability) {
  double low = 0, high = 40;
  for (int step = 0; step < 64; ++step) {
    const double z = (low + high) / 2;
    (log_chi_square_tail(z * z, 1) - log_of(2) > log_probability ? low : high) = z;
  }
  return low;
}

double log_groupings(Scale scale, size_t categories, size_t groups) {
  if (scale == Scale::kNominal) return log_partitions(categories, groups);
  if (scale == Scale::kOrdinal) return log_choose(categories - 1, groups - 1);
  return log_sum(log_choose(categories - 2, groups - 2),
                 log_of(double(groups)) + log_choose(categories - 2, groups - 1));
}

}  // namespace sapwood
