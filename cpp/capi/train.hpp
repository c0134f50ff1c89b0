// The learners, as the C API drives them.
#pragma once

#include "capi/lesson.hpp"
#include "capi/settings.hpp"

namespace sapwood::capi {

// How far a fit has come. The context tells the caller each time that it is polled.
struct Progress {
  size_t done = 0;
  size_t total = 1;
};

struct Job {
  Context& context;
  Progress& progress;
  const std::string& family;
  Parameters settings;
  const sapwood_table& training;
};

Model train_booster(Job job, const sapwood_table* validation);

// A single tree, a forest, a bagging or an AdaBoost.
Model train_trees(Job job);

}  // namespace sapwood::capi
