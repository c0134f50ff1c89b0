// One pass over some of a table's columns, collecting the samples that bins are chosen from.
#pragma once

#include <span>
#include <vector>

#include "base/context.hpp"
#include "base/random.hpp"
#include "data/summary.hpp"
#include "table/view.hpp"

namespace sapwood {

inline constexpr size_t kCutSampleRows = 1 << 17;  // the expected size of the sample

struct ColumnSample {
  ValueSample values;                  // for a numeric or ordered column
  std::vector<uint64_t> level_counts;  // otherwise: rows per level, then missing rows
};

// Samples a table that is in GPU memory.
class DeviceSampler {
 public:
  virtual ~DeviceSampler() = default;

  // All but ValueSample::rows.
  virtual std::vector<ColumnSample> summarize_columns(const TableView& table,
                                                      std::span<const Feature> features) = 0;

  // Copies some rows to the host, in their own types. Each column starts at its offset in `out`,
  // which must be a multiple of 8.
  virtual void copy_rows(const TableView& table, std::span<const RowId> rows,
                         std::span<const size_t> offsets, std::span<char> out) = 0;
};

struct ColumnSamples {
  std::vector<ColumnSample> columns;
  std::vector<ColumnView> encodings;  // for decoding the keys; their pointers are not used
};

// Samples the columns in `group`, described by `features`, over all workers' rows. `device` is
// needed only if the table is on a GPU.
ColumnSamples sample_columns(Context& context, TableSource& source,
                             std::span<const Feature> features, Range group,
                             Communicator::Prefix rows, DeviceSampler* device);

}  // namespace sapwood
