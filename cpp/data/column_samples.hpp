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
struct ColumnSample {
  ValueSample values;                  // numeric or ordered
  std::vector<uint64_t> level_counts;  // otherwise: the rows of each level, and last the missing
};

// Gathers the facts of a table in a device's memory.
class DeviceSampler {
 public:
  virtual ~DeviceSampler() = default;
  virtual std::vector<ColumnSample> sample_columns(const TableView& table,
                                                   std::span<const Feature> features,
                                                   RowSample sample) = 0;
};

struct ColumnSamples {
  std::vector<ColumnSample> columns;
  std::vector<ColumnView>
      encodings;  // these say what the keys stand for; their pointers are not used
};

// Surveys the columns in `group`, which have these features, over all workers' rows. `device` is
// needed only if the table is on one.
ColumnSamples sample_columns(Context& context, TableSource& source,
                             std::span<const Feature> features, Range group,
                             Communicator::Prefix rows, DeviceSampler* device);

}  // namespace sapwood
