#include "data/column_samples.hpp"

#include <algorithm>
#include <optional>

#include "base/buffer.hpp"
#include "data/keys.hpp"
#include "table/values.hpp"

namespace sapwood {
namespace {

constexpr size_t kRunRows = 1024;  // a run of a row-major table stays in cache for all its columns
constexpr size_t kRowsPerLoop = 1 << 20;  // bounds the time between checks for cancellation

class ColumnSampler {
 public:
  // Allocates on the calling thread's heap arena, where the rest of the fit can reuse the memory.
  ColumnSampler(const Feature& feature, size_t rows)
      : feature_(&feature), level_counts_(feature.levels.size() + 1) {
    if (!feature.splits_by_subset() && rows > 0) values_.expect(std::min(rows, kCutSampleRows));
  }

  void add(const ColumnView& view, Range rows, std::span<const uint32_t> sampled) {
    if (feature_->splits_by_subset()) return add_levels(view, rows);
    keep_encoding(encoding_, view, *feature_);
    uint64_t keys[kRunRows];
    uint8_t present[kRunRows];
    read_keys(view, rows, keys, present);
    values_.add({keys, rows.size()}, present, sampled);
  }

  // Adds a whole batch of a sparse column. `sampled` of the batch's rows are in the sample.
  void add_sparse(const ColumnView& view, Range rows, RowSample sample, size_t sampled) {
    check_stored_rows(view, rows.size());
    std::vector<uint32_t> some_sampled;
    for (size_t index = 0; index < ceil_div(view.stored, kRunRows); ++index) {
      const Range some = run(index, kRunRows, view.stored);
      some_sampled.clear();
      for (uint32_t i = 0; i < some.size(); ++i) {
        if (sample.keeps(RowId(rows.begin + view.stored_row(some.begin + i))))
          some_sampled.push_back(i);
      }
      sampled -= some_sampled.size();
      add(view.stored_values(), some, some_sampled);
    }
    if (feature_->splits_by_subset()) return void(level_counts_[0] += rows.size() - view.stored);
    keep_encoding(encoding_, view, *feature_);
    values_.add_repeated(key_of_zero(view), rows.size() - view.stored, sampled);
  }

  void write(ByteWriter& out) const {
    out.fixed(encoding_.has_value());
    if (encoding_) out.fixed(encoding_->type), out.fixed(encoding_->tick);
    out.array<uint64_t>(level_counts_);
    values_.write(out);
  }

  void merge(ByteReader& in) {
    if (in.fixed<bool>())
      keep_encoding(encoding_, {in.fixed<ValueType>(), {}, {}, in.fixed<int64_t>()}, *feature_);
    for (size_t level = 0; const uint64_t count : in.array<uint64_t>())
      level_counts_.at(level++) += count;
    values_.merge(in);
  }

  void finish(ColumnSamples& found) {
    found.columns.push_back({values_.finish(), std::move(level_counts_)});
    found.encodings.push_back(encoding_.value_or(ColumnView{}));
  }

 private:
  void add_levels(const ColumnView& view, Range rows) {
    double values[kRunRows];
    read_values(view, rows, 0, values);
    const size_t levels = feature_->levels.size();
    for (size_t i = 0; i < rows.size(); ++i) {
      ++level_counts_[std::min<size_t>(level_of(values[i], levels), levels)];
    }
  }

  const Feature* feature_;
  std::optional<ColumnView> encoding_;
  ValueSummary values_;
  std::vector<uint64_t> level_counts_;
};

// Adds `rows` of a batch, whose first row is row `first_row` of the table, to the samplers.
void sample_dense(Context& context, const TableView& batch, Range rows, size_t first_row,
                  RowSample sample, std::span<ColumnSampler> samplers) {
  const size_t runs = ceil_div(rows.size(), kRunRows);
  std::vector<std::vector<uint32_t>> sampled(runs);
  const auto rows_of = [&](size_t index) {
    const Range offsets = run(index, kRunRows, rows.size());
    return Range{rows.begin + offsets.begin, rows.begin + offsets.end};
  };
  context.parallel_for(runs, rows.size() * 2, [&](size_t index, size_t) {
    const Range these = rows_of(index);
    for (uint32_t i = 0; i < these.size(); ++i) {
      if (sample.keeps(static_cast<RowId>(first_row + these.begin + i)))
        sampled[index].push_back(i);
    }
  });
  const size_t tasks = std::min(context.threads(), samplers.size());
  context.parallel_for(tasks, rows.size() * samplers.size() * 3, [&](size_t task, size_t) {
    const Range columns = piece({0, samplers.size()}, task, tasks);
    for (size_t index = 0; index < runs; ++index) {
      for (size_t column = columns.begin; column < columns.end; ++column) {
        samplers[column].add(batch.columns[column], rows_of(index), sampled[index]);
      }
    }
  });
}

void sample_sparse(Context& context, const TableView& batch, size_t first_row, RowSample sample,
                   std::span<ColumnSampler> samplers) {
  const Range rows{first_row, first_row + batch.rows};
  size_t sampled = 0;
  for (size_t row = rows.begin; row < rows.end; ++row) sampled += sample.keeps(RowId(row));
  context.for_each_run(samplers.size(), 32, 1000, [&](Range columns, size_t) {
    for (size_t i = columns.begin; i < columns.end; ++i) {
      samplers[i].add_sparse(batch.columns[i], rows, sample, sampled);
    }
  });
}

std::vector<RowId> sampled_rows(Context& context, RowSample sample, size_t rows) {
  constexpr size_t kRowsPerTask = 1 << 16;
  std::vector<std::vector<RowId>> by_task(ceil_div(rows, kRowsPerTask));
  context.for_each_run(rows, kRowsPerTask, 2, [&](Range some, size_t) {
    std::vector<RowId> own;
    for (auto row = RowId(some.begin); row < some.end; ++row) {
      if (sample.draws(row)) own.push_back(row);
    }
    by_task[some.begin / kRowsPerTask] = std::move(own);
  });
  std::vector<RowId> all;
  for (const std::vector<RowId>& some : by_task) all.insert(all.end(), some.begin(), some.end());
  return all;
}

// Only a column that has too many distinct values to count needs the sample of rows.
std::vector<ColumnSample> sample_on_device(Context& context, DeviceSampler& device,
                                           const TableView& table,
                                           std::span<const Feature> features, RowSample sample) {
  std::vector<ColumnSample> samples = device.summarize_columns(table, features);
  std::vector<size_t> wanted;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (!samples[i].values.complete) wanted.push_back(i);
  }
  if (wanted.empty()) return samples;

