// Gradient boosting's parameters.
#pragma once

#include <vector>

#include "base/parameters.hpp"
#include "grow/grower.hpp"
#include "learn/cross_columns.hpp"
#include "learn/metrics.hpp"

namespace sapwood {

enum class SplitMethod { kHist, kApprox, kExact };
enum class BoosterKind { kTree, kDart, kLinear };
enum class Effort { kFast, kAuto, kBest };
enum class Sampling { kUniform, kGoss, kMvs };

// The three settings that give a tree its shape. They are picked together or not at all.
inline constexpr const char* kShapeSettings[] = {"grow_policy", "max_depth", "max_leaf_nodes"};

// One booster of a blend (see blend.hpp).
struct BlendMember {
  double weight = 1;
  size_t rounds = 1;          // its share of the rounds is in proportion to this
  size_t crosses = kNoLimit;  // it may use this many of the first cross features
  Parameters changes = {};    // to the settings of the whole
};

// The settings that are lists or functions.
struct BoostExtras {
  std::vector<double> quantiles = {};
  std::vector<int> monotone = {};  // -1, 0 or 1 for each feature, or empty
  // The groups of features that may share a path, and the most that one path may have.
  std::vector<std::vector<FeatureId>> interactions = {};
  size_t most_interacting = kNone;
  std::vector<Cross> crosses = {};
  std::vector<BlendMember> blend = {};
  CustomLoss loss = {};
  std::vector<Metric> metrics = {};  // the caller's own, which the parameter may name
};

struct BoostSettings {
  LossSettings loss;
  BoosterKind booster;
  Effort effort;  // of the tuner
  size_t rounds;
  double learning_rate;
  GrowSettings growth;
  bool vector_leaves;        // whether a round has one tree for all outputs
  bool picks_min_leaf_rows;  // whether that is to be lowered to suit a small table
  SplitMethod method;
  bool proposes_by_node;
  BinOptions bins;
  bool first_order;  // whether a tree's shape ignores the Hessians
  double min_child_weight;
  double min_split_gain;
  bool prunes;
  double l1;
  double l2;
  double max_delta_step;  // of a leaf, before the learning rate; infinite if there is no limit
  double split_noise;
  double leaf_smoothing;
  bool category_statistics;
  bool trend_interactions;
  FeatureId id_feature;      // or kNone
  size_t cold_start_rounds;  // kNoLimit if there is no id_feature

  Sampling sampling;
  double row_fraction;
  double top_fraction;
  Portion columns, columns_per_level, columns_per_node;
  double drop_rate, skip_drop;
  size_t max_drop;

  bool early_stopping;
  size_t patience;
  double validation_fraction;
  std::vector<Metric> metrics;  // never empty; the first decides early stopping
  bool scores_training_rows;
  uint64_t seed;
  BoostExtras extras;
  Parameters in_force;  // as the model records them, with every "auto" settled that can be yet

  size_t outputs_per_tree() const { return vector_leaves ? loss.outputs() : 1; }
  bool uses_bins() const { return method == SplitMethod::kHist && booster != BoosterKind::kLinear; }
};

// Throws for a name that is unknown, a value out of range, or settings that conflict.
BoostSettings read_boost_settings(Parameters given, Goal goal, BoostExtras extras = {},
                                  Declarations* declared = nullptr);

// Reads "max_bins" and "min_samples_bin".
BinOptions read_bin_options(ParameterReader& in);

}  // namespace sapwood
