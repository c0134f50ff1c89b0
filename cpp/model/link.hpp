// From a row's raw scores to its predictions.
#pragma once

#include "base/maths.hpp"
#include "model/model.hpp"

namespace sapwood {

// How many numbers the link gives for `outputs` scores.
inline size_t linked_width(Link link, size_t outputs) {
  return link == Link::kLogistic ? 2 : outputs;
}

// `row` has linked_width() places, and the scores are in the first of them.
SAPWOOD_INLINE void apply_link(Link link, double* row, size_t width) {
  if (link == Link::kLogistic) {
    const double score = row[0], e = exp_negative(-magnitude(score));
    row[0] = (score < 0 ? 1 : e) / (1 + e);
    row[1] = (score < 0 ? e : 1) / (1 + e);
  } else if (link == Link::kLogisticEach) {
    for (size_t k = 0; k < width; ++k) {
      const double e = exp_negative(-magnitude(row[k]));
      row[k] = (row[k] < 0 ? e : 1) / (1 + e);
    }
  } else if (link == Link::kExponential) {
    for (size_t k = 0; k < width; ++k) row[k] = exponential(row[k]);
  } else if (link == Link::kSorted) {
    for (size_t next = 1; next < width; ++next) {
      const double value = row[next];
      size_t k = next;
      for (; k > 0 && row[k - 1] > value; --k) row[k] = row[k - 1];
      row[k] = value;
    }
  } else if (link != Link::kIdentity) {
    if (link == Link::kSamme && width > 1) {
      const auto classes = static_cast<double>(width);
      for (size_t k = 0; k < width; ++k) row[k] *= classes / ((classes - 1) * (classes - 1));
    }
    double top = row[0], total = 0;
    for (size_t k = 1; k < width; ++k) top = larger(top, row[k]);
    for (size_t k = 0; k < width; ++k) total += row[k] = exp_negative(row[k] - top);
    for (size_t k = 0; k < width; ++k) row[k] /= total;
  }
}

}  // namespace sapwood
