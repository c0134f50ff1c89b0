// The ROC and precision-recall curves of two classes, in arithmetic that the CPU and a GPU share.
//
// A curve has a point for each distinct score. Weights are integers and areas are added in fixed
// point, so the order of tied rows and of the additions does not matter.
#pragma once

#include "base/quantiles.hpp"
#include "learn/targets.hpp"

namespace sapwood {

// The weight of each class's rows that score at least some threshold.
struct CurvePoint {
  int64_t positive, negative;

  SAPWOOD_INLINE friend CurvePoint operator+(CurvePoint a, CurvePoint b) {
    return {a.positive + b.positive, a.negative + b.negative};
  }
};

// What each row adds to the points at and below its score.
class CurveSteps {
 public:
  explicit CurveSteps(const Targets& targets)
      : integer_weight_(static_cast<uint64_t>(targets.total_rows()), targets.largest_weight(), 62) {
  }

  // The sign gives the class.
  SAPWOOD_INLINE int64_t signed_weight(double y, double weight) const {
    return weight == 0 ? 0 : y > 0 ? integer_weight_(weight) : -integer_weight_(weight);
  }
  SAPWOOD_INLINE static CurvePoint step(int64_t signed_weight) {
    return {larger<int64_t>(signed_weight, 0), larger<int64_t>(-signed_weight, 0)};
  }

 private:
  IntegerWeights integer_weight_;
};

// The area between two neighbouring points, in any unit.
using CurveArea = double(CurvePoint from, CurvePoint to);

struct CurveTotals {
  double area;
  CurvePoint end;
};

}  // namespace sapwood
