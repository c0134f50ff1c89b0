#include "support/training.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "serve/predictor.hpp"
#include "support/harness.hpp"
#include "support/rng.hpp"

namespace sapwood::test {
namespace {

double signal(const Table& table, size_t mostly_constant, size_t row) {
  double sum = 0;
  for (size_t column = 0; column < table.columns.size(); ++column) {
    const double x = table.columns[column][row];
    if (is_categorical(table.schema.features[column].kind)) {
      sum += std::sin(2.4 * x);
    } else if (column < 4) {
      sum += std::isnan(x) ? 0.5 : std::sin(x);
    } else if (column % 4 == 0 && column + mostly_constant >= table.columns.size() &&
               !std::isnan(x) && x != 0) {
      sum += std::cos(x + double(column));
    }
  }
  return sum;
}

Problem problem_of(const TableShape& shape, size_t classes, bool weighted, uint64_t seed,
                   double pair_effect) {
  Problem problem{random_table(shape, seed), classes};
  Rng rng(~seed);
  const auto count = static_cast<double>(classes);
  for (size_t row = 0; row < shape.rows; ++row) {
    double y = signal(problem.table, shape.mostly_constant, row) + 0.5 * rng.bell();
    const auto level = [&](size_t i) { return problem.table.columns[shape.numeric + i][row]; };
    if (pair_effect != 0) y += pair_effect * std::sin(1.7 * (level(0) + 1) * (level(1) + 2));
    problem.targets.push_back(classes == 0 ? y
                                           : std::clamp(std::floor(y + count / 2), 0.0, count - 1));
    if (weighted) problem.weights.push_back(0.5 + 2 * rng.uniform());
  }
  return problem;
}

BoostRows rows_of(const Problem& problem, TableSource& source, Range rows) {
  const auto some = [&](const auto& all) {
    return std::span(all).subspan(all.empty() ? 0 : rows.begin, all.empty() ? 0 : rows.size());
  };
  return {{&source},
          {some(problem.targets), some(problem.weights)},
          {some(problem.offsets), some(problem.queries)}};
}

}  // namespace

Problem random_problem(const TableShape& shape, size_t classes, bool weighted, uint64_t seed) {
  return problem_of(shape, classes, weighted, seed, 0);
}

Problem paired_problem(const TableShape& shape, size_t classes, bool weighted, uint64_t seed) {
  return problem_of(shape, classes, weighted, seed, 3);
}

Classes numbered_classes(size_t count) {
  Classes classes{{}, count > 0 ? "int64" : ""};
  for (size_t label = 0; label < count; ++label) classes.labels.push_back(text(label));
  return classes;
}

Binning bin(Context& context, const Table& table, size_t max_bins, size_t batch_rows) {
  MemorySource source(table.view(), batch_rows);
  return choose_binning(context, source, table.schema, {max_bins});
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

namespace {

// `tables` keeps any that are on disk.
Booster booster_on(Context& context, const Problem& problem, const Parameters& parameters,
                   const Share& share, std::deque<BinTable>& tables) {
  const BoostSettings settings = read_boost_settings(
      parameters, {problem.classes, 1, !problem.queries.empty()}, problem.extras);
  const Range rows = share.training.value_or(Range{0, problem.table.rows()});
  const Range held = share.validation.value_or(Range{});
  MemorySource training(problem.table.view(rows), share.batch_rows);
  MemorySource validation(problem.table.view(held), share.batch_rows);
  MemorySource whole(problem.table.view(), share.batch_rows);
  Context alone({.threads = context.threads(), .shortcuts = context.shortcuts()});
  BoostData data{
      binning_for(alone, settings, whole, problem.table.schema, share.earlier, nullptr),
      std::vector(problem.classes > 0, numbered_classes(problem.classes)),
      rows_of(problem, training, rows),
      share.validation ? std::optional(rows_of(problem, validation, held)) : std::nullopt,
      share.earlier};
  if (!share.cache.folders.empty()) {
    data.binning = std::make_shared<Binning>(without_sparse_columns(*data.binning));
    for (Features* own : {&data.training.features, &data.validation.value().features})
      *own = {.binned = &tables.emplace_back(context, *own->source, *data.binning, share.cache)};
  }
  return Booster(context, settings, data, share.device);
}

}  // namespace

Booster make_booster(Context& context, const Problem& problem, const Parameters& parameters,
                     const Share& share) {
  CHECK(share.cache.folders.empty());
  std::deque<BinTable> none;
  return booster_on(context, problem, parameters, share, none);
}

Model train(Context& context, const Problem& problem, const Parameters& parameters,
            const Share& share) {
  std::deque<BinTable> tables;
  Booster booster = booster_on(context, problem, parameters, share, tables);
  while (!booster.finished()) booster.step();
  return booster.model();
}

std::vector<Variant> variants(const TableShape& shape) {
  std::vector<Variant> all;
  const auto add = [&](const char* name, size_t classes, bool weighted,
                       Parameters given) -> Problem& {
    given.insert(
        {{"max_depth", 4}, {"min_samples_leaf", 4}, {"learning_rate", 0.3}, {"random_state", 3}});
    const bool uses_bins = !given.contains("split_method") && given["booster"] != Value("linear");
    if (given["booster"] == Value()) given.erase("booster");
    all.push_back({name, random_problem(shape, classes, weighted, all.size()), given, uses_bins});
    return all.back().problem;
  };
  const auto count_up = [](Problem& problem, double least) -> Problem& {
    for (double& y : problem.targets) y = std::max(std::round(y + 1), least);
    return problem;
  };
  const auto add_queries = [&](Problem& problem) {
    count_up(problem, 0);
    for (uint32_t row = 0; row < shape.rows; ++row) problem.queries.push_back(row / 20);
  };
  std::vector<int> signs(random_table(shape, 0).columns.size());
  signs[0] = 1, signs[1] = -1, signs.back() = shape.mostly_constant > 0;

  add("wide bins", 0, false, {{"max_bins", 600}, {"min_samples_bin", 2}});
  add("pruned", 2, true, {{"min_split_gain", 2.0}, {"prune", true}});
  add("symmetric", 2, false, {{"grow_policy", "symmetric"}, {"max_features_per_level", 0.7}});
  add("symmetric, monotone", 0, true, {{"grow_policy", "symmetric"}, {"subsample", 0.7}})
      .extras.monotone = signs;
  add("monotone", 2, false, {{"max_leaf_nodes", 9}, {"l1_regularization", 0.2}}).extras.monotone =
      signs;
  add("interactions", 0, false, {{"max_features_per_node", 0.8}}).extras.interactions = {
      {0, 1}, {1, 2, 3, 4}};
  add("goss", 3, false, {{"sampling", "goss"}, {"subsample", 0.5}});
  add("mvs", 0, false, {{"sampling", "mvs"}, {"subsample", 0.5}, {"max_features", 0.6}});
  add("dart", 3, true,
      {{"booster", "dart"}, {"drop_rate", 0.6}, {"skip_drop", 0.1}, {"subsample", 0.8}});
  add("friedman", 2, true, {{"criterion", "friedman"}, {"sampling", "mvs"}, {"subsample", 0.6}});
  add("absolute error", 0, false, {{"loss", "absolute_error"}, {"subsample", 0.6}});
  add("huber", 0, true, {{"loss", "huber"}, {"sampling", "goss"}, {"subsample", 0.6}});
  add("quantiles", 0, true, {{"loss", "quantile"}}).extras.quantiles = {0.2, 0.7};
  count_up(add("gamma", 0, false, {{"loss", "gamma"}}), 0.5);
  Problem& exposed = count_up(add("tweedie with offsets", 0, true, {{"loss", "tweedie"}}), 0);
  for (const double weight : exposed.weights) exposed.offsets.push_back(weight / 3);
  add_queries(add("lambdarank", 0, false, {{"metrics", "ndcg@3,map"}}));
  add_queries(add("pairwise", 0, true, {{"loss", "pairwise"}}));
  add("exact", 2, true, {{"split_method", "exact"}, {"subsample", 0.7}, {"max_leaf_nodes", 9}});
  add("exact dart", 0, false, {{"split_method", "exact"}, {"booster", "dart"}, {"drop_rate", 0.6}})
      .extras.monotone = signs;
  add("approx", 2, false, {{"split_method", "approx"}, {"max_bins", 8}});
  add("approx by node", 0, true,
      {{"split_method", "approx"}, {"max_bins", 4}, {"proposal", "node"}});
  add("linear", 3, true, {{"booster", "linear"}, {"l1_regularization", 1.0}});

  add("noise", 2, false, {{"split_noise", 1.0}, {"max_leaf_nodes", 12}});
  add("loud noise, wide bins", 0, true,
      {{"split_noise", 30.0}, {"max_bins", 600}, {"min_samples_bin", 1}});
  add("noise, monotone", 0, false, {{"split_noise", 2.0}, {"leaf_smoothing", 10.0}})
      .extras.monotone = signs;
  add("noise, symmetric", 3, false,
      {{"split_noise", 1.0}, {"grow_policy", "symmetric"}, {"min_samples_leaf", 1}});
  add("noise, symmetric, monotone", 0, true,
      {{"split_noise", 3.0}, {"grow_policy", "symmetric"}, {"subsample", 0.7}})
      .extras.monotone = signs;
  add("smoothing", 0, true, {{"leaf_smoothing", 25.0}, {"loss", "absolute_error"}});

  const auto add_statistics = [&](const char* name, size_t classes, bool weighted,
                                  Parameters given) -> Problem& {
    given["category_statistics"] = true;
    Problem& problem = add(name, classes, weighted, given);
    return problem = paired_problem(shape, classes, weighted, all.size());
  };
  add_statistics("statistics", 2, false, {});
  add_statistics("statistics, symmetric", 3, false,
                 {{"grow_policy", "symmetric"}, {"split_noise", 1.0}});
  add_statistics("statistics, monotone", 0, true, {{"subsample", 0.8}, {"leaf_smoothing", 5.0}})
      .extras.monotone = signs;
  add_statistics("statistics, dart", 0, false, {{"booster", "dart"}, {"drop_rate", 0.6}});

  add("largest step", 2, true, {{"max_delta_step", 0.8}});
  add("largest step, symmetric", 0, false, {{"max_delta_step", 0.8}, {"grow_policy", "symmetric"}});
  for (const char* policy : {"depthwise", "symmetric"}) {
    // No first split gains, if the rows are a multiple of 4.
    Problem& problem = add("exclusive or", 0, false, {{"grow_policy", policy}});
    std::vector<double> bits[2];
    for (size_t row = 0; row < shape.rows; ++row) {
      for (const size_t i : {0, 1}) bits[i].push_back(double(row >> i & 1));
      problem.targets[row] = bits[0][row] != bits[1][row];
    }
    problem.table = {};
    for (const auto& column : bits) problem.table.add(column);
  }

  const auto with_vector_leaves = [](Parameters given) {
    given["multi_strategy"] = "multi_output_tree";
    return given;
  };
  add("vector leaves", 4, true, with_vector_leaves({{"subsample", 0.7}, {"leaf_smoothing", 5.0}}));
  add("vector leaves, dart", 3, false,
      with_vector_leaves({{"booster", "dart"}, {"drop_rate", 0.6}, {"split_method", "exact"}}));
  add("vector leaves, quantiles", 0, false, with_vector_leaves({{"loss", "quantile"}}))
      .extras.quantiles = {0.2, 0.7};
  add("vector leaves, friedman", 3, true,
      with_vector_leaves({{"criterion", "friedman"}, {"sampling", "mvs"}, {"subsample", 0.6}}));
  add_statistics("vector leaves, statistics", 3, false,
                 with_vector_leaves({{"grow_policy", "symmetric"}, {"split_noise", 1.0}}));

  for (const LossDescriptor& loss : all_losses()) {
    const size_t classes = loss.task == LossTask::kBinary       ? 2
                           : loss.task == LossTask::kMulticlass ? 3
                                                                : 0;
    const std::string name(loss.name);
    Problem& problem = add(name.c_str(), classes, true, {{"loss", name}, {"metrics", "loss"}});
    if (loss.uses("quantile")) problem.extras.quantiles = {0.2, 0.7};
    if (loss.task == LossTask::kRanking) add_queries(problem);
    if (!loss.valid_targets(loss.parameter.fixed).contains(-1)) count_up(problem, 0.5);
  }
  return all;
}

bool uses_pairs(const Model& model) {
  for (const Tree& tree : model.trees) {
    for (const Rule& rule : tree.rules()) {
      if (model.input_columns(rule.feature).is_pair()) return true;
    }
  }
  return false;
}

std::vector<double> raw_scores(const Model& model, const TableView& table) {
  Context context({});
  std::vector<double> scores(table.rows * model.outputs());
  Predictor(freeze(model)).predict(context, table, Output::kRawScores, scores);
  return scores;
}

}  // namespace sapwood::test
