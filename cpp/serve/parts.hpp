// Batch prediction for a model made of parts (a stack or a deep forest), a chunk of rows at a time.
//
// A part reads views of the caller's columns, shifted for each window, and of earlier parts'
// outputs.
#pragma once

#include <deque>
#include <unordered_map>

#include "serve/predictor.hpp"
#include "table/cell_reader.hpp"

namespace sapwood {

// Maps the outer model's LevelIds to a part's. Only the levels that both have are stored, so that a
// small file cannot demand a table of all a column's levels for each of many inputs.
using LevelMap = std::unordered_map<LevelId, LevelId>;

// A map for each column whose levels differ between a part and the outer model.
using RecodedLevels = std::map<size_t, LevelMap>;

RecodedLevels recoded_levels(const Model& whole, const Part& part);

inline double recoded(const LevelMap& ids, double value) {
  const auto found = ids.find(level_of(value, kNone));
  return found == ids.end() ? kNaN : found->second;
}

// The part's features that are categories, where the outer model's column is free text.
std::vector<FeatureId> categories_of_free_text(const Model& whole, const Part& part);

class PartsPredictor {
 public:
  // The model must outlive it.
  explicit PartsPredictor(const Model& model);

  size_t trees() const;
  void predict(Context& context, const TableView& table, std::span<double> out) const;

  // For the trees of the last parts, at their first window.
  void apply(Context& context, const TableView& table, std::span<NodeId> out) const;

 private:
  class Chunk;

  struct TextLevels {
    std::vector<FeatureId> features;
    std::optional<CellReader> cells;  // if there are any
  };

  void for_each_chunk(Context& context, const TableView& table, size_t parts,
                      FunctionRef<void(Chunk&, Range)> visit) const;

  const Model& model_;
  std::deque<Predictor> predictors_;
  std::vector<RecodedLevels> level_ids_;  // by part
  std::vector<TextLevels> text_levels_;   // by part
  size_t outputs_ = 0;                    // of all the parts
};

}  // namespace sapwood
