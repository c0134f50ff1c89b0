// Predictions of a model that is made of parts, a chunk of rows at a time.
//
// A part reads views: of the caller's columns, shifted for each window, and of earlier outputs.
#pragma once

#include <deque>

#include "serve/predictor.hpp"

namespace sapwood {

// For each column whose levels a part lists otherwise than the whole does: the part's LevelId for
// each of the whole's, and last for a missing value.
using RecodedLevels = std::map<size_t, std::vector<double>>;

RecodedLevels recoded_levels(const Model& whole, const Part& part);

inline double recoded(const std::vector<double>& ids, double value) {
  const auto levels = static_cast<LevelId>(ids.size() - 1);
  return ids[std::min(level_of(value, levels), levels)];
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
