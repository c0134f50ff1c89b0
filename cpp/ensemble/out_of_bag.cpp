#include "ensemble/out_of_bag.hpp"

#include <numeric>

#include "base/error.hpp"
#include "ensemble/bags.hpp"
#include "ensemble/router.hpp"

namespace sapwood::ensemble {
namespace {

constexpr size_t kWindowsAtOnce = 1 << 12;

// For each input column, the rise in the tree's error when it is permuted, with all that is derived
// from it. That changes a row's path only from the first node that splits on one of those, so the
// row is rerouted from there.
std::vector<double> rises_in_error(const Problem& problem, const Bags& bags, const Tree& tree,
                                   std::span<const RowId> rows, RandomKey key) {
  std::vector<uint32_t> shuffled(rows.begin(), rows.end());
  shuffle(shuffled, shuffled.size(), key);
  const DerivedFeatures& derived = problem.table.schema.derived;
  std::vector<double> rises(problem.width());
  std::vector<size_t> last_row_seen(problem.width(), rows.size());
  double total = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    const RankedRow own{problem.table.columns, rows[i]};
    const RankedRow other{own.columns, shuffled[i]};
    const NodeId leaf = descend(tree, 0, own);
    const double error = problem.error_at(tree, leaf, own.row);
    const double weight = problem.weight(own.row) / bags.chance_left_out(own.row);
    total += weight;
    for (NodeId id = 0; id != leaf;) {
      const Node node = tree.nodes()[id];
      const InputColumns inputs = derived.inputs_of(tree.rules(node)[0].feature);
      for (const FeatureId input : {inputs.first, inputs.second}) {
        if (input == kNone || std::exchange(last_row_seen[input], i) == i) continue;
        const NodeId end = descend(tree, id, [&](FeatureId f) {
          return (derived.inputs_of(f).contains(input) ? other : own)(f);
        });
        rises[input] += weight * (problem.error_at(tree, end, own.row) - error);
      }
      id = node.first_child + branch_taken(tree, node, own);
    }
  }
  for (double& rise : rises) rise /= total;
  return rises;
}

}  // namespace

// Each row goes through the trees in order on one thread, so any thread count gives the same sums.
void out_of_bag(Context& context, const Problem& problem, const Settings& settings,
                const Model& model, std::span<double> out) {
  const Windows& windows = problem.windows;
  const std::vector<double> sizes = windows.pool_sizes();
  const size_t rows = problem.input_rows(), outputs = model.outputs(),
               width = sizes.size() * outputs;
  if (out.size() != rows * width) fail("the output has the wrong size.");
  std::ranges::fill(out, 0);
  const Bags bags(problem, settings);
  std::vector<double> voters(rows);
  const size_t pieces = context.threads(), work = rows * model.trees.size() * 50;
  context.parallel_for(pieces, work, [&](size_t index, size_t thread) {
    const Range own = piece({0, rows}, index, pieces);
    TreeOutput tree_output(model);
    std::vector<RowId> waiting;
    std::vector<double*> outputs_of;
    for (size_t tree = 0; tree < model.trees.size(); ++tree) {
      const Router router(problem.table, model.trees[tree]);
      const std::vector<RowId> left_out = bags.left_out(tree, own);
      for (const RowId row : left_out) {
        ++voters[row];
        for (size_t w = 0; w < windows.offsets.size(); ++w) {
          waiting.push_back(row * problem.stride + windows.offsets[w]);
          outputs_of.push_back(&out[row * width + windows.pools[w] * outputs]);
        }
        if (waiting.size() < kWindowsAtOnce && row != left_out.back()) continue;
        context.poll(thread);
        router.predict(waiting, tree_output,
                       [&](size_t i, uint32_t k, double x) { outputs_of[i][k] += x; });
        waiting.clear();
        outputs_of.clear();
      }
    }
    for (size_t row = own.begin; row < own.end; ++row) {
      for (size_t k = 0; k < width; ++k) out[row * width + k] /= voters[row] * sizes[k / outputs];
    }
  });
}

std::vector<double> permutation_importances(Context& context, const Problem& problem,
                                            const Settings& settings, const Model& model) {
  const Bags bags(problem, settings);
  std::vector<std::vector<double>> by_tree(model.trees.size());
  const size_t work = by_tree.size() * problem.table.rows * 500;
  context.parallel_for(by_tree.size(), work, [&](size_t tree, size_t) {
    const std::vector<RowId> rows = bags.left_out(tree, {0, problem.input_rows()});
    if (rows.empty()) return;
    by_tree[tree] = rises_in_error(problem, bags, model.trees[tree], rows,
                                   random_key(settings.seed, Purpose::kPermutation, tree));
  });
  std::erase_if(by_tree, [](const auto& rises) { return rises.empty(); });
  std::vector<double> means(problem.table.schema.input_count());
  for (const std::vector<double>& rises : by_tree) {
    for (size_t i = 0; i < means.size(); ++i) means[i] += rises[i] / double(by_tree.size());
  }
  return means;
}

}  // namespace sapwood::ensemble
