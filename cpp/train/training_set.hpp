// The rows that a model learns from or is validated on, as a front end describes them.
//
// A row of weight 0 is as if absent: it is left out here, with any category that only it has, so
// the learners never see it. A function that takes `workers` goes by the rows of them all, and each
// of them must call it.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>

#include "learn/dataset.hpp"
#include "learn/targets.hpp"
#include "train/schema_builder.hpp"

namespace sapwood::train {

// A view of values that are borrowed from the caller, or else owned by all its copies together.
template <class T>
class SharedArray : public std::span<const T> {
 public:
  SharedArray() = default;
  explicit SharedArray(std::span<const T> borrowed) : std::span<const T>(borrowed) {}
  SharedArray(std::vector<T>&& values)
      : SharedArray(std::make_shared<const std::vector<T>>(std::move(values))) {}
  SharedArray(Buffer<T>&& values)
      : SharedArray(std::make_shared<const Buffer<T>>(std::move(values))) {}

 private:
  template <class Array>
  explicit SharedArray(std::shared_ptr<const Array> owner)
      : std::span<const T>(owner->data(), owner->size()), owner_(std::move(owner)) {}

  std::shared_ptr<const void> owner_;
};

// A byte for each row, which is 1 if the row is selected. An empty mask selects every row.
using RowMask = std::vector<uint8_t>;

inline bool selects(const RowMask& mask, size_t row) { return mask.empty() || mask[row]; }

std::vector<RowId> selected_rows(const RowMask& mask, size_t rows);

// The caller's feature columns. Each front end implements this for its own kinds of table.
class Table {
 public:
  virtual ~Table() = default;

  // The columns' names, as if all held numbers.
  virtual Schema columns() = 0;

  // Adds a summary of the selected rows for each of the builder's columns that needs one.
  virtual void summarize(const RowMask& rows, SchemaBuilder& builder) = 0;

  // The schema of the caller's columns, followed by any that the table derives from them.
  virtual Schema widen(Schema inputs) const { return inputs; }

  // The selected rows, in the schema's columns. Throws for a column of another kind, unless
  // `any_kind` marks it. That has a flag for each feature, or none.
  virtual std::unique_ptr<TableSource> read(const RowMask& rows, const Schema& schema,
                                            const std::vector<bool>& any_kind = {}) = 0;

  // The zone of a column of zoned times, if this worker's rows have one.
  virtual std::optional<TimeZone> time_zone(FeatureId) { return {}; }
};

struct Target {
  std::string name;            // for errors
  SharedArray<double> values;  // numbers, or for labels their places in `classes`
  Classes classes = {};        // of all the workers' rows, sorted. For numbers it has no type
  // If the labels' type lists its categories: the places of the classes in that order, and the
  // length of the list, which may have classes that never occur.
  std::vector<uint32_t> declared_order = {};
  size_t declared_classes = 0;
};

struct TrainingSet {
  std::string name;  // for errors
  std::shared_ptr<Table> table;
  std::shared_ptr<const Dataset> bins;  // in place of a table
  std::vector<Target> targets;
  SharedArray<double> weights = {};               // empty if all are 1
  std::vector<SharedArray<double>> offsets = {};  // by raw score
  std::optional<SharedArray<uint32_t>> queries = {};
  // Each row's group, and its time, as a rank among the distinct values of all the workers.
  std::optional<SharedArray<uint32_t>> groups = {}, time = {};
  bool weights_are_counts = false;  // of independent cases, which a hold-out may divide

  size_t rows() const { return targets[0].values.size(); }
  bool classifies() const { return !targets[0].classes.type.empty(); }
  double weight(size_t row) const { return weights.empty() ? 1 : weights[row]; }
};

// The rows whose weight is not 0. Throws if no worker has any.
RowMask weighted_rows(Communicator& workers, const TrainingSet& set);

// A Dataset's schema, or else that of the selected rows, with any derived columns. It extends
// `earlier`, a model's schema, if that is not null.
Schema infer_schema(Communicator& workers, const TrainingSet& set, const RowMask& rows,
                    const Schema* earlier = nullptr);

// The bins of the selected rows.
std::shared_ptr<const Dataset> select_bins(const Context& context,
                                           std::shared_ptr<const Dataset> bins,
                                           const RowMask& rows);

// The arrays of the selected rows, with no table or bins.
TrainingSet select_targets(const TrainingSet& set, const RowMask& rows);

// The same for all the rows of all the workers, in rank order.
TrainingSet gather_targets(Communicator& workers, TrainingSet set);

// Every worker's values, in rank order.
template <class T>
SharedArray<T> gather(Communicator& workers, const SharedArray<T>& own) {
  if (workers.size() == 1) return own;
  ByteWriter out;
  out.array<T>(own);
  std::vector<T> all;
  for (const Message& message : workers.allgather_messages(std::move(out.bytes())))
    std::ranges::copy(ByteReader(message).array<T>(), std::back_inserter(all));
  return all;
}

// The selected values. An empty array stays empty.
template <class T>
SharedArray<T> select(const SharedArray<T>& values, const RowMask& rows) {
  if (rows.empty()) return values;
  std::vector<T> some;
  some.reserve(values.empty() ? 0 : size_t(std::ranges::count(rows, 1)));
  for (size_t row = 0; row < values.size(); ++row) {
    if (rows[row]) some.push_back(values[row]);
  }
  return some;
}

// The inverse of `select`. The other rows get 0.
template <class T>
SharedArray<T> scatter(std::span<const T> selected, const RowMask& rows) {
  std::vector<T> all(rows.empty() ? selected.size() : rows.size());
  for (size_t row = 0, next = 0; row < all.size(); ++row) {
    if (selects(rows, row)) all[row] = selected[next++];
  }
  return all;
}

}  // namespace sapwood::train
