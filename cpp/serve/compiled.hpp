// A model compiled for batch prediction: each tree gets a traversal method, and its splits become
// tests on bin columns (see traversal.hpp). Level-wise traversal uses raw values instead.
//
// A numeric feature's bin column holds each row's rank among the thresholds that the model uses. It
// comes in two forms, with missing values lowest or highest. A categorical feature's bin column
// holds the outcomes of seven splits, one bit each, looked up by level. A feature has as many bin
// columns as it needs.
#pragma once

#include <span>
#include <vector>

#include "model/model.hpp"
#include "serve/bitvector.hpp"
#include "serve/level_wise.hpp"
#include "table/cut_search.hpp"

namespace sapwood {

// Computes the bin columns of one feature.
struct FeatureBinner {
  static constexpr size_t kRanksPerSearch = 256;

  // The bin columns for one run of CutSearch::kMaxCuts thresholds.
  struct Ranks {
    uint32_t missing_lowest = kNone;  // a bin column, if any split needs it
    uint32_t missing_highest = kNone;
  };
  struct Lookup {
    uint32_t bin_column;
    std::vector<std::int8_t> bits;  // by level, and last for a missing value
    int bits_used = 0;
  };

  std::vector<CutSearch> searches;
  std::vector<Ranks> ranks;
  std::vector<Lookup> lookups;

  // Writes the bin columns of rows with these values.
  void fill(std::span<const double> values, std::int8_t* bin_columns) const;

  // The same for a sparse numeric feature. `places` are the rows of the stored values, and the last
  // value is that of all other rows.
  void fill_sparse(std::span<const double> values, const uint8_t* places,
                   std::int8_t* bin_columns) const;
};

struct CompiledTree {
  enum class Method { kOblivious, kMasked, kInterleaved, kLevelWise, kWalk };
  static constexpr uint8_t kNotPure = 255;

  Method method = Method::kWalk;
  std::vector<BinTest> tests;      // oblivious: their outcomes form the slot
  std::vector<MaskedSplit> steps;  // masked; if interleaved, only the most visited
  std::vector<NodeId> leaf_of_slot;
  std::vector<double> value_of_slot;  // by output, then by slot
  std::vector<InterleavedNode> nodes;
  bool has_subsets = false;
  std::vector<uint8_t> pure_outputs;  // by interleaved node: the class of a pure leaf
  std::vector<LevelWiseNode> level_wise;

  // Fetching the tree sequentially is much faster than in the order in which rows would need it.
  void prefetch() const {
    for (const auto bytes :
         {std::as_bytes(std::span(nodes)), std::as_bytes(std::span(pure_outputs)),
          std::as_bytes(std::span(level_wise))}) {
      for (size_t i = 0; i < bytes.size(); i += 64) __builtin_prefetch(&bytes[i], 0, 2);
    }
  }
};

struct CompiledModel {
  size_t bin_columns = 0;
  CompactList<FeatureBinner> features;
  std::vector<CompiledTree> trees;
  BitvectorModel bitvectors;
  bool needs_values = false;  // whether any tree reads raw values
};

CompiledModel compile(const Model& model);

}  // namespace sapwood
