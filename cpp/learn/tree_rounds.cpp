// Boosting rounds that each add one tree for every output, or one with vector leaves for all.
//
// DART (Rashmi and Gilad-Bachrach 2015) first drops some earlier rounds. With k dropped and a
// learning rate r, it then scales them by k / (k + r) and the new trees by 1 / (k + r). Its leaf
// values are multiples of one power of two, the quantum, so that their sums are exact. The scores
// then depend on the model alone, and not on the order of the updates, as a warm start needs.
#include <deque>
#include <map>
#include <numeric>

#include "base/fixed_sum.hpp"
#include "base/portions.hpp"
#include "learn/host_engine.hpp"
#include "learn/rounds.hpp"
#include "learn/sampling.hpp"
#include "learn/stored_trees.hpp"
#include "learn/tree_fitter.hpp"

namespace sapwood {
namespace {

// DART's scores stay exact while they move less than this many times the largest residual.
constexpr double kScoreHeadroom = 4096;

MetricNeeds needs_of_metrics(const BoostSettings& settings) {
  const auto is_curve_in_use = [&](const MetricDescriptor& metric) {
    return std::holds_alternative<CurveArea*>(metric.method) &&
           std::ranges::count(settings.metrics, metric.name, &Metric::name) > 0;
  };
  return {settings.scores_training_rows, std::ranges::any_of(all_metrics(), is_curve_in_use)};
}

std::unique_ptr<Engine> make_engine(const RoundInputs& inputs) {
  if (inputs.device)
    return make_device_engine(*inputs.device, inputs, inputs.settings.growth,
                              needs_of_metrics(inputs.settings));
  return (inputs.settings.uses_bins() ? make_binned_engine : make_sorted_engine)(inputs,
                                                                                 inputs.settings);
}

// Whether a round is quicker with a tree on each thread than with all threads on each tree in turn.
// On a small table, threads that share a tree are busy about 80% of the time, and are at most about
// four times as fast as one.
bool are_better_side_by_side(size_t trees, size_t threads) {
  const double speed_up = double(trees) / double(ceil_div(trees, threads));
  return threads > 1 && speed_up > std::min(0.8 * double(threads), 4.0);
}

// What one thread needs to fit trees beside the others.
struct ThreadFitter {
  ThreadFitter(const RoundInputs& all, Engine& shared)
      : context({.isa = all.context.options().isa,
                 .poll = [&outer = all.context, this] { outer.poll(thread); },
                 .shortcuts = all.context.shortcuts()}),
        engine(shared.for_other_output(context)) {
    if (engine) fitter.emplace(context, all, *engine);
  }

  size_t thread = 0;  // of the outer context, while it fits a tree
  Context context;
  const std::unique_ptr<Engine> engine;
  std::optional<TreeFitter> fitter;
};

class TreeRounds final : public Rounds {
 public:
  explicit TreeRounds(const RoundInputs& inputs)
      : context_(inputs.context),
        settings_(inputs.settings),
        binning_(inputs.binning),
        objective_(inputs.objective),
        targets_(inputs.targets),
        validates_(inputs.validation),
        per_round_(objective_.outputs() / settings_.outputs_per_tree()),
        engine_(make_engine(inputs)),
        fitter_(context_, inputs, *engine_) {
    if (are_better_side_by_side(per_round_, context_.threads())) {
      while (side_by_side_.size() < std::min(per_round_, context_.threads()))
        side_by_side_.emplace_back(inputs, *engine_);
      if (!side_by_side_[0].engine) side_by_side_.clear();
    }
    if (settings_.booster == BoosterKind::kDart) {
      const std::vector<double> start = starting_scores(objective_, targets_);
      const double largest =
          largest_magnitude(context_, start.size(), [&](size_t i) { return start[i]; });
      const double spread = objective_.largest_residual > 0 ? objective_.largest_residual : 1;
      quantum_ = power_of_two(exponent_above(largest + kScoreHeadroom * spread) - 52);
    }
    if (inputs.earlier) trees_ = inputs.earlier->trees;
    start(RowSet::kTraining, targets_);
    if (validates_) start(RowSet::kValidation, *inputs.validation_targets);
  }

  void try_round(size_t round) override {
    drop(round);
    const auto dropped = static_cast<double>(rescaled_.size() / per_round_);
    const double share = 1 / (dropped + settings_.learning_rate);
    TreeFitter::Round own{round, {}, {dropped > 0 ? share : 1, quantum_}};
    const std::vector<GradientBounds> bounds = prepare_gradients(own);
    fit_trees(own, bounds);
    restore({dropped * share, quantum_});
  }

  void keep_round() override {
    for (const Rescaled& each : rescaled_) {
      if (each.index < best_count_) at_best_.try_emplace(each.index, trees_[each.index].values());
      trees_[each.index].replace_values(each.values);
    }
    std::ranges::move(new_trees_, std::back_inserter(trees_));
  }

  std::span<const double> scores(RowSet rows) override { return engine_->scores(rows); }

  DeviceScores* device_scores(RowSet rows, const Targets& targets) override {
    return engine_->device_scores(rows, targets);
  }

  void mark_best() override {
    best_count_ = trees_.size();
    at_best_.clear();
  }

