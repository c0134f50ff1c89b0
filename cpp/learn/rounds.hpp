// The interface between the boosting loop and a kind of booster: trees or a linear model.
#pragma once

#include "learn/boost_settings.hpp"
#include "learn/derived_table.hpp"
#include "learn/device.hpp"

namespace sapwood {

struct RoundInputs : EngineInputs {
  const BoostSettings& settings;
  const Targets* validation_targets;  // if there are validation rows
  const Model* earlier;               // optional: the model of a warm start
  Device* device;                     // optional
  const DerivedTable* derived;        // optional: the inputs then have its columns
};

class Rounds {
 public:
  virtual ~Rounds() = default;

  // try_round updates the scores. The model changes only when keep_round follows.
  virtual void try_round(size_t round) = 0;
  virtual void keep_round() = 0;

  // Raw scores, by output and then row.
  virtual std::span<const double> scores(RowSet rows) = 0;

  // As Engine::device_scores.
  virtual DeviceScores* device_scores(RowSet, const Targets&) { return nullptr; }

  // fill gives the model its trees or coefficients: the latest, or those at the last mark_best.
  virtual void mark_best() = 0;
  virtual void fill(Model& model, bool best) const = 0;
};

std::unique_ptr<Rounds> make_tree_rounds(const RoundInputs& inputs);
std::unique_ptr<Rounds> make_linear_rounds(const RoundInputs& inputs);

}  // namespace sapwood
