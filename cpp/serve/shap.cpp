#include "serve/shap.hpp"

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "serve/features.hpp"
#include "serve/inputs.hpp"
#include "serve/shap_block.hpp"
#include "serve/shap_layout.hpp"
#include "serve/tree_output.hpp"

namespace sapwood {
namespace {

constexpr size_t kBlockBytes = 16 << 20;  // rows that need more come in smaller blocks
constexpr size_t kWaveBytes = 2 << 20;    // of sums, for each thread

const Model& additive(const Model& model) {
  if (!is_additive(model)) fail("SHAP needs a model whose scores are a sum of its trees.");
  return model;
}

size_t count_background(const ShapPlan& plan, std::span<const TableView> batches) {
  size_t rows = 0;
  for (const TableView& batch : batches) rows += batch.rows;
  if (!batches.empty() && rows == 0) fail("the background has no rows.");
  require_memory(12.0 * double(rows) * double(plan.inputs.size()), "the background");
  return rows;
}

// The number of results for each row.
size_t checked_width(const Model& model, const TableView& table, bool interactions,
                     std::span<double> out) {
  const size_t features = model.schema.features.size();
  const size_t width = features * (interactions ? features : 1) * model.outputs();
  if (out.size() != table.rows * width) fail("the output has the wrong size.");
  return width;
}

// By input and row.
std::vector<double> read_inputs(const ShapPlan& plan, std::span<const TableView> batches,
                                size_t rows) {
  std::vector<double> values(plan.inputs.size() * rows);
  size_t first = 0;
  for (const TableView& batch : batches) {
    check_table(plan.model, batch);
    for (size_t index = 0; index < ceil_div(batch.rows, FeatureRun::kMostRows); ++index) {
      const Range some = run(index, FeatureRun::kMostRows, batch.rows);
      FeatureRun reader(plan.model, batch, some);
      for (size_t input = 0; input < plan.inputs.size(); ++input)
        reader.read(plan.inputs[input], &values[input * rows + first + some.begin]);
    }
    first += batch.rows;
  }
  return values;
}

// The state of one call. A task adds one group of trees to the sums of one block of rows. After
// each wave of tasks, every block's groups are added up in order.
class Explanation {
 public:
  Explanation(Context& context, const ShapPlan& plan, const TableView& table, bool interactions)
      : context_(context),
        plan_(plan),
        model_(plan.model),
        table_(table),
        route_(context.kernels<ShapRouteKernel>()),
        single_row_(context.kernels<ShapSingleRowKernel>()),
        many_rows_(context.kernels<ShapManyRowsKernel>()),
        has_interactions_(interactions),
        columns_(plan.features.size()),
        sums_per_output_(plan.sums_per_output(interactions)),
        sums_per_row_(sums_per_output_ * model_.outputs()),
        groups_(plan.groups(interactions)),
        block_rows_(block_rows()),
        stride_(stride_for(block_rows_)),
        threads_(context.threads()) {
    check_table(model_, table);
  }

  void read_background(std::span<const TableView> batches) {
    background_rows_ = count_background(plan_, batches);
    background_terms_.resize(model_.slopes.size());
    for (const TableView& batch : batches) {
      check_table(model_, batch);
      for (size_t index = 0; index < ceil_div(batch.rows, kShapRows); ++index) {
        context_.poll();
        const Range rows = run(index, kShapRows, batch.rows);
        ShapBlock& block = background_.emplace_back(plan_, rows.size());
        block.read(batch, rows);
        for_each_slope(
            block, [&](size_t, size_t slope, double term) { background_terms_[slope] += term; });
      }
    }
  }

  void fill(std::span<double> out) {
    const size_t width = checked_width(model_, table_, has_interactions_, out);
    if (out.empty()) return;
    const size_t blocks = ceil_div(table_.rows, block_rows_), size = sums_per_row_ * stride_;
    const size_t tasks = context_.threads() * std::max<size_t>(kWaveBytes / (8 * size + 8), 1);
    const size_t wave = std::min(ceil_div(tasks, groups_), blocks);
    require_memory(8.0 * double(wave * groups_) * double(size), "the sums of SHAP values");
    Buffer<double> sums(wave * groups_ * size);
    const size_t work = block_rows_ * plan_.edges * std::max<size_t>(background_rows_, 1);
    for (size_t first = 0; first < blocks; first += wave) {
      const size_t count = std::min(wave, blocks - first);
      const auto rows = [&](size_t block) { return run(first + block, block_rows_, table_.rows); };
      context_.parallel_for(count * groups_, count * (work + size), [&](size_t task, size_t id) {
        add_group(id, rows(task / groups_), task % groups_, sums.span().subspan(task * size, size));
      });
      context_.parallel_for(count, count * block_rows_ * width, [&](size_t block, size_t) {
        double* const total = sums.data() + block * groups_ * size;
        for (size_t group = 1; group < groups_; ++group) {
          for (size_t i = 0; i < size; ++i) total[i] += total[group * size + i];
        }
        for (size_t i = 0; i < rows(block).size(); ++i) {
          write_row(total, i, out.subspan((rows(block).begin + i) * width, width));
        }
      });
    }
  }

