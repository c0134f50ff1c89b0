// The transforms that are fitted to a job's table before any learner sees it: those of dates and of
// free text. Target statistics are fitted later, from the bins, and are numbered after these.
//
// A job fits them once, and its tables are then *widened*: the outputs follow the input columns as
// plain numbers, and Schema::derived says so. The learners, the tuner, the GPU and the workers need
// no code for any kind of transform. The model that they give is *narrowed* to the input columns
// and Model::derived.
#pragma once

#include "train/targets.hpp"
#include "train/transform_settings.hpp"

namespace sapwood::train {

class InputTransforms {
 public:
  struct Request {
    Parameters settings;              // from take_transform_settings
    ClassWeights class_weights = {};  // only a factor of 0 matters, which leaves rows out
    Value monotonic_cst = {};
    bool for_one_tree = false;       // which cannot choose among overlapping pairs of columns
    std::string refusal = {};        // if the learner takes no derived columns: its name
    bool finds_dates = true;         // in text
    const Model* earlier = nullptr;  // whose transforms are kept
    std::function<void(const std::string&)> warn = [](const std::string&) {};
  };

  InputTransforms() = default;

  // Decides each column's kind, fits the transforms and widens the set. A Dataset has its own.
  // Every worker must call it. The context must outlive the set's table.
  InputTransforms(Context& context, TrainingSet& set, const Request& request);

  // Those of a fitted model.
  explicit InputTransforms(const Model& model);

  // For rows that the transforms were not fitted to.
  void widen(Context& context, TrainingSet& other) const;

  // A model that has these transforms, as the learners made it.
  Model widen(Model model) const;

  // A model of the widened table, as it is served. Any other model is left as it is.
  Model narrow(Model model) const;
  Calibration narrow(Calibration calibration) const;

  // Adds a monotone sign for each derived column to those of the inputs, if there are any.
  void extend_signs(std::vector<int>& signs) const;

  // The transforms, with the origins of this schema.
  DerivedColumns for_schema(const Schema& schema) const;

  // The widened schema of the rows that have weight, or else the Dataset's or the earlier model's.
  const Schema& schema() const { return schema_; }

  // Adds the two settings, in the form that a model keeps.
  void record(Parameters& settings) const { settings.insert(recorded_.begin(), recorded_.end()); }

 private:
  void fit(Context& context, TrainingSet& set, const Request& request);
  void keep_earlier(Context& context, TrainingSet& set, const Request& request);
  void keep_binned(TrainingSet& set, const Request& request);

  // Their origins are 0, so that every fold computes the same values, whatever origins it picks.
  DerivedColumns derived_;
  Schema schema_;
  Parameters recorded_;
};

}  // namespace sapwood::train
