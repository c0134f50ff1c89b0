// Numbers the ids of rows, such as their queries or groups, alike on every worker.
#pragma once

#include "base/communicator.hpp"
#include "base/radix_sort.hpp"

namespace sapwood::train {

// Each id's rank among the distinct ids of all the workers. Every worker must call it.
inline std::vector<uint32_t> ranks_of(Communicator& workers, const std::vector<int64_t>& ids) {
  std::vector<int64_t> distinct = ids;
  keep_distinct(distinct);
  distinct = workers.allgather(distinct);
  keep_distinct(distinct);
  std::vector<uint32_t> ranks;
  for (const int64_t id : ids)
    ranks.push_back(uint32_t(std::ranges::lower_bound(distinct, id) - distinct.begin()));
  return ranks;
}

}  // namespace sapwood::train
