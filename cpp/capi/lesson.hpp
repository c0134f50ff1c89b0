// From the caller's table to what a learner is given. It follows src/sapwood/data/_examples.py, so
// that both front ends train the same model. Whatever takes `workers` goes by the rows of them all,
// and each of them must call it.
#pragma once

#include "capi/table.hpp"
#include "learn/targets.hpp"
#include "model/model.hpp"

namespace sapwood::capi {

using Rows = std::vector<RowId>;  // ascending

// Those whose weight is not 0. Throws if no worker has any.
Rows counted_rows(Communicator& workers, const sapwood_table& table);

// Each target's, among these rows.
std::vector<Classes> classes_of(Communicator& workers, const sapwood_table& table,
                                const Rows& rows);

// For each of the rows and then each target: its number, or its class's place.
std::vector<double> targets_of(const sapwood_table& table, std::span<const Classes> classes,
                               const Rows& rows);

// By target and then class: the factors that give each class the same total weight.
std::vector<double> balancing_weights(Communicator& workers, const sapwood_table& table,
                                      std::span<const Classes> classes, const Rows& rows);

// For each of the rows, the rank of its query among theirs.
std::vector<uint32_t> queries_of(Communicator& workers, const sapwood_table& table,
                                 const Rows& rows);

// Some of a table's rows. Its columns are copied only if rows are left out.
class Lesson {
 public:
  // `class_weights` are from balancing_weights, or empty.
  Lesson(Communicator& workers, const sapwood_table& table, const Rows& rows,
         std::span<const Classes> classes, std::span<const double> class_weights);

  const sapwood_table& columns() const { return columns_; }
  RawTargets targets() const { return {targets_, weights_}; }
  RowExtras extras() const { return {offsets_, queries_}; }

 private:
  sapwood_table columns_;
  std::vector<double> targets_, weights_, offsets_;
  std::vector<uint32_t> queries_;
};

}  // namespace sapwood::capi
