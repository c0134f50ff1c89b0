#include "leaf_values.cuh"
#include "totals.cuh"

namespace sapwood::cuda {
namespace {

// A larger tree takes digits of 4 bits and not 8, which keeps its histograms small.
constexpr size_t kMostNodesForBytes = 4096;

__global__ void weigh_digits(RowPass pass, LeafRows rows, IntegerWeights integer_weight,
                             KeyDigit digit, const RadixSelection* selections,
                             int64_t* histograms) {
  const CachedTotals totals(histograms);
  pass.for_each([&](RowId row) {
    const GroupedValue own = rows.residual(row);
    const uint64_t key = order_key(own.value);
    if (own.weight > 0 && selections[own.group].matches(key, digit))
      totals.add(own.group * digit.values() + digit.of(key), integer_weight(own.weight));
  });
  totals.flush();
}

// A warp for each node copies its histogram to shared memory, and clears it for the next digit.
__global__ void choose_digits(KeyDigit digit, double level, RadixSelection* selections,
                              int64_t* histograms) {
  int64_t* histogram = histograms + size_t{blockIdx.x} * digit.values();
  for (uint32_t i = threadIdx.x; i < digit.values(); i += kWarp) {
    shared<int64_t>()[i] = histogram[i];
    histogram[i] = 0;
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  RadixSelection own = selections[blockIdx.x];
  own.advance(digit, shared<int64_t>(), level);
  selections[blockIdx.x] = own;
}

// Layer 0 has the rows' weights, and layer 1 their clipped deviations.
struct ClippedTerms {
  static constexpr bool kGrouped = true;

  LeafRows rows;
  const double* centres = nullptr;
  double delta = 0;

  template <class Add>
  __device__ void operator()(uint32_t layer, RowId row, const Add& add) const {
    const GroupedValue own = rows.residual(row);
    if (own.weight > 0)
      add(layer == 0 ? own.weight : clipped_deviation(own, centres, delta), own.group);
  }
};

class DeviceResiduals final : public LeafResiduals {
 public:
  DeviceResiduals(const Targets& targets, const LeafRows& rows, size_t nodes,
                  DeviceArray<int64_t>& histograms)
      : targets_(targets), rows_(rows), nodes_(nodes), histograms_(histograms) {}

  std::vector<double> quantiles(double level) override {
    const size_t count = targets_.rows();
    const IntegerWeights integer_weight(count, rows_.sample.factors
                                                   ? largest_term(count, ClippedTerms{rows_})
                                                   : targets_.largest_weight());
    const int bits = nodes_ <= kMostNodesForBytes ? 8 : 4;
    const RowPass pass = summing_pass(count);
    int64_t* histograms = histograms_.zeroed(nodes_ << bits);
    RadixSelection* selections = stage_zeros<RadixSelection>(nodes_);
    for (int shift = 64 - bits; shift >= 0; shift -= bits) {
      const KeyDigit digit{shift, bits};
      launch(weigh_digits, pass.grid(CachedTotals::kSharedBytes), pass, rows_, integer_weight,
             digit, selections, histograms);
      launch(choose_digits, {nodes_, kWarp, sizeof(int64_t) << bits}, digit, level, selections,
             histograms);
    }
    std::vector<double> found;
    for (const RadixSelection& each : fetch(selections, nodes_)) found.push_back(each.quantile());
    return found;
  }

  Clipped sum_clipped(std::span<const double> centres, double delta) override {
    const std::vector<double> sums =
        sums_of_terms(targets_.rows(), 2, ClippedTerms{rows_, stage(centres), delta}, nodes_);
    const double* middle = sums.data() + nodes_;
    return {.deviations = {middle, middle + nodes_}, .weights = {sums.data(), middle}};
  }

 private:
  const Targets& targets_;
  const LeafRows rows_;
  const size_t nodes_;
  DeviceArray<int64_t>& histograms_;
};

}  // namespace

std::unique_ptr<LeafResiduals> make_residuals(const Targets& targets, const LeafRows& rows,
                                              size_t nodes, DeviceArray<int64_t>& histograms) {
  return std::make_unique<DeviceResiduals>(targets, rows, nodes, histograms);
}

}  // namespace sapwood::cuda
