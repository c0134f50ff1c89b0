#include "learn/objective.hpp"

#include "base/error.hpp"
#include "base/find_first.hpp"
#include "data/bin_table.hpp"
#include "learn/loss_kernels.hpp"
#include "learn/ranking.hpp"
#include "learn/residuals.hpp"

namespace sapwood {
namespace {

Link link_of(const LossSettings& loss) {
  if (loss.goal.classes > 0 && loss.goal.targets > 1) return Link::kLogisticEach;
  return loss.parameters.size() > 1 ? Link::kSorted : loss.descriptor->link;
}

double largest_residual(Context& context, const Targets& targets, std::span<const double> centres) {
  double largest = 0;
  for (size_t output = 0; output < centres.size(); ++output) {
    const Residuals residuals(context, targets, output);
    const auto centred = [&](size_t row) { return residuals(row) - centres[output]; };
    largest = larger(largest, largest_magnitude(context, targets.rows(), centred));
  }
  return largest;
}

}  // namespace

Objective make_objective(Context& context, const Targets& targets, LossSettings settings,
                         const Model* earlier) {
  const LossDescriptor& loss = *settings.descriptor;
  const Link link = link_of(settings);
  Objective objective{std::move(settings), link};
  if (loss.has_kernel()) objective.kernel = static_cast<size_t>(&loss - all_losses().data());
  objective.parameters.resize(objective.outputs(), objective.parameters[0]);
  check_domain(context, objective, targets, "y");
  // Imported quantiles may be unsorted, and are sorted from here on.
  const auto suits = [&](Link had) {
    return had == link || (had == Link::kIdentity && link == Link::kSorted);
  };
  if (earlier && (!suits(earlier->link) || earlier->outputs() != objective.outputs())) {
    fail("warm_start cannot go on: the loss or the targets need other outputs than the model has.");
  }
  objective.base_scores =
      earlier ? earlier->base_scores : loss.base_scores(context, targets, objective);
  if (loss.task == LossTask::kRegression && loss.link == Link::kIdentity)
    objective.largest_residual = largest_residual(context, targets, objective.base_scores);
  loss.set_scales(context, targets, objective);
  return objective;
}

void check_domain(Context& context, const Objective& objective, const Targets& targets,
                  std::string_view name) {
  const auto offsets = targets.offsets();
  if (!offsets.empty() && offsets.size() != objective.outputs() * targets.rows()) {
    fail("offset must have ", objective.outputs(), " for each row: one for each raw score.");
  }
  const TargetRange valid = objective.valid_targets();
  const auto y = targets.values();
  const size_t bad = find_first(context, y.size(), [&](size_t i) { return !valid.contains(y[i]); });
  if (bad == y.size()) return;
  fail(name, " holds ", y[bad], " in row ", targets.first_row() + bad % targets.rows(),
       ", but it must be ", valid.words, ", under loss='", objective.descriptor->name, "'.");
}

std::vector<double> starting_scores(const Objective& objective, const Targets& targets) {
  std::vector<double> scores;
  scores.reserve(objective.outputs() * targets.rows());
  for (size_t output = 0; output < objective.outputs(); ++output) {
    for (size_t row = 0; row < targets.rows(); ++row) {
      scores.push_back(objective.base_scores[output] + targets.offset(output, row));
    }
  }
  return scores;
}

std::vector<GradientBounds> bounds_of(std::span<const Gradient> gradients, size_t outputs) {
  std::vector<GradientBounds> bounds;
  for (size_t output = 0; output < outputs; ++output) {
    GradientBounds bound;
    const size_t rows = gradients.size() / outputs;
    for (const Gradient& each : gradients.subspan(output * rows, rows))
      bound = bound.joined(GradientBounds::of(each));
    bounds.push_back(bound);
  }
  return bounds;
}

std::vector<GradientBounds> gradients_on_host(Context& context, const Objective& objective,
                                              const Targets& targets,
                                              std::span<const double> scores,
                                              std::span<Gradient> gradients, RandomKey key) {
  const size_t rows = targets.rows(), outputs = objective.outputs();
  if (const auto* on_host = std::get_if<HostGradients*>(&objective.descriptor->gradients)) {
    (*on_host)(objective, targets, scores, gradients);
    return bounds_of(gradients, outputs);
  }
  if (std::holds_alternative<RankingLoss>(objective.descriptor->gradients)) {
    ranking_gradients(context, pair_settings(objective, key), targets, scores, gradients);
    return bounds_of(gradients, outputs);
  }
  const auto kernels = context.kernels<LossKernels>();
  const size_t block_rows = block_rows_for(context, rows), blocks = ceil_div(rows, block_rows);
  std::vector<GradientBounds> bounds(blocks * outputs + outputs);
  context.parallel_for(blocks, rows * outputs, [&](size_t block, size_t) {
    const Range some = run(block, block_rows, rows);
    kernels.gradients(objective.kernel,
                      {objective.kernel_scale(), outputs, rows, some.size(), &scores[some.begin],
                       &targets.values()[some.begin],
                       targets.weighted() ? &targets.weights()[some.begin] : nullptr,
                       &gradients[some.begin], objective.parameters.data(), targets.stride()},
                      &bounds[block * outputs]);
  });
  for (size_t i = outputs; i < bounds.size(); ++i) {
    bounds[i % outputs] = bounds[i % outputs].joined(bounds[i]);
  }
  bounds.resize(outputs);
  return bounds;
}

std::vector<GradientBounds> allreduce_bounds(Communicator& workers,
                                             std::vector<GradientBounds> bounds, double limit,
                                             size_t round) {
  std::vector<int64_t> all;
  for (const GradientBounds& own : bounds) all.insert(all.end(), {own.g, own.h});
  workers.allreduce_max(all);
  for (size_t k = 0; k < bounds.size(); ++k) {
    bounds[k] = {static_cast<uint32_t>(all[2 * k]), static_cast<uint32_t>(all[2 * k + 1])};
    if (!(bits_as<float>(bounds[k].g) < limit && bits_as<float>(bounds[k].h) < kInfinity))
      diverge(round);
  }
  return bounds;
}

void diverge(size_t round) {
  fail("training diverged in round ", round + 1,
       ". Lower learning_rate, or raise l2_regularization or min_child_weight.");
}

}  // namespace sapwood
