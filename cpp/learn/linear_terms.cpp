#include "learn/linear_terms.hpp"

#include "base/error.hpp"
#include "base/maths.hpp"

namespace sapwood {
namespace {

constexpr size_t kRunRows = 1024, kFeaturesPerTask = 8;
constexpr double kLargestValue = 1e100;

void add_value(const Feature& feature, Term* terms, RowId row, double value) {
  if (is_categorical(feature.kind)) {
    const LevelId level = level_of(value, feature.levels.size());
    if (level != kNone) terms[level].rows.push_back(row);
  } else if (value != value) {
    terms[1].rows.push_back(row);
  } else if (magnitude(value) > kLargestValue) {
    fail("column '", feature.name, "' holds ", value,
         ", and booster='linear' needs values of at most 1e100 in size.");
  } else if (value != 0) {
    terms[0].rows.push_back(row), terms[0].values.push_back(value);
  }
}

}  // namespace

LinearTerms::LinearTerms(Context& context, TableSource& source, const Schema& schema) : firsts{0} {
  for (const Feature& feature : schema.features) {
    firsts.push_back(firsts.back() + (is_categorical(feature.kind) ? feature.levels.size() : 2));
  }
  terms.resize(firsts.back());
  scan_checked(source, {0, schema.features.size()}, [&](const TableView& batch, size_t first_row) {
    context.for_each_run(
        schema.features.size(), kFeaturesPerTask, batch.rows, [&](Range features, size_t) {
          for (size_t id = features.begin; id < features.end; ++id) {
            const Feature feature = schema.feature(id);
            const ColumnView& view = batch.columns[id];
            const bool skips = view.sparse && feature.origin == 0 && !is_categorical(feature.kind);
            check_stored_rows(view, batch.rows);
            const size_t count = skips ? view.stored : batch.rows;
            for (size_t index = 0; index < ceil_div(count, kRunRows); ++index) {
              const Range some = run(index, kRunRows, count);
              double values[kRunRows];
              read_values(skips ? view.stored_values() : view, some, feature.origin, values);
              for (size_t i = some.begin; i < some.end; ++i) {
                add_value(feature, terms.data() + firsts[id],
                          RowId(first_row + (skips ? view.stored_row(i) : i)),
                          values[i - some.begin]);
              }
            }
          }
        });
  });
  for (Term& term : terms) {
    if (term.values.size() == source.rows()) term.rows.clear();
    term.rows.shrink_to_fit(), term.values.shrink_to_fit();
  }
}

}  // namespace sapwood
