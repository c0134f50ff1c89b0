#include "base/radix_sort.hpp"
#include "gradients.cuh"
#include "ranking.cuh"
#include "totals.cuh"

namespace sapwood::cuda {

struct DeviceQueries::View {
  uint32_t queries;
  const uint32_t* starts;
  const RowId* rows;
  const double *scores, *relevance;
  const float* weights;
  Document* documents;
  SortKey* keys;
  double* gains;
};

namespace {

using SortKey = DeviceQueries::SortKey;
using View = DeviceQueries::View;

constexpr unsigned kWarpsPerBlock = 4;

Grid warp_for_each(size_t queries) {
  return {ceil_div(queries, kWarpsPerBlock), kWarpsPerBlock * kWarp};
}

__device__ uint32_t query_of_warp() { return blockIdx.x * kWarpsPerBlock + threadIdx.x / kWarp; }

// The `Query` of learn/ranked_query.hpp. All the lanes make every call, so each of them computes
// the sums that must be taken in order.
class WarpQuery {
 public:
  __device__ WarpQuery(const View& all, uint32_t query)
      : all_(all), first_(all.starts[query]), size_(all.starts[query + 1] - first_) {}

  __device__ size_t size() const { return size_; }
  __device__ Document& operator[](size_t index) const { return all_.documents[first_ + index]; }
  __device__ double discount(size_t index) const { return discount_at(index); }

  template <class Visit>
  __device__ void for_each(const Visit& visit) const {
    __syncwarp();
    for (uint32_t i = lane(); i < size_; i += kWarp) visit(i);
    __syncwarp();
  }

  template <class KeyOf>
  __device__ void read(const KeyOf& key_of) const {
    for_each([&](uint32_t i) {
      const auto key = key_of(document(i));
      keys()[i] = {order_key(key.first), order_key(key.second)};
    });
    for_each([&](uint32_t i) { (*this)[place_of(i)] = document(i); });
  }

  __device__ const double* sorted_gains() const {
    double* gains = all_.gains + first_;
    for_each([&](uint32_t i) { keys()[i] = {order_key(-(*this)[i].gain), 0}; });
    for_each([&](uint32_t i) { gains[place_of(i)] = (*this)[i].gain; });
    return gains;
  }

  // Each lane computes a pair, and then the warp adds those up in the order of the lanes.
  template <class WeightOf>
  __device__ void add_pairs(size_t index, Range partners, const WeightOf& weight_of,
                            double& total) const {
    Document own = (*this)[index];
    for (size_t first = partners.begin; first < partners.end; first += kWarp) {
      const size_t partner = first + lane();
      const bool is_pair = partner < partners.end && (*this)[partner].relevance != own.relevance;
      PairGradient pair{};
      if (is_pair) {
        Document& other = (*this)[partner];
        pair = PairGradient::of(own, other, weight_of(own, other));
        pair.add_to_second(other);
      }
      for (unsigned lanes = __ballot_sync(kAllLanes, is_pair); lanes != 0; lanes &= lanes - 1)
        from_lane(pair, __ffs(static_cast<int>(lanes)) - 1).add_to_first(own, total);
    }
    __syncwarp();
    if (lane() == 0) (*this)[index].g = own.g, (*this)[index].h = own.h;
    __syncwarp();
  }

 private:
  __device__ SortKey* keys() const { return all_.keys + first_; }

  __device__ Document document(uint32_t index) const {
    const RowId row = all_.rows[first_ + index];
    return {row, all_.scores[row], all_.relevance[row], all_.weights ? all_.weights[row] : 1.0};
  }

  // The number of keys before this one, in a stable sort.
  __device__ uint32_t place_of(uint32_t index) const {
    const SortKey own = keys()[index];
    uint32_t place = 0;
    for (uint32_t i = 0; i < size_; ++i) {
      const SortKey other = keys()[i];
      place += other.first != own.first     ? other.first < own.first
               : other.second != own.second ? other.second < own.second
                                            : i < index;
    }
    return place;
  }

  const View all_;
  const uint32_t first_, size_;
};

__global__ void gradients_by_query(View all, PairSettings pairs, Gradient* gradients,
                                   GradientBounds* bounds) {
  if (query_of_warp() >= all.queries) return;
  WarpQuery query(all, query_of_warp());
  GradientBounds bound;
  query_gradients(query, pairs, [&](RowId row, Gradient gradient) {
    gradients[row] = gradient;
    bound = bound.joined(GradientBounds::of(gradient));
  });
  raise_bounds(bounds, bound);
}

__global__ void metric_by_query(View all, QueryMetric metric, double* values) {
  if (query_of_warp() >= all.queries) return;
  WarpQuery query(all, query_of_warp());
  const double value = query_metric(query, metric);
  if (lane() == 0) values[query_of_warp()] = value;
}

// The numerator and the denominator of a weighted mean.
struct WeightedQueries {
  static constexpr bool kGrouped = false;

  const double *weights, *values;

  template <class Add>
  __device__ void operator()(uint32_t layer, uint32_t query, const Add& add) const {
    add(layer == 0 ? weights[query] * values[query] : weights[query], 0);
  }
};

}  // namespace

bool DeviceQueries::can_hold(const Queries& queries) {
  for (size_t query = 0; query < queries.size(); ++query) {
    if (queries.entries(query).size() > kMostRows) return false;
  }
  return queries.size() > 0;
}

// A GPU's fit has one worker, so every entry is a row.
DeviceQueries::DeviceQueries(const Queries& queries, const double* relevance, const float* weights)
    : relevance_(relevance), weights_(weights), query_values_(queries.size()) {
  std::vector<RowId> rows;
  std::vector<uint32_t> starts{0};
  std::vector<double> query_weights;
  for (size_t query = 0; query < queries.size(); ++query) {
    const auto entries = queries.entries(query);
    rows.insert(rows.end(), entries.begin(), entries.end());
    starts.push_back(static_cast<uint32_t>(rows.size()));
    query_weights.push_back(queries.weight(query));
  }
  rows_.assign(rows);
  starts_.assign(starts);
  query_weights_.assign(query_weights);
  documents_.resize(rows.size());
  keys_.resize(rows.size());
  gains_.resize(rows.size());
}

View DeviceQueries::view(const double* scores) const {
  return {.queries = static_cast<uint32_t>(query_weights_.size()),
          .starts = starts_.data(),
          .rows = rows_.data(),
          .scores = scores,
          .relevance = relevance_,
          .weights = weights_,
          .documents = documents_.data(),
          .keys = keys_.data(),
          .gains = gains_.data()};
}

void DeviceQueries::compute_gradients(const PairSettings& pairs, const double* scores,
                                      Gradient* gradients, GradientBounds* bounds) const {
  const View all = view(scores);
  launch(gradients_by_query, warp_for_each(all.queries), all, pairs, gradients, bounds);
}

double DeviceQueries::mean_of(const QueryMetric& metric, const double* scores) const {
  const View all = view(scores);
  launch(metric_by_query, warp_for_each(all.queries), all, metric, query_values_.data());
  const std::vector<double> sums =
      sums_of_terms(all.queries, 2, WeightedQueries{query_weights_.data(), query_values_.data()});
  return sums[0] / sums[1];
}

}  // namespace sapwood::cuda
