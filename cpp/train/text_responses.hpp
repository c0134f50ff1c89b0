// What a text is asked to predict, and the test of whether it does.
//
// A *response* is a number for each row of the sample, made from the targets' values alone. It has
// a weighted mean of 0 and variance of 1, or else is all 0.
#pragma once

#include "train/text_sample.hpp"

namespace sapwood::train {

using Response = std::vector<float>;

// A ranker's values are first centred within each query.
Response standardized(const TextSample& sample, std::vector<double> values);

// One target. If it has few distinct values and all are whole, they may be classes or numbers, and
// only their order is used. So labels and their codes give the same responses.
class TargetValues {
 public:
  TargetValues(const TextSample& sample, size_t target);

  // How many classes it would have, or 0.
  size_t classes() const { return counts_.size(); }

  // Its ranks, or else its values with the extremes clipped.
  Response ordered() const { return standardized(sample_, values_); }

  // Whether its rank is odd. Text can predict that of classes, but not of a quantity.
  Response parity() const;

  // One for each of the most frequent classes.
  std::vector<Response> indicators(size_t limit) const;

 private:
  const TextSample& sample_;
  std::vector<double> values_;
  std::vector<size_t> counts_;  // by class
};

// The table's other columns, binned. They often explain so much of a target that the text's part
// shows only in what they leave.
class OtherColumns {
 public:
  explicit OtherColumns(const TextSample& sample);

  // The residual of an additive model, if that explains enough to matter.
  std::optional<Response> residual(const Response& response) const;

  // The product of the response and each column. It shows a word that changes the column's effect.
  std::vector<Response> interactions(const Response& response) const;

 private:
  const TextSample& sample_;
  std::vector<std::vector<uint8_t>> bins_;  // by column and row
};

// A test of whether a feature is correlated with a response, from the rows in which it is not 0.
class Association {
 public:
  Association(const TextSample& sample, const Response& response)
      : sample_(sample), response_(response) {}

  // The rows must ascend.
  void add(size_t row, double feature) {
    const TextRow& each = sample_.rows[row];
    const double weighted = each.weight * feature, term = weighted * response_[row];
    if (each.source != source_ || sample_.sources < kLeastClusters) in_source_ = 0;
    source_ = each.source;
    covariances_ += 2 * term * in_source_;
    variances_ += (term * term + weighted * weighted) / 2;
    in_source_ += term, sum_ += term;
  }

  // In standard errors, which allow for rows of one source. The variance is midway between the
  // observed and the expected one, since each is far too small for some words if a class is rare.
  double z_score() const;

 private:
  static constexpr size_t kLeastClusters = 50;  // fewer sources say too little of their covariance

  const TextSample& sample_;
  const Response& response_;
  uint32_t source_ = kNone;
  double sum_ = 0, in_source_ = 0, variances_ = 0, covariances_ = 0;
};

// The z-score of a feature that has a value in every row.
double z_score(const TextSample& sample, std::span<const float> feature, const Response& response);

}  // namespace sapwood::train