  void fill(Model& model, bool best) const override {
    model.trees.assign(trees_.data(), trees_.data() + (best ? best_count_ : trees_.size()));
    if (!best) return;
    for (const auto& [index, values] : at_best_) model.trees[index].replace_values(values);
  }

 private:
  struct Rescaled {
    size_t index;
    GrownTree grown;
    std::vector<double> values;
  };

  GrownTree grown(const Tree& tree) const {
    return to_grown(tree, binning_, settings_.uses_bins());
  }

  void start(RowSet rows, const Targets& targets) {
    if (targets.has_offsets() || quantum_ > 0) {
      std::vector<double> scores = starting_scores(objective_, targets);
      Rescaling{1, quantum_}.apply(scores);
      engine_->assign_scores(rows, scores);
    }
    for (const Tree& tree : trees_)
      engine_->add_tree(rows, grown(tree), tree.first_output(), tree.values());
  }

  // Also samples the round's rows. The bounds cover all workers.
  std::vector<GradientBounds> prepare_gradients(TreeFitter::Round& round) {
    Communicator& workers = context_.communicator();
    const std::vector<GradientBounds> bounds = allreduce_bounds(
        workers,
        engine_->compute_gradients(random_key(settings_.seed, Purpose::kPairs, round.number)),
        objective_.largest_gradient * targets_.largest_weight(), round.number);

    const RandomKey key = random_key(settings_.seed, Purpose::kRowSample, round.number);
    round.sample = row_sample(key, settings_.row_fraction);
    if (settings_.sampling == Sampling::kUniform) return bounds;
    SampledGradients sampled =
        sample_by_gradient(context_, settings_, targets_, engine_->sampler(), key);
    round.sample = sampled.sample;
    return allreduce_bounds(workers, std::move(sampled.bounds), kInfinity, round.number);
  }

  void fit_trees(const TreeFitter::Round& round, std::span<const GradientBounds> bounds) {
    const size_t width = settings_.outputs_per_tree();
    new_trees_.assign(per_round_, Tree(0, 1));
    const auto fit = [&](TreeFitter& fitter, size_t index) {
      new_trees_[index] = fitter.fit(round, index * width, bounds.subspan(index * width, width));
    };
    if (side_by_side_.empty()) {
      for (size_t index = 0; index < per_round_; ++index) fit(fitter_, index);
      return;
    }
    context_.parallel_for(
        per_round_, per_round_ * targets_.rows() * 50, [&](size_t index, size_t thread) {
          ThreadFitter& own = side_by_side_[side_by_side_.size() == per_round_ ? index : thread];
          own.thread = thread;
          fit(*own.fitter, index);
        });
  }

  // DART's dropout: subtracts some rounds from the training rows' scores.
  void drop(size_t round) {
    rescaled_.clear();
    if (settings_.booster != BoosterKind::kDart) return;
    const RandomKey key = random_key(settings_.seed, Purpose::kDropout, round);
    if (key.draw(kNone) * 0x1p-32 < settings_.skip_drop) return;
    std::vector<uint32_t> rounds(round);
    std::iota(rounds.begin(), rounds.end(), 0);
    std::erase_if(rounds,
                  [&](uint32_t each) { return key.draw(each) * 0x1p-32 >= settings_.drop_rate; });
    keep_portion(rounds, {1, settings_.max_drop}, key);
    for (const size_t each : rounds) {
      for (size_t index = each * per_round_; index < (each + 1) * per_round_; ++index) {
        Rescaled& own =
            rescaled_.emplace_back(Rescaled{index, grown(trees_[index]), trees_[index].values()});
        std::vector<double> negated = own.values;
        Rescaling{-1}.apply(negated);
        engine_->add_tree(RowSet::kTraining, own.grown, trees_[index].first_output(), negated);
      }
    }
  }

  void restore(Rescaling rescaling) {
    for (Rescaled& own : rescaled_) {
      const size_t output = trees_[own.index].first_output();
      std::vector<double> change = own.values;
      rescaling.apply(own.values);
      engine_->add_tree(RowSet::kTraining, own.grown, output, own.values);
      for (size_t id = 0; id < change.size(); ++id) change[id] = own.values[id] - change[id];
      if (validates_) engine_->add_tree(RowSet::kValidation, own.grown, output, change);
    }
  }

  Context& context_;
  const BoostSettings& settings_;
  const Binning& binning_;
  const Objective& objective_;
  const Targets& targets_;
  const bool validates_;
  const size_t per_round_;  // trees
  const std::unique_ptr<Engine> engine_;
  TreeFitter fitter_;
  std::deque<ThreadFitter> side_by_side_;  // one for each tree or thread, or none
  double quantum_ = 0;

  std::vector<Tree> trees_, new_trees_;
  std::vector<Rescaled> rescaled_;  // in the round being tried
  size_t best_count_ = 0;
  std::map<size_t, std::vector<double>> at_best_;  // the values of trees that have changed since
};

}  // namespace

std::unique_ptr<Rounds> make_tree_rounds(const RoundInputs& inputs) {
  return std::make_unique<TreeRounds>(inputs);
}

}  // namespace sapwood
