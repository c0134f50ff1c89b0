// Predictions of a model that is made of parts, a chunk of rows at a time.
//
// A part reads views: of the caller's columns, shifted for each window, and of earlier outputs.
#pragma once

#include <deque>
#include <unordered_map>

#include "serve/predictor.hpp"

namespace sapwood {

// From the whole's LevelId to a part's. Only the levels that both have take room, so a small file
// cannot ask for all of a column's levels once for each of many inputs.
using LevelMap = std::unordered_map<LevelId, LevelId>;

// For each column whose levels a part lists otherwise than the whole does.
using RecodedLevels = std::map<size_t, LevelMap>;

RecodedLevels recoded_levels(const Model& whole, const Part& part);

inline double recoded(const LevelMap& ids, double value) {
  const auto found = ids.find(level_of(value, kNone));
  return found == ids.end() ? kNaN : found->second;
}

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

  void for_each_chunk(Context& context, const TableView& table, size_t parts,
                      FunctionRef<void(Chunk&, Range)> visit) const;

  const Model& model_;
  std::deque<Predictor> predictors_;
  std::vector<RecodedLevels> level_ids_;  // by part
  size_t outputs_ = 0;                    // of all the parts
};

}  // namespace sapwood
