// Queries about a model: its columns, classes and history.
#include <algorithm>

#include "capi/model.hpp"

using namespace sapwood;
using namespace sapwood::capi;

static_assert(SAPWOOD_NUMBER == int(ColumnKind::kNumber) &&
              SAPWOOD_TIMESTAMP == int(ColumnKind::kTimestamp) &&
              SAPWOOD_ZONED_TIMESTAMP == int(ColumnKind::kZonedTimestamp) &&
              SAPWOOD_DURATION == int(ColumnKind::kDuration) &&
              SAPWOOD_TEXT == int(ColumnKind::kText) &&
              SAPWOOD_NUMBER_CATEGORY == int(ColumnKind::kNumberCategory) &&
              SAPWOOD_FREE_TEXT == int(ColumnKind::kFreeText) &&
              SAPWOOD_FREE_TEXT == int(kLastColumnKind));

namespace {

template <class T>
const T* item(std::span<const T> items, size_t index) {
  return index < items.size() ? &items[index] : nullptr;
}

const Feature* feature_of(const sapwood_model* model, size_t column) {
  return column < sapwood_model_column_count(model) ? &model->model().schema.features[column]
                                                    : nullptr;
}

std::span<const std::string> levels_of(const sapwood_model* model, size_t column) {
  const Feature* feature = feature_of(model, column);
  return feature ? feature->levels : std::span<const std::string>();
}

std::span<const std::string> labels_of(const sapwood_model* model, size_t target) {
  const Classes* classes = model ? item<Classes>(model->model().classes, target) : nullptr;
  return classes ? classes->labels : std::span<const std::string>();
}

const char* lent(const std::string* value, size_t* length) {
  if (length) *length = value ? value->size() : 0;
  return value ? value->c_str() : nullptr;
}

}  // namespace

const char* sapwood_model_family(const sapwood_model* model) {
  return model ? model->model().family.c_str() : nullptr;
}

size_t sapwood_model_tree_count(const sapwood_model* model) {
  return model ? model->predictor().trees() : 0;
}

size_t sapwood_model_width(const sapwood_model* model, sapwood_output output) {
  const bool is_known = output == SAPWOOD_PREDICTIONS || output == SAPWOOD_RAW_SCORES;
  return model && is_known ? model->predictor().width(to_output(output)) : 0;
}

size_t sapwood_model_column_count(const sapwood_model* model) {
  return model ? model->model().schema.features.size() : 0;
}

int sapwood_model_has_names(const sapwood_model* model) {
  return model && model->model().schema.named;
}

const char* sapwood_model_column_name(const sapwood_model* model, size_t column, size_t* length) {
  return lent(model ? item<std::string>(model->names(), column) : nullptr, length);
}

sapwood_kind sapwood_model_column_kind(const sapwood_model* model, size_t column) {
  const Feature* feature = feature_of(model, column);
  return feature ? static_cast<sapwood_kind>(feature->kind) : -1;
}

sapwood_status sapwood_model_find_column(const sapwood_model* model, const char* name,
                                         size_t length, size_t* column) {
  return guarded([&] {
    const std::vector<std::string>& names = given(model, "model").names();
    const std::string_view wanted = given_text(name, length, "name");
    const auto found = std::ranges::find(names, wanted);
    if (found == names.end()) fail("the model has no column named '", wanted, "'.");
    given(column, "column") = static_cast<size_t>(found - names.begin());
  });
}

size_t sapwood_model_level_count(const sapwood_model* model, size_t column) {
  return levels_of(model, column).size();
}

const char* sapwood_model_level(const sapwood_model* model, size_t column, size_t level,
                                size_t* length) {
  return lent(item(levels_of(model, column), level), length);
}

size_t sapwood_model_class_count(const sapwood_model* model, size_t target) {
  return labels_of(model, target).size();
}

const char* sapwood_model_class(const sapwood_model* model, size_t target, size_t index,
                                size_t* length) {
  return lent(item(labels_of(model, target), index), length);
}

int sapwood_model_needs_offsets(const sapwood_model* model) {
  return model && model->needs_offsets();
}

const double* sapwood_model_history(const sapwood_model* model, const char* name, size_t* count) {
  std::span<const double> figures;
  if (model && name) {
    for (const auto& [own, values] : model->model().history) {
      if (own == name) figures = values;
    }
  }
  if (count) *count = figures.size();
  return figures.data();
}
