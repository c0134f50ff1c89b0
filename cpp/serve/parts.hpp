// Predictions of a model that is made of parts, a chunk of rows at a time.
//
// A part reads views: of the caller's columns, shifted for each window, and of earlier outputs.
#pragma once

#include <deque>

#include "serve/predictor.hpp"

namespace sapwood {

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
  // By part, then by column where the part lists its levels otherwise than the whole does.
  std::vector<std::map<size_t, std::vector<double>>> level_ids_;
  size_t outputs_ = 0;  // of all the parts
};

}  // namespace sapwood
