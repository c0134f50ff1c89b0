#include "train/validation_mode.hpp"

namespace sapwood::train {

ValidationMode take_validation_mode(Parameters& settings, Parameters& recorded,
                                    Declarations* declared) {
  Parameters own;
  own.insert(settings.extract(kValidationSetting));
  ParameterReader in(std::move(own), declared);
  const size_t mode = in.choice(
      kValidationSetting, "auto", {"auto", "shuffle"},
      "How the fit holds rows out. \"auto\" keeps each group whole and follows the order of time, "
      "by `fit`'s ``groups`` and ``time``, or else by those that it finds in the table. "
      "\"shuffle\" takes the rows to be independent.");
  recorded.merge(in.finish());
  return ValidationMode(mode);
}

ValidationMode take_validation_mode(Job& job, Parameters& recorded) {
  const ValidationMode mode = take_validation_mode(job.settings, recorded);
  if (mode == ValidationMode::kShuffle) job.training.groups = job.training.time = std::nullopt;
  if (job.folds.empty()) return mode;
  recorded[kValidationSetting] = std::string("splitter");
  return ValidationMode::kSplitter;
}

std::string validation_name(const TrainingSet& set, ValidationMode mode) {
  if (mode == ValidationMode::kSplitter) return "splitter";
  if (set.groups) return set.time ? "groups and time" : "groups";
  return set.time ? "time" : set.weights_are_counts ? "counts" : "shuffle";
}

}  // namespace sapwood::train
