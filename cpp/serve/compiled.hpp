// A model's trees, compiled to tests on planes of bytes (see sweep.hpp), or else to forks.
//
// A numeric feature's plane holds each row's rank among the thresholds that the model uses, in two
// forms: with missing values lowest, and with them highest. A categorical feature's plane holds a
// bit for each of seven splits, looked up by level. A feature takes as many planes as it needs.
#pragma once

#include <span>
#include <vector>

#include "model/model.hpp"
#include "serve/forks.hpp"
#include "serve/sieve.hpp"
#include "table/cut_search.hpp"

namespace sapwood {

// The planes that come from one feature.
struct FeaturePlanes {
  static constexpr size_t kRanksPerSearch = 256;

  // Among a run of CutSearch::kMaxCuts thresholds.
  struct Ranks {
    uint32_t missing_lowest = kNone;  // a plane, if any split needs it
    uint32_t missing_highest = kNone;
  };
  struct Lookup {
    uint32_t plane;
    std::vector<std::int8_t> bits;  // by level, and last for a missing value
    int bits_used = 0;
  };

  std::vector<CutSearch> searches;
  std::vector<Ranks> ranks;
  std::vector<Lookup> lookups;

  // Writes the planes of rows with these values.
  void fill(std::span<const double> values, std::int8_t* planes) const;

  // The same, with no lookups. The last value is that of every row not in `places`.
  void fill_sparse(std::span<const double> values, const uint8_t* places,
                   std::int8_t* planes) const;
};

struct CompiledTree {
  enum class Method { kTable, kSweep, kHop, kFork, kWalk };
  static constexpr uint8_t kNoSoleOutput = 255;

  Method method = Method::kWalk;
  std::vector<PlaneTest> tests;  // of a table, whose labels are their outcomes
  std::vector<SweepStep> steps;  // of a tree that is hopped, just its busiest splits
  std::vector<NodeId> leaf_of_label;
  std::vector<double> value_of_label;  // for the tree's first output, then for its second...
  std::vector<HopNode> nodes;
  bool has_subsets = false;
  std::vector<uint8_t> sole_outputs;  // by hopped node: the output, if its only value is a 1
  std::vector<Fork> forks;

  // In order, which is much quicker than the order in which rows would ask for them.
  void prefetch() const {
    for (const auto bytes :
         {std::as_bytes(std::span(nodes)), std::as_bytes(std::span(sole_outputs)),
          std::as_bytes(std::span(forks))}) {
      for (size_t i = 0; i < bytes.size(); i += 64) __builtin_prefetch(&bytes[i], 0, 2);
    }
  }
};

struct CompiledModel {
  size_t planes = 0;
  CompactList<FeaturePlanes> features;
  std::vector<CompiledTree> trees;
  Sieve sieve;
  bool needs_values = false;  // whether any tree reads the raw values, and not planes
};

CompiledModel compile(const Model& model);

}  // namespace sapwood
