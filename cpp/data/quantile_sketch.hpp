// The weighted quantile sketch (Chen and Guestrin 2016, appendix A).
//
// A summary keeps some of the values, each with bounds on its rank: the weight below it. Its
// *error* limits both the width of those bounds and the weight strictly between two neighbouring
// points. Merging adds the errors, and pruning to b + 1 values adds 1/b of the total weight.
// Weights are integers, so there is no rounding.
#pragma once

#include <vector>

#include "base/types.hpp"

namespace sapwood {

struct WeightedValue {
  uint32_t value;
  int64_t weight;
};

class QuantileSummary {
 public:
  struct Point {
    uint32_t value;
    int64_t least_below;
    int64_t least_at;
    int64_t most_through;  // at or below
  };

  QuantileSummary() = default;

  // An exact summary. The values may be in any order, and are left sorted.
  explicit QuantileSummary(std::vector<WeightedValue>& values);

  const std::vector<Point>& points() const { return points_; }
  int64_t weight() const { return points_.empty() ? 0 : points_.back().most_through; }
  int64_t error() const { return error_; }

  QuantileSummary merged(const QuantileSummary& other) const;

  // Keeps at most `gaps` + 1 points, the two ends among them.
  void prune(size_t gaps);

 private:
  std::vector<Point> points_;
  int64_t error_ = 0;
};

// Summarises a stream in bounded memory. Summaries are merged like the digits of a binary counter,
// so a value is pruned only once for each doubling of the stream.
class QuantileSketch {
 public:
  // For fewer than 2^31 values, the result's error is at most about 2 / `gaps` of the weight.
  explicit QuantileSketch(size_t gaps) : gaps_(gaps) {}

  // A run of one value counts as one item, however it is divided among calls.
  void add(uint32_t value, int64_t weight) {
    if (!pending_.empty() && pending_.back().value == value)
      return void(pending_.back().weight += weight);
    if (pending_.size() >= kMinPending + 4 * kFineness * gaps_) carry();
    pending_.push_back({value, weight});
  }

  // Leaves the sketch empty.
  QuantileSummary finish();

 private:
  static constexpr size_t kFineness = 16, kMinPending = 1 << 15;

  void carry();

  size_t gaps_;
  std::vector<WeightedValue> pending_;
  std::vector<QuantileSummary> levels_;
};

}  // namespace sapwood
