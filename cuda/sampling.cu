#include "gradients.cuh"
#include "sampling.cuh"
#include "totals.cuh"

namespace sapwood::cuda {
namespace {

using AllGradients = Sampler::AllGradients;

// Layer 0 has |g|, and layer 1 has h.
struct GradientSizes {
  static constexpr bool kGrouped = false;

  AllGradients gradients;

  template <class Add>
  __device__ void operator()(uint32_t layer, RowId row, const Add& add) const {
    for (size_t output = 0; output < gradients.outputs; ++output) {
      const Gradient own = gradients.at(output, row);
      add(layer == 0 ? magnitude(own.g) : own.h, 0);
    }
  }
};

__global__ void find_norms(RowPass pass, AllGradients gradients, double step, float* norms,
                           int64_t* counts) {
  const CachedTotals totals(counts);
  pass.for_each([&](RowId row) {
    double squares = 0;
    for (size_t output = 0; output < gradients.outputs; ++output)
      squares += squared_norm(gradients.at(output, row), step);
    totals.add(bucket_of_norm(norms[row] = norm_of(squares)), 1);
  });
  totals.flush();
}

// Replaces each row's norm with its factor. A row is always visited by the same thread.
__global__ void draw_rows(RowPass pass, AllGradients gradients, KeepRule rule, RandomKey key,
                          float* factors, GradientBounds* bounds) {
  pass.for_each([&](RowId row) { factors[row] = rule.factor(factors[row], key.draw(row)); });
  for (size_t output = 0; output < gradients.outputs; ++output) {
    GradientBounds bound;
    pass.for_each([&](RowId row) {
      Gradient& own = gradients.at(output, row);
      own = weighted(own, factors[row]);
      bound = bound.joined(GradientBounds::of(own));
    });
    raise_bounds(bounds + output, bound);
  }
}

}  // namespace

GradientSampler::Totals Sampler::totals() {
  const std::vector<double> sums = sums_of_terms(all_.rows, 2, GradientSizes{all_});
  return {sums[0], sums[1]};
}

std::vector<int64_t> Sampler::count_norms(double step) {
  const RowPass pass = summing_pass(all_.rows);
  launch(find_norms, pass.grid(CachedTotals::kSharedBytes), pass, all_, step, factors_.data(),
         counts_.zeroed(kNormBuckets));
  return fetch(counts_.data(), kNormBuckets);
}

SampledGradients Sampler::keep_rows(KeepRule rule, RandomKey key) {
  const RowPass pass = summing_pass(all_.rows);
  GradientBounds* bounds = stage_zeros<GradientBounds>(all_.outputs);
  launch(draw_rows, pass.grid(), pass, all_, rule, key, factors_.data(), bounds);
  return {{.key = key, .factors = factors_.data()}, fetch(bounds, all_.outputs)};
}

}  // namespace sapwood::cuda
