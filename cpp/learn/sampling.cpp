#include "learn/sampling.hpp"

#include "base/fixed_sum.hpp"
#include "learn/boost_settings.hpp"

namespace sapwood {
namespace {

constexpr size_t kTaskRows = 8192;

float least_in(uint32_t bucket) { return bits_as<float>(bucket << kDroppedNormBits); }

KeepRule goss_rule(std::span<const int64_t> counts, double rows, double top, double wanted) {
  double above = 0;
  uint32_t bucket = kNormBuckets;
  while (bucket > 0 && above + double(counts[bucket - 1]) <= top) above += double(counts[--bucket]);
  return {least_in(bucket), static_cast<float>((wanted - above) / (rows - above)), 0};
}

KeepRule mvs_rule(std::span<const int64_t> counts, double wanted) {
  std::vector<double> below(1);
  for (uint32_t bucket = 0; bucket < kNormBuckets; ++bucket) {
    below.push_back(below.back() + (counts[bucket]
                                        ? double(counts[bucket]) * least_in(bucket) * (1 + 0x1p-8)
                                        : 0));
  }
  uint32_t bucket = kNormBuckets;
  for (; bucket > 1; wanted -= double(counts[--bucket])) {
    const auto next = static_cast<double>(counts[bucket - 1]);
    if (next > 0 && (next >= wanted || least_in(bucket - 1) * wanted < below[bucket])) break;
  }
  return {least_in(bucket), 0,
          below[bucket] > 0 ? static_cast<float>(std::min(wanted / below[bucket], 1e38)) : 0};
}

class HostSampler final : public GradientSampler {
 public:
  HostSampler(Context& context, const Targets& targets, std::span<Gradient> gradients,
              size_t outputs)
      : context_(context), targets_(targets), gradients_(gradients), outputs_(outputs) {}

  Totals totals() override {
    const size_t count = gradients_.size();
    return {fixed_sum(context_, count, [&](size_t i) { return magnitude(gradients_[i].g); }),
            fixed_sum(context_, count, [&](size_t i) { return gradients_[i].h; })};
  }

  std::vector<int64_t> count_norms(double step) override {
    const size_t rows = targets_.rows();
    factors_.resize(rows + 1);  // so that the pointer is not null on a worker with no rows
    std::vector<int64_t> counts(context_.threads() * kNormBuckets);
    context_.for_each_run(rows, kTaskRows, 2 * outputs_, [&, step](Range some, size_t thread) {
      double squares[kTaskRows];
      std::fill_n(squares, some.size(), 0);
      for (size_t output = 0; output < outputs_; ++output) {
        const Gradient* own = &gradients_[output * rows + some.begin];
        for (size_t i = 0; i < some.size(); ++i)
          squares[i] += squared_norm({own[i].g, own[i].h}, step);
      }
      float* norms = &factors_[some.begin];
      for (size_t i = 0; i < some.size(); ++i) norms[i] = norm_of(squares[i]);
      int64_t* own = &counts[thread * kNormBuckets];
      for (size_t i = 0; i < some.size(); ++i) ++own[bucket_of_norm(norms[i])];
    });
    for (size_t i = kNormBuckets; i < counts.size(); ++i) counts[i % kNormBuckets] += counts[i];
    counts.resize(kNormBuckets);
    return counts;
  }

  SampledGradients keep_rows(KeepRule rule, RandomKey key) override {
    const size_t rows = targets_.rows();
    context_.for_each_run(rows, kTaskRows, 2 * outputs_, [&, rule, key](Range some, size_t) {
      float* factors = &factors_[some.begin];
      const auto first = static_cast<RowId>(targets_.first_row() + some.begin);
      for (uint32_t i = 0, count = uint32_t(some.size()); i < count; ++i)
        factors[i] = rule.factor(factors[i], key.draw(first + i));
      for (size_t output = 0; output < outputs_; ++output) {
        Gradient* own = &gradients_[output * rows + some.begin];
        for (size_t i = 0; i < some.size(); ++i) own[i].g *= factors[i], own[i].h *= factors[i];
      }
    });
    return {{.key = key, .factors = factors_.data(), .first = targets_.first_row()},
            bounds_of(gradients_, outputs_)};
  }

 private:
  Context& context_;
  const Targets& targets_;
  const std::span<Gradient> gradients_;
  const size_t outputs_;
  std::vector<float> factors_;  // each row's norm, and then its sampling weight
};

}  // namespace

std::unique_ptr<GradientSampler> make_host_sampler(Context& context, const Targets& targets,
                                                   std::span<Gradient> gradients, size_t outputs) {
  return std::make_unique<HostSampler>(context, targets, gradients, outputs);
}

// MVS's lambda is the square of a typical Newton step, so that both terms have the same unit.
SampledGradients sample_by_gradient(Context& context, const BoostSettings& settings,
                                    const Targets& targets, GradientSampler& sampler,
                                    RandomKey key) {
  const bool is_mvs = settings.sampling == Sampling::kMvs;
  const GradientSampler::Totals totals = is_mvs ? sampler.totals() : GradientSampler::Totals{};
  std::vector<int64_t> counts = sampler.count_norms(totals.h > 0 ? totals.g / totals.h : 0);
  context.communicator().allreduce_sum(counts);
  const auto all = static_cast<double>(targets.total_rows());
  const double wanted = settings.row_fraction * all;
  const KeepRule rule = is_mvs ? mvs_rule(counts, wanted)
                               : goss_rule(counts, all, settings.top_fraction * all, wanted);
  return sampler.keep_rows(rule, key);
}

}  // namespace sapwood
