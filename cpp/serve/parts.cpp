#include "serve/parts.hpp"

#include <string_view>
#include <unordered_map>

#include "base/buffer.hpp"

namespace sapwood {
namespace {

constexpr size_t kChunkCells = 1 << 22, kLeastChunkRows = 2048;

LevelMap level_ids(const Feature& whole, const Feature& part) {
  std::unordered_map<std::string_view, LevelId> known;
  for (LevelId id = 0; id < part.levels.size(); ++id) known.emplace(part.levels[id], id);
  LevelMap ids;
  for (LevelId id = 0; id < whole.levels.size() && ids.size() < known.size(); ++id) {
    if (const auto found = known.find(whole.levels[id]); found != known.end())
      ids.emplace(id, found->second);
  }
  return ids;
}

ColumnView view_of(const double* values) {
  return {.values = {reinterpret_cast<const char*>(values), sizeof(double)}};
}

}  // namespace

RecodedLevels recoded_levels(const Model& whole, const Part& part) {
  RecodedLevels ids;
  for (size_t i = 0; i < part.inputs.size(); ++i) {
    const Feature& own = part.model->schema.features[i];
    if (!is_categorical(own.kind)) continue;
    const Feature& shared = whole.schema.features[part.inputs[i] + part.windows.offsets[0]];
    if (shared.kind == ColumnKind::kFreeText) continue;
    if (own.levels != shared.levels || (own.ordered && !shared.ordered))
      ids[i] = level_ids(shared, own);
  }
  return ids;
}

std::vector<FeatureId> categories_of_free_text(const Model& whole, const Part& part) {
  std::vector<FeatureId> features;
  for (FeatureId i = 0; i < part.inputs.size(); ++i) {
    if (part.model->schema.features[i].kind != ColumnKind::kText) continue;
    const size_t column = part.inputs[i] + part.windows.offsets[0];
    if (whole.schema.features[column].kind == ColumnKind::kFreeText) features.push_back(i);
  }
  return features;
}

// Some rows, with the outputs that the parts have given for them so far.
class PartsPredictor::Chunk {
 public:
  Chunk(const PartsPredictor& owner, const TableView& table, Range rows)
      : owner_(owner), rows_(rows.size()), outputs_(owner.outputs_ * rows_) {
    for (const ColumnView& column : table.columns) columns_.push_back(column.from(rows.begin));
  }

  void run(Context& context, size_t index) {
    const Windows& windows = owner_.model_.parts[index].windows;
    const Predictor& predictor = owner_.predictors_[index];
    const std::vector<double> sizes = windows.pool_sizes();
    const size_t width = predictor.width(Output::kLinked), count = sizes.size() * width;
    double* const first = &outputs_[written_ * rows_];
    std::vector<double> answers(rows_ * width);
    for (size_t window = 0; window < windows.offsets.size(); ++window) {
      predictor.predict(context, input(index, window), Output::kLinked, answers);
      const size_t pool = windows.pools[window];
      for (size_t k = 0; k < width; ++k) {
        double* const column = first + (pool * width + k) * rows_;
        for (size_t i = 0; i < rows_; ++i) column[i] += answers[i * width + k] / sizes[pool];
      }
    }
    for (size_t k = 0; k < count; ++k) columns_.push_back(view_of(first + k * rows_));
    written_ += count;
  }

  // A part's input at one window. The view is valid until the next call.
  TableView input(size_t index, size_t window) {
    const Part& part = owner_.model_.parts[index];
    TableView table{rows_, {}};
    for (const size_t input : part.inputs) {
      table.columns.push_back(columns_[input + part.windows.offsets[window]]);
    }
    recoded_.clear();
    for (const auto& [feature, ids] : owner_.level_ids_[index]) {
      std::vector<double>& values = recoded_.emplace_back(rows_);
      read_values(table.columns[feature], {0, rows_}, 0, values.data());
      for (double& value : values) value = recoded(ids, value);
      table.columns.edit(feature) = view_of(values.data());
    }
    const auto& [features, cells] = owner_.text_levels_[index];
    for (const FeatureId feature : features) {
      std::vector<std::string_view> texts(rows_);
      read_texts(table.columns[feature], {0, rows_}, texts.data());
      std::vector<double>& values = recoded_.emplace_back();
      for (const std::string_view text : texts)
        values.push_back(text.data() ? *cells->text(feature, text) : kNaN);
      table.columns.edit(feature) = view_of(values.data());
    }
    return table;
  }

  double output(size_t column, size_t row) const { return outputs_[column * rows_ + row]; }

 private:
  const PartsPredictor& owner_;
  const size_t rows_;
  std::vector<ColumnView> columns_;
  std::vector<double> outputs_;  // by column
  size_t written_ = 0;
  std::vector<std::vector<double>> recoded_;
};

PartsPredictor::PartsPredictor(const Model& model) : model_(model) {
  for (const Part& part : model.parts) {
    predictors_.emplace_back(part.model);
    outputs_ += part.width();
    level_ids_.push_back(recoded_levels(model, part));
    TextLevels& own =
        text_levels_.emplace_back(TextLevels{categories_of_free_text(model, part), {}});
    if (!own.features.empty()) own.cells.emplace(part.model->schema);
  }
}

size_t PartsPredictor::trees() const {
  size_t trees = 0;
  for (size_t i = predictors_.size() - model_.last_parts().size(); i < predictors_.size(); ++i) {
    trees += predictors_[i].trees();
  }
  return trees;
}

void PartsPredictor::for_each_chunk(Context& context, const TableView& table, size_t parts,
                                    FunctionRef<void(Chunk&, Range)> visit) const {
  const size_t length = std::max(kChunkCells / outputs_, kLeastChunkRows);
  require_memory(8.0 * double(outputs_) * double(std::min(length, table.rows)), "the outputs");
  for (size_t index = 0; index < ceil_div(table.rows, length); ++index) {
    const Range rows = run(index, length, table.rows);
    Chunk chunk(*this, table, rows);
    for (size_t part = 0; part < parts; ++part) chunk.run(context, part);
    visit(chunk, rows);
  }
}

void PartsPredictor::predict(Context& context, const TableView& table,
                             std::span<double> out) const {
  const size_t width = model_.outputs(), terms = std::max(model_.averaged_parts, 1u);
  for_each_chunk(context, table, predictors_.size(), [&](Chunk& chunk, Range rows) {
    for (size_t i = 0; i < rows.size(); ++i) {
      for (size_t k = 0; k < width; ++k) {
        double sum = 0;
        for (size_t term = terms; term > 0; --term) {
          sum += chunk.output(outputs_ - term * width + k, i);
        }
        out[(rows.begin + i) * width + k] = model_.base_scores[k] + sum / double(terms);
      }
    }
  });
}

void PartsPredictor::apply(Context& context, const TableView& table, std::span<NodeId> out) const {
  const size_t first = predictors_.size() - model_.last_parts().size(), width = trees();
  for_each_chunk(context, table, predictors_.size() - 1, [&](Chunk& chunk, Range rows) {
    for (size_t index = first, column = 0; index < predictors_.size(); ++index) {
      const size_t count = predictors_[index].trees();
      std::vector<NodeId> leaves(rows.size() * count);
      predictors_[index].apply(context, chunk.input(index, 0), leaves);
      for (size_t i = 0; i < rows.size(); ++i) {
        std::copy_n(leaves.data() + i * count, count,
                    out.data() + (rows.begin + i) * width + column);
      }
      column += count;
    }
  });
}

}  // namespace sapwood
