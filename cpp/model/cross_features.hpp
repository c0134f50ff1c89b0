// Arithmetic on two numeric columns, as a transform. The setting `cross_features` asks for it.
//
// Each input is first rounded to the middle of its bin. Training has only the bins, from a Dataset
// or a table on disk, and so computes exactly what prediction does. It also bounds the outputs.
#pragma once

#include <span>

#include "base/maths.hpp"
#include "model/transform.hpp"

namespace sapwood {

// Saved in model files: add to the list, and never renumber it.
enum class CrossOperation : uint8_t {
  kDifference = 0,
  kRatio = 1,
  kProduct = 2,
  kScaledSum = 3,  // these two scale the second input to the spread of the first
  kScaledDifference = 4,
};
inline constexpr const char* kCrossOperationNames[] = {"difference", "ratio", "product",
                                                       "scaled_sum", "scaled_difference"};
inline constexpr uint8_t kCrossOperations = std::size(kCrossOperationNames);

// No edge or scale is larger, and a smaller divisor counts as 0. So no output overflows.
inline constexpr double kLargestCrossInput = 1e100, kSmallestDivisor = 1e-100;

struct CrossFeatures {
  static constexpr const char* kName = "cross features";

  InputColumns inputs = {};
  // The edges of each input's bins, ascending. The outer bins also take the values beyond them.
  std::vector<double> first_edges = {}, second_edges = {};
  std::vector<double> scale = {};        // one number
  std::vector<uint8_t> operations = {};  // by output: a CrossOperation

  bool operator==(const CrossFeatures&) const = default;

  static void for_each_array(auto& self, const auto& visit) {
    visit("first_edges", self.first_edges);
    visit("second_edges", self.second_edges);
    visit("scale", self.scale);
    visit("operations", self.operations);
  }

  bool is_valid(const Schema& schema) const;
  uint32_t width() const { return static_cast<uint32_t>(operations.size()); }
  std::string name(const std::string& input_names, uint32_t output) const;

  struct Bins {
    const double* edges;
    uint32_t count;

    SAPWOOD_INLINE double middle(uint32_t bin) const { return (edges[bin] + edges[bin + 1]) / 2; }

    SAPWOOD_INLINE double rounded(double value) const {
      uint32_t bin = 0;
      for (uint32_t left = count; left > 1; left -= left / 2)
        bin += edges[bin + left / 2] < value ? left / 2 : 0;
      return value == value ? middle(bin) : kNaN;
    }
  };

  struct Outputs {
    double first, second, scale;
    const uint8_t* operations;

    SAPWOOD_INLINE double operator[](uint32_t output) const {
      switch (static_cast<CrossOperation>(operations[output])) {
        case CrossOperation::kDifference:
          return first - second;
        case CrossOperation::kRatio:
          return magnitude(second) < kSmallestDivisor ? kNaN : first / second;
        case CrossOperation::kProduct:
          return first * second;
        case CrossOperation::kScaledSum:
          return first + scale * second;
        case CrossOperation::kScaledDifference:
          return first - scale * second;
      }
      return kNaN;
    }
  };

  struct Evaluator {
    Bins first, second;
    double scale;
    const uint8_t* operations;

    SAPWOOD_INLINE Outputs operator()(double a, double b) const {
      return {first.rounded(a), second.rounded(b), scale, operations};
    }
  };

  Evaluator evaluator(const auto& address_of) const {
    return {{address_of(first_edges), static_cast<uint32_t>(first_edges.size() - 1)},
            {address_of(second_edges), static_cast<uint32_t>(second_edges.size() - 1)},
            scale[0],
            address_of(operations)};
  }
};

// The cuts between the bins that have these edges.
inline std::span<const double> inner_edges(std::span<const double> edges) {
  return edges.subspan(1, edges.size() - 2);
}

}  // namespace sapwood