 private:
  struct ThreadState {
    size_t id;
    ShapBlock block;
    ShapRouter known, unknown;
    Buffer<char> scratch;
    size_t first_row = ~size_t{0};  // in the block
  };

  size_t block_rows() const {
    const size_t fits = kBlockBytes / (8 * sums_per_row_ + shap_scratch_bytes(plan_.most_depth, 1));
    const size_t most = std::clamp<size_t>(fits / kShapLanes * kShapLanes, 1, kShapRows);
    return std::clamp<size_t>(table_.rows, 1, most);
  }

  // The offset of the rows' sums for one column. Indices past the last column are for pairs.
  size_t place(size_t output, size_t index) const {
    return (output * sums_per_output_ + index) * stride_;
  }

  // Calls visit(row, slope, term), where `slope` is an index into the model's slopes.
  template <class Visit>
  void for_each_slope(const ShapBlock& block, const Visit& visit) const {
    for (size_t slope = 0; slope < model_.slopes.size(); ++slope) {
      const auto feature = static_cast<FeatureId>(slope / model_.outputs());
      for (size_t i = 0; i < block.size() && model_.slopes[slope] != 0; ++i) {
        visit(i, slope, linear_term(model_.slopes[slope], block.row(i)(feature)));
      }
    }
  }

  void add_group(size_t id, Range rows, size_t group, std::span<double> sums) {
    if (!threads_[id]) {
      threads_[id].emplace(
          ThreadState{id,
                      {plan_, block_rows_},
                      {plan_, route_},
                      {plan_, route_},
                      Buffer<char>(shap_scratch_bytes(plan_.most_depth, stride_))});
    }
    ThreadState& thread = *threads_[id];
    if (thread.first_row != rows.begin) thread.block.read(table_, rows);
    thread.first_row = rows.begin;
    std::ranges::fill(sums, 0.0);
    const Range trees = piece({0, plan_.trees.size()}, group, groups_);
    for (size_t tree = trees.begin; tree < trees.end; ++tree) add_tree(thread, tree, sums.data());
    if (group > 0) return;
    for_each_slope(thread.block, [&](size_t i, size_t slope, double term) {
      const size_t column = plan_.input_of_feature[slope / model_.outputs()];
      sums[place(slope % model_.outputs(), column) + i] +=
          references() * term - background_terms_[slope];
    });
  }

  // The number of background rows that the sums are over, or 1 for path-dependent values.
  double references() const { return static_cast<double>(std::max<size_t>(background_rows_, 1)); }

  void add_tree(ThreadState& thread, size_t tree, double* sums) {
    const bool votes = model_.blend == Blend::kVote;
    const size_t rows = thread.block.size();
    const Routes known = thread.known.route(tree, thread.block);
    for (size_t i = 0; votes && known.shared && i < rows; ++i) {
      add_correction(thread.known.vote_correction(tree, thread.block, i), references(), {i, i + 1},
                     sums);
    }
    if (background_.empty()) walk_tree(thread, tree, known, {}, 0, {}, sums);
    for (const ShapBlock& others : background_) {
      const Routes unknown = thread.unknown.route(tree, others);
      for (size_t i = 0; i < others.size(); ++i) {
        const HybridRoutes hybrid = plan_.trees[tree].joint_tests.empty()
                                        ? HybridRoutes{}
                                        : thread.known.route_hybrid(tree, thread.block, others, i);
        walk_tree(thread, tree, known, unknown, i, hybrid, sums);
        if (votes && unknown.shared) {
          add_correction(thread.unknown.vote_correction(tree, others, i), -1, {0, rows}, sums);
        }
      }
    }
  }

  void walk_tree(ThreadState& thread, size_t index, Routes known, Routes unknown,
                 size_t background_row, HybridRoutes hybrid, double* sums) {
    const TreePlan& tree = plan_.trees[index];
    for (const TreePlan::Term& term : tree.terms) {
      for (const QuadraturePoints& points : plan_.quadratures.at(term.points)) {
        context_.poll(thread.id);
        const ShapWalk job{
            .edges = tree.edges.data(),
            .joint_tests = tree.joint_tests.empty() ? nullptr : tree.joint_tests.data(),
            .leaves = tree.leaves.data() + term.leaves.begin,
            .leaves_end = tree.leaves.data() + term.leaves.end,
            .points = &points,
            .known = known,
            .rows = thread.block.size(),
            .unknown = unknown,
            .background_row = background_row,
            .hybrid = hybrid,
            .singles = sums + place(term.output, 0),
            .interactions = has_interactions_ ? sums + place(term.output, columns_) : nullptr,
            .stride = stride_,
            .depth = tree.depth,
            .scratch = thread.scratch.data()};
        ShapManyRowsKernel::accepts(job) ? many_rows_.walk(job) : single_row_.walk(job);
      }
    }
  }

