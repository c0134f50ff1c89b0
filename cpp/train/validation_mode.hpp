// The setting "validation": how a fit chooses the rows that it holds out.
#pragma once

#include "train/job.hpp"

namespace sapwood::train {

enum class ValidationMode {
  kAuto,      // by the groups and the time that `with_related_rows` gives
  kShuffle,   // as if the rows were independent
  kSplitter,  // by Job::folds
};

inline constexpr const char* kValidationSetting = "validation";

// Takes the setting out of `settings`, and puts it in `recorded`. It is never kSplitter.
ValidationMode take_validation_mode(Parameters& settings, Parameters& recorded,
                                    Declarations* declared = nullptr);

// The same for a job. Under kShuffle its training set loses any groups and time.
ValidationMode take_validation_mode(Job& job, Parameters& recorded);

// For Model::findings: how the rows of this set are held out.
std::string validation_name(const TrainingSet& set, ValidationMode mode);

}  // namespace sapwood::train
