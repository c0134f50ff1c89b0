// A fitted model: a base score plus a blend (sum, mean, vote or median) of trees, passed through a
// link function.
//
// A model may instead be made of *parts*: submodels that read its columns and the outputs of
// earlier parts. Stacks, deep forests and multi-grained scanners are stored that way.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/parameters.hpp"
#include "model/derived_columns.hpp"
#include "model/tree.hpp"

namespace sapwood {

// Saved in model files: add to the list, and never renumber it.
enum class Link : uint8_t {
  kIdentity = 0,
  kLogistic = 1,
  kSoftmax = 2,
  kSamme = 3,  // AdaBoost's probabilities, from the shares of the votes
  kExponential = 4,
  kSorted = 5,        // puts a row's quantiles in order, so that they never cross
  kLogisticEach = 6,  // for each target, the probability of the second of its two classes
};
inline constexpr Link kLastLink = Link::kLogisticEach;

// How the trees' values are aggregated. Also saved in model files.
enum class Blend : uint8_t {
  kSum = 0,
  kMean = 1,
  kVote = 2,    // each class's share of the trees that put it first
  kMedian = 3,  // the weighted median
};
inline constexpr Blend kLastBlend = Blend::kMedian;

struct Classes {
  std::vector<std::string> labels;
  std::string type;  // the labels' type, named as NumPy names it

  bool operator==(const Classes&) const = default;
};

// Each logged metric's value after each round.
using History = std::map<std::string, std::vector<double>>;

struct Model;

// A model that has been checked, and that any number of threads may share.
using FrozenModel = std::shared_ptr<const Model>;

// The sliding windows at which a part is applied to each row. Windows are grouped into pools, and
// the outputs of a pool's windows are averaged.
struct Windows {
  std::vector<uint32_t> offsets = {0};  // by window: added to the indices of the inputs
  std::vector<uint32_t> pools = {0};    // by window

  // The number of windows in each pool. Throws if a pool is empty.
  std::vector<double> pool_sizes() const;
};

struct Part {
  FrozenModel model;
  // The column for each of the part's features. The outer model's columns are numbered first, and
  // then each part's linked outputs, pool by pool. A part may read free text as categories.
  std::vector<uint32_t> inputs;
  Windows windows = {};

  size_t width() const;
};

inline constexpr size_t kDeepestParts = 8;  // the limit on nesting

// Conformal calibration: one output's residuals (target minus prediction) on the held-out rows
// whose predictions are at most `top`, and above the previous band's top.
struct ErrorBand {
  uint32_t output = 0;
  double top = kInfinity;
  std::vector<double> errors;  // ascending
  std::vector<double> shares;  // by error: the chance that a new one is no larger
};

// What a regressor's prediction intervals come from.
struct Calibration {
  std::vector<ErrorBand> bands = {};  // of each output in turn, or none
  // If not null, the bands hold residuals divided by this model's outputs, which are positive. It
  // is a sum of trees, with the same schema as the regressor and derived columns of its own.
  FrozenModel scale = {};

  bool empty() const { return bands.empty(); }
};

struct Model {
  std::string family;  // the kind of learner that made it
  Parameters settings;
  Schema schema;
  std::vector<Classes>
      classes;  // for each target, in the order of the outputs; none for regression
  Link link = Link::kIdentity;
  std::vector<double> base_scores;  // one for each output
  std::vector<Tree> trees;
  History history;
  Blend blend = Blend::kSum;
  std::vector<double> tree_weights = {};  // in a vote or a median; if empty, all are 1
  std::vector<double> slopes = {};        // by feature and output, or empty. A missing value adds 0

  std::vector<Part> parts = {};
  // The outputs are the mean of this many last parts. If 0, they are all the parts' outputs,
  // concatenated.
  uint32_t averaged_parts = 0;

  // Rules number these after the input columns. A model that has any has no slopes.
  DerivedColumns derived = {};

  Calibration calibration = {};
  // If not empty, it serves the rows whose id is among the model's SeenValues.
  Calibration known_calibration = {};

  // What the fit found in its rows, and how it held them out. Prediction does not use it.
  Parameters findings = {};

  // A feature is an input column or a derived column.
  size_t features() const { return schema.features.size() + derived.size(); }
  bool is_derived(FeatureId feature) const { return feature >= schema.features.size(); }
  DerivedColumn derived_column(FeatureId feature) const {
    return derived[feature - schema.features.size()];
  }
  InputColumns input_columns(FeatureId feature) const {
    return is_derived(feature) ? inputs_of(derived_column(feature).transform)
                               : InputColumns{feature};
  }

  size_t outputs() const { return base_scores.size(); }
  // Of a booster: one for each output, or one with vector leaves.
  size_t trees_per_round() const { return outputs() / (trees.empty() ? 1 : trees[0].width()); }
  double tree_weight(size_t index) const { return tree_weights.empty() ? 1 : tree_weights[index]; }
  std::span<const Part> last_parts() const {
    return std::span(parts).last(averaged_parts > 0 ? averaged_parts : parts.size());
  }
};

// These throw if the pieces do not fit together.
void check_schema(const Schema& schema);
FrozenModel freeze(Model model);

// The same trees, for a table that has the derived columns after the inputs. Explaining it gives
// each derived column credit of its own.
FrozenModel with_derived_as_inputs(Model model);

// Gain importance: the total gain of the splits on each input column, including its share as a
// surrogate. Unless trees are summed, each tree's gains are normalized to its weight. A part or a
// derived column passes its gain on to its inputs.
std::vector<double> feature_gains(const Model& model);

}  // namespace sapwood
