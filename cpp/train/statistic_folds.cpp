#include "train/statistic_folds.hpp"

#include "learn/cell_sums.hpp"
#include "train/folds.hpp"

namespace sapwood::train {

RelatedFolds statistic_folds(Context& context, const TrainingSet& set, const RowMask& rows,
                             uint64_t seed) {
  if (!set.groups && !set.time) return {};
  Communicator& workers = context.communicator();
  const RowNumbers folds = cross_fitting_folds(context, set, rows, kStatisticFolds, seed);
  if (folds.count < 2) return {};
  const RowNumbers groups = set.groups ? group_numbers(workers, set, rows) : folds;
  std::vector<int64_t> sizes(groups.count);
  for (const uint32_t group : groups.of_row) ++sizes[group];
  workers.allreduce_sum(sizes);
  return {{folds.of_row.begin(), folds.of_row.end()},
          folds.count,
          static_cast<size_t>(std::ranges::max(sizes))};
}

}  // namespace sapwood::train
