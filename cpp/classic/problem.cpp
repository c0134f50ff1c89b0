#include "classic/problem.hpp"

#include <numeric>

#include "base/error.hpp"
#include "base/random.hpp"

namespace sapwood {
namespace {

std::vector<double> usable_weights(std::span<const double> given, double min_mean) {
  if (given.empty()) return {};
  const double largest = std::ranges::max(given);
  double relative_mean = 0;
  for (const double weight : given) relative_mean += weight / largest;
  relative_mean /= static_cast<double>(given.size());
  std::vector<double> weights(given.begin(), given.end());
  if (relative_mean * largest < min_mean) {
    for (double& weight : weights) weight = weight / largest / relative_mean;
  }
  if (std::ranges::all_of(weights, [](double weight) { return weight == 1; })) return {};
  return weights;
}

}  // namespace

double Problem::error_at(const Tree& tree, NodeId node, RowId row, bool absolute) const {
  double error = 0;
  for (uint32_t t = 0; t < targets; ++t) {
    if (classifies) {
      NodeValue top;
      tree.for_each_value(node, [&](uint32_t output, double share) {
        const bool own = first_output[t] <= output && output < first_output[t + 1];
        if (own && share > top.value) top = {output, share};
      });
      error += top.output != output_of(row, t);
    } else {
      const double gap = target(row, t) - tree.value(node, t);
      error += absolute ? magnitude(gap) : gap * gap;
    }
  }
  return error / static_cast<double>(targets);
}

Problem make_problem(std::span<const Classes> classes, LabelledRows rows, TreeExtras extras,
                     double min_mean_weight) {
  const size_t count = rows.table.rows();
  std::vector<size_t> sizes;
  for (const Classes& target : classes) sizes.push_back(target.labels.size());
  if (sizes.empty()) {
    sizes.resize(std::max<size_t>(rows.targets.values.size() / std::max<size_t>(count, 1), 1));
  }
  Context serial({});
  check_targets(serial, rows.targets, count, sizes);
  Problem problem;
  problem.classifies = !classes.empty();
  problem.classes.assign(classes.begin(), classes.end());
  problem.targets = sizes.size();
  problem.first_output = {0};
  for (const size_t size : sizes) {
    problem.first_output.push_back(problem.outputs() + std::max(uint32_t(size), 1u));
  }
  if (const size_t given = extras.class_weights.size(); given > 0) {
    if (!problem.classifies || given != problem.outputs()) fail("each class needs one weight.");
  }
  problem.y = rows.targets.values;
  problem.weights = usable_weights(rows.targets.weights, min_mean_weight);
  problem.extras = std::move(extras);
  return problem;
}

std::vector<uint32_t> assign_folds(const Problem& problem, size_t folds, uint64_t seed) {
  std::vector<uint32_t> rows(problem.input_rows()), fold_of_row(rows.size());
  if (folds > rows.size()) fail("cv is ", folds, ", but there are only ", rows.size(), " samples.");
  std::iota(rows.begin(), rows.end(), 0);
  const RandomKey key = random_key(seed, Purpose::kFolds);
  std::ranges::sort(rows, {}, [&](RowId row) {
    return std::pair(problem.case_of(row * problem.stride).label, key.draw(row));
  });
  for (size_t i = 0; i < rows.size(); ++i) fold_of_row[rows[i]] = static_cast<uint32_t>(i % folds);
  return fold_of_row;
}

}  // namespace sapwood
