// A fitted model: a base score plus a blend of trees, passed through a link.
//
// A model may instead be made of *parts*, which are models that read its columns and the outputs of
// earlier parts. That is how stacks, cascades and scanners are held.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/parameters.hpp"
#include "model/statistics.hpp"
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

// How the trees' values become one. Saved in model files too.
enum class Blend : uint8_t {
  kSum = 0,
  kMean = 1,
  kVote = 2,    // each class's share of the trees that put it first
  kMedian = 3,  // the least value that has half the weight at or below it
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

// The places at which a part is applied to each row. The outputs of a pool's windows are averaged.
struct Windows {
  std::vector<uint32_t> offsets = {0};  // each window's, which is added to the part's inputs
  std::vector<uint32_t> pools = {0};    // each window's

  // The number of windows in each pool. Throws unless each has some.
  std::vector<double> pool_sizes() const;
};

struct Part {
  FrozenModel model;
  // The column for each of its features. The whole's own columns come first, and then each part's
  // linked outputs, pool by pool.
  std::vector<uint32_t> inputs;
  Windows windows = {};

  size_t width() const;
};

inline constexpr size_t kDeepestParts = 8;  // parts within parts

// One of the figures of some statistics, or none.
struct Figure {
  const Statistics* of = nullptr;
  uint32_t place = 0;
};

// The errors of one output on held-out rows whose predictions are at most `top`, and above that of
// the band before. An error is the target less the prediction.
struct ErrorBand {
  uint32_t output = 0;
  double top = kInfinity;
  std::vector<double> errors;  // ascending
  std::vector<double> shares;  // for each, the chance that a new row's is no larger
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
  // The outputs are the mean of this many last parts, or if 0, those of all the parts in a row.
  uint32_t averaged_parts = 0;

  // For a sum of plain binary trees. Rules number their figures on from the columns, and the pairs
  // that one tree uses share no column.
  std::vector<Statistics> statistics = {};

  // For a regressor's intervals: some bands for each output in turn, or none.
  std::vector<ErrorBand> calibration = {};

  size_t features() const {
    return schema.features.size() +
           (statistics.empty() ? 0 : statistics.size() * statistics[0].width());
  }
  Figure figure(FeatureId feature) const {
    if (feature < schema.features.size()) return {};
    const size_t index = feature - schema.features.size(), width = statistics[0].width();
    return {&statistics[index / width], static_cast<uint32_t>(index % width)};
  }

  size_t outputs() const { return base_scores.size(); }
  double tree_weight(size_t index) const { return tree_weights.empty() ? 1 : tree_weights[index]; }
  std::span<const Part> last_parts() const {
    return std::span(parts).last(averaged_parts > 0 ? averaged_parts : parts.size());
  }
};

// These throw if the pieces do not fit together.
void check_schema(const Schema& schema);
FrozenModel freeze(Model model);

// The total gain of the splits on each feature, with a surrogate's share of them. Unless trees are
// summed, each counts for its weight, whatever its gains. A part passes its own on to its inputs,
// and statistics theirs to their columns.
std::vector<double> feature_gains(const Model& model);

}  // namespace sapwood
