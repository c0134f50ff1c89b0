// Schema inference: from what each part of a table holds to the schema that a model keeps.
//
// A table may come in parts, such as batches or the partitions on several workers. Its schema is
// the one that the parts would have if they were joined. So a column that is empty in one part
// takes its kind from the others, and one that is ordered in any part is ordered. Categories are
// sorted, so that the order of the rows does not shape the model.
#pragma once

#include <map>
#include <set>

#include "base/communicator.hpp"
#include "table/schema.hpp"

namespace sapwood::train {

using Levels = std::vector<std::string>;

// What one part of a table holds in one column.
struct ColumnSummary {
  ColumnKind kind = ColumnKind::kNumber;
  // For errors, such as "column 'age' of batch 2 holds int64". It is empty if the part has no value
  // in the column, since its kind is then only a reader's guess.
  std::string description = {};
  Levels levels = {};    // the categories that occur, in any order
  Levels declared = {};  // those that the column's type lists, in its order
  bool ordered = false;  // whether that order runs from lowest to highest
};

struct InferredSchema {
  Schema schema;
  std::set<size_t> declared;  // the features whose levels are those that their type lists
};

class SchemaBuilder {
 public:
  enum class Mode {
    kNew,       // only an ordered column keeps its declared levels
    kDeclared,  // any column does
    kExtend,    // the columns are an earlier model's, and gain new categories after its own
  };

  // A column that gets no summary stays as it is in `columns`. `table` names the table in errors.
  SchemaBuilder(Schema columns, Mode mode, std::string table)
      : schema_(std::move(columns)), mode_(mode), table_(std::move(table)) {}

  const Schema& columns() const { return schema_; }
  Mode mode() const { return mode_; }

  void add(size_t column, ColumnSummary summary);

  // Joins the summaries of all the workers.
  InferredSchema finish(Communicator& workers) &&;

 private:
  struct Column {
    ColumnKind guess;                         // the first part's kind
    std::map<ColumnKind, std::string> kinds;  // with the first description of each
    Levels levels;
    size_t distinct = 0;  // how many levels there were when repeats were last removed
    std::set<Levels> orders;
    bool ordered = false;
  };

  void merge_workers(Communicator& workers);
  Feature feature_of(size_t id, Column& column) const;

  Schema schema_;
  Mode mode_;
  std::string table_;
  std::map<size_t, Column> columns_;
};

// Without repeats. Text is sorted by code point, and numbered categories by value.
Levels sorted_levels(Levels levels, ColumnKind kind);

// The one order of all the lists' levels, and of `others`, that agrees with each list. Throws if
// there is none, or several. `column` names the column in errors.
Levels merged_order(const std::string& column, const std::set<Levels>& lists,
                    const Levels& others = {});

}  // namespace sapwood::train
