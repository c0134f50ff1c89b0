// Schema inference: from what each part of a table holds to the schema that a model keeps.
//
// A table may come in parts, such as batches or the partitions on several workers. Its schema is
// the one that the parts would have if they were joined. So a column that is empty in one part
// takes its kind from the others, and one that is ordered in any part is ordered. Categories are
// sorted, so that the order of the rows does not shape the model.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "base/communicator.hpp"
#include "model/calendar.hpp"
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
  // Whether the column's type or the caller says that its text is categories, and nothing else.
  bool is_categories = false;
  DateOrder date_order = DateOrder::kUnknown;  // of times that the front end has read from text
  std::vector<int64_t> counts = {};            // of text: the rows of each of `levels`
  bool is_abridged = false;  // whether `levels` has only enough to show that it is free text
};

// What inference looks for in the columns of text that are not declared to be categories.
struct Detection {
  struct Columns {
    bool any = false;             // whether to judge each column by its values
    std::set<size_t> named = {};  // those that the caller says are of this kind
  };

  Columns dates = {};
  Columns free_text = {};
};

struct InferredSchema {
  Schema schema;
  std::set<size_t> declared;       // the features whose levels are those that their type lists
  std::set<size_t> detected = {};  // those whose text was found to be more than categories
  std::map<size_t, TimeZone> zones = {};  // of the zoned times among those
};

class SchemaBuilder {
 public:
  enum class Mode {
    kNew,       // only an ordered column keeps its declared levels
    kDeclared,  // any column does
    kExtend,    // the columns are an earlier model's, and gain new categories after its own
  };

  // A column stays as it is in `columns` if it gets no summary, or is there a time or free text.
  // `table` names the table in errors.
  SchemaBuilder(Schema columns, Mode mode, std::string table, Detection detection = {})
      : schema_(std::move(columns)),
        mode_(mode),
        table_(std::move(table)),
        detection_(std::move(detection)) {}

  const Schema& columns() const { return schema_; }
  Mode mode() const { return mode_; }

  void add(size_t column, ColumnSummary summary);

  // For a table that was summarized before the job began. It replaces any summaries so far.
  void copy_summaries(const SchemaBuilder& other) { columns_ = other.columns_; }

  // Joins the summaries of all the workers.
  InferredSchema finish(Communicator& workers) &&;

 private:
  struct Column {
    ColumnKind guess;                         // the first part's kind
    std::map<ColumnKind, std::string> kinds;  // with the first description of each
    Levels levels;
    size_t distinct = 0;  // how many levels there were when repeats were last removed
    std::set<Levels> orders;
    bool ordered = false, is_categories = false;
    DateOrder date_order = DateOrder::kUnknown;
    std::unordered_map<uint64_t, int64_t> counts = {};  // by a level's hash, if it may be free text
    bool is_abridged = false;

    std::vector<int64_t> counts_of(const Levels& some) const;
  };

  void compact(size_t id, Column& column) const;
  void merge_workers(Communicator& workers);
  Feature feature_of(size_t id, Column& column) const;
  void detect_kind(size_t id, const Column& column, Feature& feature, InferredSchema& found) const;

  Schema schema_;
  Mode mode_;
  std::string table_;
  Detection detection_;
  std::map<size_t, Column> columns_;
};

// Without repeats. Text is sorted by code point, and numbered categories by value.
Levels sorted_levels(Levels levels, ColumnKind kind);

// The one order of all the lists' levels, and of `others`, that agrees with each list. Throws if
// there is none, or several. `column` names the column in errors.
Levels merged_order(const std::string& column, const std::set<Levels>& lists,
                    const Levels& others = {});

}  // namespace sapwood::train
