#include "support/training.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "serve/predictor.hpp"
#include "support/rng.hpp"

namespace sapwood::test {
namespace {

double signal(const Table& table, size_t row) {
  double sum = 0;
  for (size_t column = 0; column < table.columns.size(); ++column) {
    const double x = table.columns[column][row];
    if (is_categorical(table.schema.features[column].kind)) {
      sum += std::sin(2.4 * x);
    } else if (column < 4) {
      sum += std::isnan(x) ? 0.5 : std::sin(x);
    }
  }
  return sum;
}

RawTargets targets_of(const Problem& problem, Range rows) {
  const auto some = [&](std::span<const double> all) {
    return all.empty() ? all : all.subspan(rows.begin, rows.size());
  };
  return {some(problem.targets), some(problem.weights)};
}

}  // namespace

Problem random_problem(const TableShape& shape, size_t classes, bool weighted, uint64_t seed) {
  Problem problem{random_table(shape, seed), classes};
  Rng rng(~seed);
  const auto count = static_cast<double>(classes);
  for (size_t row = 0; row < shape.rows; ++row) {
    const double y = signal(problem.table, row) + 0.5 * rng.bell();
    problem.targets.push_back(classes == 0 ? y
                                           : std::clamp(std::floor(y + count / 2), 0.0, count - 1));
    if (weighted) problem.weights.push_back(0.5 + 2 * rng.uniform());
  }
  return problem;
}

Classes numbered_classes(size_t count) {
  Classes classes{{}, count > 0 ? "int64" : ""};
  for (size_t label = 0; label < count; ++label) classes.labels.push_back(text(label));
  return classes;
}

Binning bin(Context& context, const Table& table, size_t max_bins, size_t batch_rows) {
  MemorySource source(table.view(), batch_rows);
  return choose_binning(context, source, table.schema, max_bins);
}

BinId plain_bin(const BinnedColumn& column, double value) {
  const auto place_in = [&](const auto& sorted) {
    return static_cast<BinId>(std::lower_bound(sorted.begin(), sorted.end(), value) -
                              sorted.begin() + 1);
  };
  if (!column.categorical) return std::isnan(value) ? kMissingBin : place_in(column.cuts);
  const bool known = std::binary_search(column.levels.begin(), column.levels.end(), value);
  return known ? place_in(column.levels) : kMissingBin;
}

Booster make_booster(Context& context, const Problem& problem, const Parameters& parameters,
                     const Share& share) {
  const BoostSettings settings = read_boost_settings(parameters, problem.classes);
  const Range rows = share.training.value_or(Range{0, problem.table.rows()});
  const Range held = share.validation.value_or(Range{});
  MemorySource training(problem.table.view(rows), share.batch_rows);
  MemorySource validation(problem.table.view(held), share.batch_rows);
  const LabelledRows held_rows{validation, targets_of(problem, held)};
  return Booster(context, settings,
                 bin(context, problem.table, settings.max_bins, share.batch_rows),
                 numbered_classes(problem.classes), {training, targets_of(problem, rows)},
                 share.validation ? std::optional(held_rows) : std::nullopt, share.device);
}

Model train(Context& context, const Problem& problem, const Parameters& parameters,
            const Share& share) {
  Booster booster = make_booster(context, problem, parameters, share);
  while (!booster.finished()) booster.step();
  return booster.model();
}

std::vector<double> raw_scores(const Model& model, const TableView& table) {
  Context context({});
  std::vector<double> scores(table.rows * model.outputs());
  Predictor(freeze(model)).predict(context, table, Output::kRawScores, scores);
  return scores;
}

}  // namespace sapwood::test
