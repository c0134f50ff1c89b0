// The way in to training. Python, the command line, the C API and the workers all come through
// here.
#pragma once

#include "train/job.hpp"

namespace sapwood::train {

// Its functions are references, so an entry that lacks one fails to compile.
struct Family {
  std::string_view name;

  // Reads the settings as far as that is possible with no rows, and returns those in force. It adds
  // each of the family's parameters to `declared`.
  Parameters (&read)(const std::string& family, Parameters given, Goal goal,
                     Declarations& declared);

  std::unique_ptr<Fit> (&start)(Context& context, Job job);
  bool warm_starts;
  bool holds_out_rows;  // if so, it has the setting "validation", which `read` does not get

  // Checks settings and returns those in force. Each "auto" that depends on the rows has its
  // untuned value.
  Parameters check(Parameters given, Goal goal) const;

  // The parameters that the family has for this task.
  Declarations parameters(Goal goal) const;
};

// Throws, with the names of them all, if there is none of this name.
const Family& find_family(const std::string& name);

std::unique_ptr<Fit> start_fit(Context& context, Job job);

}  // namespace sapwood::train
