// Synthetic training problems, and helpers that fit boosters to them.
#pragma once

#include "learn/booster.hpp"
#include "support/tables.hpp"

namespace sapwood::test {

struct Problem {
  Table table;
  size_t classes = 0;  // 0 for regression
  std::vector<double> targets = {};
  std::vector<double> weights = {};
  BoostExtras extras = {};
  std::vector<double> offsets = {};  // for one output
  std::vector<uint32_t> queries = {};
};

// The targets depend on the first few numeric columns, on every categorical one, and on noise.
Problem random_problem(const TableShape& shape, size_t classes, bool weighted, uint64_t seed);

// They also depend on the first two categorical columns jointly.
Problem paired_problem(const TableShape& shape, size_t classes, bool weighted, uint64_t seed);

Classes numbered_classes(size_t count);

Binning bin(Context& context, const Table& table, size_t max_bins = 255,
            size_t batch_rows = kOneBatch);

BinId plain_bin(const BinnedColumn& column, double value);

struct Share {
  size_t batch_rows = kOneBatch;
  std::optional<Range> training = {};  // all the rows, if not given
  std::optional<Range> validation = {};
  Device* device = nullptr;
  const Model* earlier = nullptr;
  CacheOptions cache = {};  // only `train` puts the bins on disk
};

// Bins the whole table, so that workers with different shares have the same binning.
Booster make_booster(Context& context, const Problem& problem, const Parameters& parameters,
                     const Share& share = {});

Model train(Context& context, const Problem& problem, const Parameters& parameters,
            const Share& share = {});

// One combination of boosting settings. Together the variants cover every setting.
struct Variant {
  std::string name;
  Problem problem;
  Parameters parameters;
  bool uses_bins = true;
};

// Each 20 consecutive rows form a query.
std::vector<Variant> variants(const TableShape& shape);

// Whether any rule tests a derived column of two columns.
bool uses_pairs(const Model& model);

std::vector<double> raw_scores(const Model& model, const TableView& table);

}  // namespace sapwood::test
