// A regressor's errors on the held-out rows of all the workers, and the statistics of them that
// the error bands and the scale share.
#pragma once

#include "train/training_set.hpp"

namespace sapwood::train {

// A band of predictions has at least this many rows, unless there are fewer in all.
inline constexpr size_t kMinBandRows = 400;

// Rows that have a time are divided into this many consecutive periods, of about equal size.
inline constexpr uint32_t kPeriods = 32;

struct TargetErrors {
  SharedArray<double> predicted, errors;
};

struct HeldOutErrors {
  std::vector<TargetErrors> targets;
  SharedArray<double> weights;  // the largest is 1
  // Each is empty if the rows have none. Groups are numbered in order of first appearance.
  SharedArray<uint32_t> groups, periods;

  size_t rows() const { return weights.size(); }
  bool are_related() const { return !groups.empty() || !periods.empty(); }
};

HeldOutErrors select(HeldOutErrors all, const RowMask& rows);

// The rows of each band, in ascending order of prediction. Equal predictions share a band.
using Bands = std::vector<std::vector<RowId>>;
Bands split_into_bands(std::span<const double> predicted);

// An error's *size* is the square root of its magnitude, as a multiple of the typical one in its
// band. The root, and bounds on the multiple, keep heavy tails and exact zeros from deciding a
// mean.
struct ErrorSizes {
  std::vector<double> sizes;
  std::vector<double> typical;  // the root, in each row's band
};
ErrorSizes error_sizes(std::span<const double> errors, const Bands& bands);

// A weighted mean, and two estimates of its variance.
struct ClusteredMean {
  double mean = 0;
  double independent_variance = 0;  // if the rows are independent
  double clustered_variance = 0;    // if only the clusters are. It is 0 if there is one
  size_t clusters = 0;
};
ClusteredMean clustered_mean(std::span<const double> values, std::span<const double> weights,
                             std::span<const uint32_t> clusters);

double weighted_mean(std::span<const double> values, std::span<const double> weights);

// Replaces each value by its rank in order of first appearance.
std::vector<uint32_t> numbered_as_seen(std::span<const uint32_t> values);

}  // namespace sapwood::train
