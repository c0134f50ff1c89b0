// One pass over some of a table's columns, to learn what their bins should be.
#pragma once

#include <span>
#include <vector>

#include "base/context.hpp"
#include "base/random.hpp"
#include "data/summary.hpp"
#include "table/view.hpp"

namespace sapwood {

inline constexpr size_t kCutSampleRows = 1 << 17;  // about

// All that a column's bins are chosen from.
struct ColumnFacts {
  ValueSample values;                  // numeric or ordered
  std::vector<uint64_t> level_counts;  // otherwise: the rows of each level, and last the missing
};

// Gathers the facts of a table in a device's memory.
class DeviceSurveyor {
 public:
  virtual ~DeviceSurveyor() = default;
  virtual std::vector<ColumnFacts> survey(const TableView& table, std::span<const Feature> features,
                                          RowSample sample) = 0;
};

struct Survey {
  std::vector<ColumnFacts> facts;
  std::vector<ColumnView> forms;  // these say what the keys stand for; their pointers are not used
};

// Surveys the columns in `group`, which have these features, over all workers' rows. `device` is
// needed only if the table is on one.
Survey survey(Context& context, TableSource& source, std::span<const Feature> features, Range group,
              Communicator::Place rows, DeviceSurveyor* device);

}  // namespace sapwood
