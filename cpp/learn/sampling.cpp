#include "learn/sampling.hpp"

#include "base/fixed_sum.hpp"
#include "base/portions.hpp"

namespace sapwood {
namespace {

constexpr size_t kTaskRows = 8192;

// Norms are bucketed by their leading bits, to within 1 part in 64.
constexpr int kDroppedBits = 17;
constexpr uint32_t kBuckets = 1 << (31 - kDroppedBits);

float least_in(uint32_t bucket) { return bits_as<float>(bucket << kDroppedBits); }

// A row whose norm is `threshold` or more is kept. Any other is kept with the probability `flat` +
// norm * `slope`.
struct KeepRule {
  float threshold, flat, slope;
};

KeepRule goss_rule(std::span<const int64_t> counts, double rows, double top, double wanted) {
  double above = 0;
  uint32_t bucket = kBuckets;
  while (bucket > 0 && above + double(counts[bucket - 1]) <= top) above += double(counts[--bucket]);
  return {least_in(bucket), static_cast<float>((wanted - above) / (rows - above)), 0};
}

KeepRule mvs_rule(std::span<const int64_t> counts, double wanted) {
  std::vector<double> below(1);
  for (uint32_t bucket = 0; bucket < kBuckets; ++bucket) {
    below.push_back(below.back() + (counts[bucket]
                                        ? double(counts[bucket]) * least_in(bucket) * (1 + 0x1p-8)
                                        : 0));
  }
  uint32_t bucket = kBuckets;
  for (; bucket > 1; wanted -= double(counts[--bucket])) {
    const auto next = static_cast<double>(counts[bucket - 1]);
    if (next > 0 && (next >= wanted || least_in(bucket - 1) * wanted < below[bucket])) break;
  }
  return {least_in(bucket), 0,
          below[bucket] > 0 ? static_cast<float>(std::min(wanted / below[bucket], 1e38)) : 0};
}

}  // namespace

GradientSampler::GradientSampler(Context& context, const BoostSettings& settings,
                                 const Targets& targets)
    : context_(context), settings_(settings), targets_(targets) {}

// MVS's lambda is the square of a typical Newton step, so that both terms have the same unit.
std::vector<int64_t> GradientSampler::norm_histogram(std::span<const Gradient> gradients,
                                                     size_t outputs) {
  const size_t rows = targets_.rows();
  double step = 0;
  if (settings_.sampling == Sampling::kMvs) {
    const double hessians =
        fixed_sum(context_, gradients.size(), [&](size_t i) { return gradients[i].h; });
    const double norms =
        fixed_sum(context_, gradients.size(), [&](size_t i) { return magnitude(gradients[i].g); });
    step = hessians > 0 ? norms / hessians : 0;
  }
  factors_.resize(rows + 1);  // so that the pointer is not null on a worker with no rows
  std::vector<int64_t> counts(context_.threads() * kBuckets);
  context_.for_each_run(rows, kTaskRows, 2 * outputs, [&](Range some, size_t thread) {
    double squares[kTaskRows];
    std::fill_n(squares, some.size(), 0);
    for (size_t output = 0; output < outputs; ++output) {
      const Gradient* own = &gradients[output * rows + some.begin];
      for (size_t i = 0; i < some.size(); ++i) {
        squares[i] += double{own[i].g} * own[i].g + (step * own[i].h) * (step * own[i].h);
      }
    }
    float* norms = &factors_[some.begin];
    for (size_t i = 0; i < some.size(); ++i)
      norms[i] = static_cast<float>(smaller(std::sqrt(squares[i]), 1e38));
    int64_t* own = &counts[thread * kBuckets];
    for (size_t i = 0; i < some.size(); ++i) ++own[bits_as<uint32_t>(norms[i]) >> kDroppedBits];
  });
  for (size_t i = kBuckets; i < counts.size(); ++i) counts[i % kBuckets] += counts[i];
  counts.resize(kBuckets);
  context_.communicator().allreduce_sum(counts);
  return counts;
}

RowSample GradientSampler::sample(std::span<Gradient> gradients, size_t outputs, RandomKey key) {
  const std::vector<int64_t> counts = norm_histogram(gradients, outputs);
  const auto all = static_cast<double>(targets_.total_rows());
  const double wanted = settings_.row_fraction * all;
  const KeepRule rule = settings_.sampling == Sampling::kGoss
                            ? goss_rule(counts, all, settings_.top_fraction * all, wanted)
                            : mvs_rule(counts, wanted);
  const size_t rows = targets_.rows();
  context_.for_each_run(rows, kTaskRows, 2 * outputs, [&, rule, key](Range some, size_t) {
    float* factors = &factors_[some.begin];
    const auto first = static_cast<RowId>(targets_.first_row() + some.begin);
    for (uint32_t i = 0, count = uint32_t(some.size()); i < count; ++i) {
      const float probability = smaller(
          rule.flat + factors[i] * rule.slope + (factors[i] >= rule.threshold ? 1.0f : 0.0f), 1.0f);
      const float draw = (static_cast<float>(int32_t(key.draw(first + i) >> 9)) + 0.5f) * 0x1p-23f;
      factors[i] = draw < probability ? 1 / probability : 0;
    }
    for (size_t output = 0; output < outputs; ++output) {
      Gradient* own = &gradients[output * rows + some.begin];
      for (size_t i = 0; i < some.size(); ++i) own[i].g *= factors[i], own[i].h *= factors[i];
    }
  });
  return {.key = key, .factors = factors_.data(), .first = targets_.first_row()};
}

}  // namespace sapwood
