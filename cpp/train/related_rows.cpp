#include "train/related_rows.hpp"

namespace sapwood::train {

TrainingSet with_related_rows(Context&, TrainingSet set, const RowMask&, uint64_t,
                              Parameters& findings) {
  if (set.groups) findings["groups"] = std::string("given");
  if (set.time) findings["time"] = std::string("given");
  return set;
}

}  // namespace sapwood::train
