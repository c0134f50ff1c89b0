// Single-row prediction. All the memory that a call needs is allocated with the row.
#include <algorithm>

#include "capi/columns.hpp"
#include "capi/model.hpp"

using namespace sapwood;
using namespace sapwood::capi;

struct sapwood_row {
 public:
  explicit sapwood_row(const sapwood_model& model)
      : model_(sapwood_model_retain(&model), sapwood_model_free),
        features_(model.model().schema.features),
        scorer_(model.row_scorer()),
        raw_width_(model.predictor().width(Output::kRawScores)),
        linked_width_(model.predictor().width(Output::kLinked)),
        scratch_(scorer_.scratch_size()) {
    for (FeatureId id = 0; id < features_.size(); ++id) {
      if (is_categorical(features_[id].kind) || scorer_.cells().number(id, 0) != 0)
        converted_.push_back(id);
    }
    offsets_.reserve(raw_width_);
    clear();
  }

  void clear() {
    std::fill_n(scratch_.begin(), features_.size(), kNaN);
    offsets_.clear();
  }

  // `read` converts the caller's value with the model's CellReader.
  template <class Read>
  void set(size_t column, const Read& read) {
    if (column >= features_.size()) [[unlikely]]
      fail("there is no column ", column, ": the model has ", features_.size(), ".");
    const std::optional<double> value = read(scorer_.cells(), static_cast<FeatureId>(column));
    scratch_[column] = value.value_or(kNaN);
    if (!value) [[unlikely]]
      refuse(model_->model().schema.feature(column));
  }

  void set_text(size_t column, const char* value, size_t length) {
    set(column, [&](const CellReader&, FeatureId id) -> std::optional<double> {
      if (!value) return kNaN;
      const std::string_view cell = given_text(value, length, "value");
      const std::optional<double> read = scorer_.read_text(scratch_.data(), id, cell);
      if (!read && is_time(features_[id].kind)) [[unlikely]] {
        scratch_[id] = kNaN;
        refuse_time(features_[id], cell);
      }
      return read;
    });
  }

  template <class T>
  void set_all(const T* values, size_t count) {
    if (count != features_.size()) [[unlikely]]
      fail("the row has ", count, " values, and the model needs ", features_.size(), ".");
    std::ranges::copy(given(values, count, "values"), scratch_.begin());
    const Feature* refused = nullptr;  // throw last, so that no value stays unconverted
    for (const FeatureId id : converted_) {
      const std::optional<double> value = scorer_.cells().number(id, scratch_[id]);
      scratch_[id] = value.value_or(kNaN);
      if (!value && !refused) refused = &features_[id];
    }
    if (refused) [[unlikely]]
      refuse(*refused);
  }

  void set_offsets(std::span<const double> offsets) {
    model_->check_offsets(offsets.size());
    require_usable(offsets, "an offset");
    offsets_.assign(offsets.begin(), offsets.end());
  }

  void predict(Output output, double* out, size_t size) {
    room_for(output == Output::kLinked ? linked_width_ : raw_width_, out, size);
    if (offsets_.empty() && model_->needs_offsets()) model_->check_offsets(0);
    scorer_.score(scratch_.data(), output, out, offsets_.empty() ? nullptr : offsets_.data());
  }

 private:
  [[noreturn]] static void refuse(const Feature& feature) {
    refuse_kind(feature, holds_text(feature.kind) ? ColumnKind::kNumber : ColumnKind::kText);
  }

  const std::unique_ptr<const sapwood_model, void (*)(const sapwood_model*)> model_;
  const CompactList<Feature>& features_;
  const RowScorer& scorer_;
  const size_t raw_width_, linked_width_;
  std::vector<FeatureId> converted_;  // columns of categories or text, and those with an origin
  std::vector<double> scratch_, offsets_;
};

namespace {

template <class Read>
sapwood_status set(sapwood_row* row, size_t column, const Read& read) {
  return guarded([&] { given(row, "row").set(column, read); });
}

sapwood_status set_whole(sapwood_row* row, size_t column, Int128 value) {
  return set(row, column, [=](auto& cells, FeatureId id) { return cells.integer(id, value); });
}

}  // namespace

sapwood_status sapwood_row_new(const sapwood_model* model, sapwood_row** row) {
  return guarded_new(row, [&] { return new sapwood_row(given(model, "model")); });
}

void sapwood_row_free(sapwood_row* row) { delete row; }

void sapwood_row_clear(sapwood_row* row) {
  if (row) row->clear();
}

sapwood_status sapwood_row_set_number(sapwood_row* row, size_t column, double value) {
  return set(row, column, [=](auto& cells, FeatureId id) { return cells.number(id, value); });
}

sapwood_status sapwood_row_set_integer(sapwood_row* row, size_t column, int64_t value) {
  return set_whole(row, column, value);
}

sapwood_status sapwood_row_set_unsigned(sapwood_row* row, size_t column, uint64_t value) {
  return set_whole(row, column, value);
}

sapwood_status sapwood_row_set_text(sapwood_row* row, size_t column, const char* value,
                                    size_t length) {
  return guarded([&] { given(row, "row").set_text(column, value, length); });
}

sapwood_status sapwood_row_set_doubles(sapwood_row* row, const double* values, size_t count) {
  return guarded([&] { given(row, "row").set_all(values, count); });
}

sapwood_status sapwood_row_set_floats(sapwood_row* row, const float* values, size_t count) {
  return guarded([&] { given(row, "row").set_all(values, count); });
}

sapwood_status sapwood_row_set_offsets(sapwood_row* row, const double* offsets, size_t count) {
  return guarded([&] { given(row, "row").set_offsets(given(offsets, count, "offsets")); });
}

sapwood_status sapwood_row_predict(sapwood_row* row, sapwood_output output, double* out,
                                   size_t size) {
  return guarded([&] { given(row, "row").predict(to_output(output), out, size); });
}
