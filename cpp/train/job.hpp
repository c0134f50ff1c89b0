// What a front end asks of the training layer, and the fit that answers it.
#pragma once

#include <functional>

#include "classic/problem.hpp"
#include "learn/booster.hpp"
#include "train/targets.hpp"

namespace sapwood::train {

struct Progress {
  size_t done = 0;   // rounds or trees
  size_t total = 0;  // or 0 if it is not known
  MetricValues metrics = {};
  bool is_trial = false;  // whether this is one of the tuner's trials, each of which counts from 1
};

// Adds the caller's own loss and metrics to a booster on these rows. `validation` may be null.
using AddCustomFunctions =
    std::function<void(const CodedTargets& training, const CodedTargets* validation,
                       std::span<const Classes> classes, BoostExtras& extras)>;

struct Job {
  std::string family;
  // By the names of the Python estimators' arguments. One that is absent has its default.
  Parameters settings;
  TrainingSet training;
  std::optional<TrainingSet> validation = {};
  FrozenModel earlier = {};      // to go on from, in a warm start
  std::vector<Fold> folds = {};  // from the caller's splitter. They number this worker's own rows

  // A factor for each of each target's classes. If there are any, the setting "class_weight" is
  // only recorded.
  std::vector<std::vector<double>> class_weights = {};

  // These two are called on the caller's thread, and may throw to cancel the fit.
  std::function<void(const Progress&)> progress = [](const Progress&) {};
  std::function<void(const std::string&)> warn = [](const std::string&) {};

  // For boosting.
  Device* device = nullptr;
  double max_seconds = kInfinity;  // of the whole fit. The tuner stops after half
  AddCustomFunctions add_custom = {};

  // For the other families.
  Communicator* tree_workers = nullptr;  // which all have these rows, and each grow some trees
  bool transforms = false;               // whether a scanner is to give the rows' features
};

// What a fit leaves for each training row, besides the model.
struct RowOutputs {
  RowMask rows;  // those that had weight. The arrays cover only these
  std::vector<Classes> classes;
  SharedArray<double> targets;        // as in CodedTargets
  std::vector<double> draw_rates;     // as in ensemble::Bags
  std::vector<uint32_t> draw_groups;  // if the bags drew whole groups
  std::vector<double> out_of_bag;     // by row and output, with "oob_score"
  std::vector<float> features;        // by row, from a scanner that transforms
};

// Making one checks the job and reads its rows, and for a booster also runs the tuner. The context
// must outlive it.
class Fit {
 public:
  virtual ~Fit() = default;

  virtual void run() = 0;

  // Whether anything has been learnt. That may be so even if `run` threw.
  virtual bool has_model() const = 0;

  // It may be called once.
  virtual Model take_model() = 0;

  RowOutputs outputs;
};

// The setting "class_weight".
class ClassWeighting {
 public:
  // Takes it out of the job's settings, and puts it in `recorded`.
  ClassWeighting(Job& job, const std::string& prefix, Parameters& recorded);

  // Balancing goes by the selected rows.
  ClassWeights weights(Communicator& workers, const TrainingSet& set,
                       const RowMask& rows = {}) const {
    return is_balanced_ ? ClassWeights::balanced(workers, set, rows) : given_;
  }

 private:
  bool is_balanced_ = false;
  ClassWeights given_;
};

// What the set's targets ask for.
Goal goal_of(const TrainingSet& set);

}  // namespace sapwood::train
