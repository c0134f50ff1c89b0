// What a kind of booster does in a round, and the model that its rounds add up to.
#pragma once

#include "learn/boost_settings.hpp"
#include "learn/derived_table.hpp"
#include "learn/device.hpp"

namespace sapwood {

struct RoundInputs : EngineInputs {
  const BoostSettings& settings;
  const Targets* validation_targets;  // if there are validation rows
  const Model* earlier;               // optional: the rounds go on from its own
  Device* device;                     // optional
  const DerivedTable* derived;        // optional: the inputs then have its columns
};

class Rounds {
 public:
  virtual ~Rounds() = default;

  // This changes the scores. The model changes only when the round is kept.
  virtual void try_round(size_t round) = 0;
  virtual void keep_round() = 0;

  // Every row's first output, then every row's second...
  virtual std::span<const double> scores(RowSet rows) = 0;

  // Gives the model its trees and terms: the latest, or those when the best was last marked.
  virtual void mark_best() = 0;
  virtual void fill(Model& model, bool best) const = 0;
};

std::unique_ptr<Rounds> make_tree_rounds(const RoundInputs& inputs);
std::unique_ptr<Rounds> make_linear_rounds(const RoundInputs& inputs);

}  // namespace sapwood
