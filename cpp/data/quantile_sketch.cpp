#include "data/quantile_sketch.hpp"

#include <algorithm>
#include <utility>

namespace sapwood {
namespace {

using Point = QuantileSummary::Point;

int64_t least_through(const Point& point) { return point.least_below + point.least_at; }
int64_t most_below(const Point& point) { return point.most_through - point.least_at; }

// What a summary knows of a value that is at most its point `next`, and above those before it.
Point bounds_on(uint32_t value, const QuantileSummary& summary, size_t next) {
  const std::vector<Point>& points = summary.points();
  if (next < points.size() && points[next].value == value) return points[next];
  return {value, next > 0 ? least_through(points[next - 1]) : 0, 0,
          next < points.size() ? most_below(points[next]) : summary.weight()};
}

}  // namespace

QuantileSummary::QuantileSummary(std::vector<WeightedValue>& values) {
  if (!std::ranges::is_sorted(values, {}, &WeightedValue::value)) {
    std::ranges::sort(values, {}, &WeightedValue::value);
  }
  points_.reserve(values.size());
  int64_t total = 0;
  for (const auto [value, weight] : values) {
    if (points_.empty() || points_.back().value != value) points_.push_back({value, total, 0, 0});
    points_.back().least_at += weight;
    points_.back().most_through = total += weight;
  }
}

QuantileSummary QuantileSummary::merged(const QuantileSummary& other) const {
  QuantileSummary both;
  both.error_ = error_ + other.error_;
  const std::vector<Point>&own = points_, &others = other.points_;
  both.points_.reserve(own.size() + others.size());
  for (size_t i = 0, j = 0; i < own.size() || j < others.size();) {
    const bool is_own = j == others.size() || (i < own.size() && own[i].value <= others[j].value);
    const uint32_t value = is_own ? own[i].value : others[j].value;
    const Point a = bounds_on(value, *this, i), b = bounds_on(value, other, j);
    both.points_.push_back({value, a.least_below + b.least_below, a.least_at + b.least_at,
                            a.most_through + b.most_through});
    i += is_own;
    j += j < others.size() && others[j].value == value;
  }
  return both;
}

// A point is kept if leaving it out would open too wide a gap.
void QuantileSummary::prune(size_t gaps) {
  if (points_.size() <= gaps + 1) return;
  error_ += static_cast<int64_t>(ceil_div(static_cast<size_t>(weight()), gaps));
  size_t last = 0;
  for (size_t i = 1; i < points_.size(); ++i) {
    if (i + 1 == points_.size() ||
        most_below(points_[i + 1]) - least_through(points_[last]) > error_) {
      points_[++last] = points_[i];
    }
  }
  points_.resize(last + 1);
}

void QuantileSketch::carry() {
  QuantileSummary carried(pending_);
  pending_.clear();
  for (size_t level = 0;; ++level) {
    carried.prune(kFineness * gaps_);
    if (level == levels_.size()) levels_.emplace_back();
    if (levels_[level].points().empty()) return void(levels_[level] = std::move(carried));
    carried = carried.merged(std::exchange(levels_[level], {}));
  }
}

QuantileSummary QuantileSketch::finish() {
  QuantileSummary all(pending_);
  pending_.clear();
  for (const QuantileSummary& level : std::exchange(levels_, {})) all = all.merged(level);
  all.prune(gaps_);
  return all;
}

}  // namespace sapwood
