// A column as the caller gave it, and as a model reads it.
#pragma once

#include <memory>
#include <optional>

#include "table/cell_reader.hpp"
#include "train/training_set.hpp"

namespace sapwood::capi {

// A view, and whatever it needs kept alive. Copies share their values.
struct Cells {
  ColumnView view;
  std::shared_ptr<const void> owner = {};
};

struct Levels {
  std::vector<std::string> names;
  bool declared = false;  // whether the caller listed them, and so gave them an order
  bool ordered = false;   // whether that order runs from lowest to highest
};

struct Column {
  std::optional<std::string> name;
  ColumnKind kind = ColumnKind::kNumber;
  Cells cells;                                // for text: indices into `levels`, or -1
  std::shared_ptr<const Levels> levels = {};  // null unless it is text
  bool is_categories = false;  // whether the caller said that its text is nothing else
  std::shared_ptr<const TimeZone> zone = {};
};

// `lengths` may be null. `what` names the values in errors.
Column text_column(std::span<const char* const> values, const size_t* lengths,
                   std::string_view what);
Column dictionary_column(std::span<const int32_t> codes, std::span<const char* const> levels,
                         const size_t* lengths, std::string_view what);

// A copy of the given rows, which must be in ascending order.
Cells some_rows(const ColumnView& view, std::span<const RowId> rows);

std::optional<size_t> first_gap(const Column& column, size_t rows);

// Whether any row holds a number. A text column's codes count as numbers.
bool has_values(const ColumnView& view, size_t rows);

// The column's kind, and the categories that occur in the selected rows with their counts. They are
// in any order, and spelt as Python spells them.
train::ColumnSummary levels_seen(const Column& column, size_t rows, const train::RowMask& mask);

// A column's *form* is its 64-bit integer type, or kFloat64 for any type that a double holds
// exactly. Workers can merge their samples of a column only if they hold it in the same form.
inline ValueType form_of(const ColumnView& view) {
  return view.has_wide_integers() ? view.type : ValueType::kFloat64;
}

// A copy in another form, which must hold the values at least as precisely as a double.
Cells in_form(const ColumnView& view, size_t rows, ValueType form);

// Converts a column to what the core reads for this feature. Throws if the kinds differ.
Cells conform(const Column& column, size_t rows, const Schema& schema, FeatureId id,
              const CellReader& reader);

// A copy of a column of times in a coarser unit, of `tick` nanoseconds.
Cells in_ticks(const ColumnView& view, size_t rows, int64_t tick);

const char* phrase(ColumnKind kind);
[[noreturn]] void refuse_kind(const Feature& feature, ColumnKind found);
[[noreturn]] void refuse_time(const Feature& feature, std::string_view value);

// Throws unless each number is a valid target or offset.
void require_usable(std::span<const double> numbers, const char* what);

}  // namespace sapwood::capi