  // A value that needs all of n columns to be known gives 1 / n of itself to each, and 1 / (n - 1)
  // to each pair's interaction.
  void add_correction(const VoteCorrection& correction, double times, Range rows,
                      double* sums) const {
    const auto count = static_cast<double>(correction.columns.size());
    for (size_t k = 0; k < correction.by_output.size(); ++k) {
      const auto add = [&](size_t index, double among) {
        for (size_t i = rows.begin; i < rows.end; ++i) {
          sums[place(k, index) + i] += times * correction.by_output[k] / among;
        }
      };
      for (const uint32_t column : correction.columns) {
        add(column, count);
        for (const uint32_t other : correction.columns) {
          if (has_interactions_ && other < column)
            add(columns_ + pair_index(column, other), count - 1);
        }
      }
    }
  }

  // Calls visit(column, share) for each input column that gets some of a player's value.
  template <class Visit>
  void for_each_credited(size_t player, const Visit& visit) const {
    const InputColumns inputs = model_.input_columns(plan_.features[player]);
    visit(inputs.first, inputs.is_pair() ? 0.5 : 1);
    if (inputs.is_pair()) visit(inputs.second, 0.5);
  }

  void write_row(const double* sums, size_t row, std::span<double> out) const {
    const size_t features = model_.schema.features.size(), outputs = model_.outputs();
    std::ranges::fill(out, 0.0);
    for (size_t i = 0; i < columns_; ++i) {
      for_each_credited(i, [&](size_t column, double share) {
        for (size_t k = 0; k < outputs; ++k) {
          double own = share * sums[place(k, i) + row] / references();
          if (!has_interactions_) {
            out[column * outputs + k] += own;
            continue;
          }
          const auto add = [&](size_t j, double value) {
            for_each_credited(j, [&](size_t other, double its_share) {
              out[(column * features + other) * outputs + k] += its_share * value;
            });
          };
          for (size_t j = 0; j < columns_; ++j) {
            if (j == i) continue;
            const double half = share * sums[place(k, columns_ + pair_index(i, j)) + row] / 2;
            add(j, half);
            own -= half;
          }
          add(i, own);
        }
      });
    }
  }

  Context& context_;
  const ShapPlan& plan_;
  const Model& model_;
  const TableView& table_;
  const ShapRouteKernel route_;
  const ShapSingleRowKernel single_row_;
  const ShapManyRowsKernel many_rows_;
  const bool has_interactions_;
  const size_t columns_, sums_per_output_, sums_per_row_;
  const size_t groups_, block_rows_, stride_;
  std::vector<std::optional<ThreadState>> threads_;
  std::vector<ShapBlock> background_;
  size_t background_rows_ = 0;
  std::vector<double> background_terms_;  // by slope: their sum
};

}  // namespace

bool is_additive(const Model& model) {
  return model.parts.empty() && model.blend != Blend::kMedian;
}

std::vector<double> expected_scores(const Model& model) {
  return mean_over_leaves(additive(model));
}

Explainer::Explainer(Context& context, FrozenModel model)
    : model_(std::move(model)), plan_(context, additive(*model_)) {}

void Explainer::values(Context& context, const TableView& table,
                       std::span<const TableView> background, std::span<double> out) const {
  Explanation explanation(context, plan_, table, false);
  explanation.read_background(background);
  explanation.fill(out);
}

void Explainer::interactions(Context& context, const TableView& table,
                             std::span<double> out) const {
  Explanation explanation(context, plan_, table, true);
  explanation.read_background({});
  explanation.fill(out);
}

bool Explainer::runs_on_gpu() const { return explains_on_gpu(plan_); }

void Explainer::on_gpu(Context& context, FunctionRef<void(const DeviceShapJob&)> explain,
                       const TableView& table, std::span<const TableView> background,
                       bool interactions, std::span<double> out) const {
  if (interactions && !background.empty()) fail("interaction values take no background.");
  require_columns(table.columns.size(), model_->schema);
  checked_width(*model_, table, interactions, out);
  const size_t rows = count_background(plan_, background);
  const bool in_place = background.size() == 1 && background[0].on_device;
  if (in_place) require_columns(background[0].columns.size(), model_->schema);
  const auto values = in_place ? std::vector<double>() : read_inputs(plan_, background, rows);
  const ShapLayout layout = layout_of(plan_, interactions, rows > 0);
  const auto poll = [&] { context.poll(); };
  explain({*model_, layout, table, in_place ? &background[0] : nullptr, values, rows, out, poll});
}

}  // namespace sapwood
