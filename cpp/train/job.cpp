#include "train/job.hpp"

#include "train/setting_text.hpp"

namespace sapwood::train {

ClassWeighting::ClassWeighting(Job& job, const std::string& prefix, Parameters& recorded)
    : given_(job.training, job.class_weights) {
  const std::string name = prefix + "class_weight";
  if (!job.training.classifies() && job.settings.contains(name))
    fail("there is no parameter named '", name, "' for a regressor.");
  const Value value = take(job.settings, name);
  if (is_none(value)) return;
  is_balanced_ = job.class_weights.empty();
  if (is_balanced_ && !is_word(value, "balanced"))
    fail(name, " is ", shown(value), ", but the only word that it takes here is 'balanced'.");
  recorded["class_weight"] = value;
}

Goal goal_of(const TrainingSet& set) {
  return {set.targets[0].classes.labels.size(), set.targets.size(), set.queries.has_value()};
}

}  // namespace sapwood::train
