// From a row's raw scores to its class probabilities.
#pragma once

#include <algorithm>
#include <span>

#include "base/maths.hpp"
#include "model/model.hpp"

namespace sapwood {

// How many numbers the link gives for `outputs` scores.
inline size_t linked_width(Link link, size_t outputs) {
  return link == Link::kLogistic ? 2 : outputs;
}

// `row` has linked_width() places, and the scores are in the first of them.
inline void apply_link(Link link, std::span<double> row) {
  if (link == Link::kLogistic) {
    const double score = row[0], e = exp_negative(-magnitude(score));
    row[score < 0] = e / (1 + e);
    row[score >= 0] = 1 / (1 + e);
  } else if (link == Link::kSoftmax) {
    const double top = *std::max_element(row.begin(), row.end());
    double total = 0;
    for (double& score : row) total += score = exp_negative(score - top);
    for (double& score : row) score /= total;
  }
}

}  // namespace sapwood