  const std::vector<RowId> rows = sampled_rows(context, sample, table.rows);
  const auto value_bytes = [](ValueType type) {
    return with_type(type, [](auto value) { return sizeof value; });
  };
  TableView some{table.rows, {}, true};
  std::vector<size_t> offsets{0};
  for (const size_t i : wanted) {
    some.columns.push_back(table.columns[i]);
    offsets.push_back(
        round_up(offsets.back() + rows.size() * value_bytes(table.columns[i].type), 8));
  }
  Buffer<char> values(offsets.back());
  device.copy_rows(some, rows, offsets, values.span());
  context.parallel_for(wanted.size(), wanted.size() * rows.size() * 4, [&](size_t i, size_t) {
    ColumnView column = some.columns[i];
    column.values = {values.data() + offsets[i], ptrdiff_t(value_bytes(column.type))};
    std::vector<uint64_t>& keys = samples[wanted[i]].values.rows;
    keys.reserve(rows.size() + ValueSummary::kMaxDistinct + 2);  // count_keys adds to them
    keys.resize(rows.size());
    std::vector<uint8_t> present(rows.size());
    read_keys(column, {0, rows.size()}, keys.data(), present.data());
    size_t count = 0;
    for (size_t row = 0; row < rows.size(); count += present[row++]) keys[count] = keys[row];
    keys.resize(count);
  });
  return samples;
}

void merge_workers(Communicator& workers, std::span<ColumnSampler> samplers) {
  if (workers.size() == 1) return;
  ByteWriter out;
  for (const ColumnSampler& column : samplers) column.write(out);
  const std::vector<Message> all = workers.allgather_messages(std::move(out.bytes()));
  for (size_t other = 0; other < all.size(); ++other) {
    if (other == workers.rank()) continue;
    ByteReader in(all[other]);
    for (ColumnSampler& column : samplers) column.merge(in);
  }
}

}  // namespace

ColumnSamples sample_columns(Context& context, TableSource& source,
                             std::span<const Feature> features, Range group,
                             Communicator::Prefix rows, DeviceSampler* device) {
  const RowSample sample =
      row_sample(random_key(0, Purpose::kCutSample),
                 static_cast<double>(kCutSampleRows) / static_cast<double>(rows.all));
  ColumnSamples found;
  if (device && source.on_device()) {
    view_on_device(source, group, [&](const TableView& table) {
      found = {sample_on_device(context, *device, table, features, sample),
               table.columns.to_vector()};
    });
    return found;
  }

  std::vector<ColumnSampler> samplers;
  samplers.reserve(group.size());
  for (const Feature& feature : features)
    samplers.emplace_back(feature, source.is_sparse() ? 0 : source.rows());
  scan_checked(source, group, [&](const TableView& batch, size_t first_row) {
    first_row += rows.before;
    if (std::ranges::all_of(batch.columns, &ColumnView::sparse)) {
      return sample_sparse(context, batch, first_row, sample, samplers);
    }
    for (size_t loop = 0; loop < ceil_div(batch.rows, kRowsPerLoop); ++loop) {
      sample_dense(context, batch, run(loop, kRowsPerLoop, batch.rows), first_row, sample,
                   samplers);
    }
  });
  merge_workers(context.communicator(), samplers);
  for (ColumnSampler& column : samplers) column.finish(found);
  return found;
}

}  // namespace sapwood
