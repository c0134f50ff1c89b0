// The handle of a table: the caller's columns, and the per-row inputs of training.
#pragma once

#include "capi/boundary.hpp"
#include "capi/columns.hpp"

struct sapwood_table {
  size_t rows = 0;
  std::vector<sapwood::capi::Column> columns = {};

  // It may have targets or labels, and not both.
  std::vector<std::vector<double>> targets = {};
  std::vector<sapwood::capi::Column> labels = {};
  std::vector<double> weights = {};
  std::optional<std::vector<int64_t>> queries = {}, groups = {}, time = {};
  std::optional<sapwood::capi::Column> text_groups = {};  // in place of `groups`
  std::vector<double> offsets = {};                       // by row
  size_t offsets_per_row = 0;

  // Throws if the table could not have this many more columns.
  void expect(size_t more);

  // Throws if only some columns have names.
  bool is_named() const;
};

namespace sapwood::capi {

inline bool is_by_row(sapwood_layout layout) {
  if (layout != SAPWOOD_BY_ROW && layout != SAPWOOD_BY_COLUMN)
    fail("layout is ", layout, ", but it must be SAPWOOD_BY_ROW or SAPWOOD_BY_COLUMN.");
  return layout == SAPWOOD_BY_ROW;
}

// A table's columns, converted to and ordered as the features of a schema.
class MatchedTable final : public TableSource {
 public:
  // `reader` must have been made from `schema`.
  MatchedTable(const sapwood_table& table, const Schema& schema, const CellReader& reader);

  // Converts each column to the form that all the workers can share. See form_of.
  void share_forms(Communicator& workers);

  const TableView& view() const { return view_; }

  size_t rows() const override { return view_.rows; }
  bool is_sparse() const override { return is_sparse_; }
  void scan(Range columns, FunctionRef<void(const TableView&)> visit) override;

 private:
  TableView view_;
  std::vector<std::shared_ptr<const void>> owners_;
  bool is_sparse_ = true;
};

// Each feature's position among the table's columns.
std::vector<size_t> positions_in(const sapwood_table& table, const Schema& schema);

}  // namespace sapwood::capi
