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
#include "learn/blend.hpp"
#include "learn/host_engine.hpp"
#include "learn/rounds.hpp"
#include "learn/sampling.hpp"
#include "learn/stored_trees.hpp"
#include "learn/tree_fitter.hpp"

namespace sapwood {
namespace {

// DART's scores stay exact while they move less than this many times the largest residual.
constexpr double kScoreHeadroom = 4096;

// The arrays of training scores that take turns in the engine: one for each member of a blend, and
// one for their sum if a metric needs it.
size_t score_arrays(const BoostSettings& settings) {
  const size_t members = settings.extras.blend.size();
  return members == 0 ? 1 : members + settings.scores_training_rows;
}

MemoryNeeds memory_needs(const BoostSettings& settings) {
  const auto is_curve_in_use = [&](const MetricDescriptor& metric) {
    return std::holds_alternative<CurveArea*>(metric.method) &&
           std::ranges::count(settings.metrics, metric.name, &Metric::name) > 0;
  };
  const size_t arrays = score_arrays(settings);
  return {settings.scores_training_rows, std::ranges::any_of(all_metrics(), is_curve_in_use),
          arrays > 1 ? arrays : 0};
}

// One engine serves all the members of a blend.
std::unique_ptr<Engine> make_engine(const RoundInputs& inputs,
                                    std::span<const BoostSettings> members) {
  size_t slots = 0;
  int64_t min_leaf_rows = kLargestInteger;
  for (const BoostSettings& member : members) {
    slots = std::max(slots, most_slots(member.growth));
    min_leaf_rows = std::min(min_leaf_rows, member.growth.min_leaf_rows);
  }
  if (inputs.device)
    return make_device_engine(*inputs.device, inputs, slots, memory_needs(inputs.settings));
  return inputs.settings.uses_bins() ? make_binned_engine(inputs, min_leaf_rows)
                                     : make_sorted_engine(inputs, inputs.settings);
}

std::deque<TreeFitter> make_fitters(Context& context, const RoundInputs& inputs,
                                    std::span<const BoostSettings> members, Engine& engine) {
  std::deque<TreeFitter> fitters;
  for (const BoostSettings& member : members) fitters.emplace_back(context, inputs, member, engine);
  return fitters;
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
  ThreadFitter(const RoundInputs& all, std::span<const BoostSettings> members, Engine& shared)
      : context({.isa = all.context.options().isa,
                 .poll = [&outer = all.context, this] { outer.poll(thread); },
                 .shortcuts = all.context.shortcuts()}),
        engine(shared.for_other_output(context)) {
    if (engine) fitters = make_fitters(context, all, members, *engine);
  }

  size_t thread = 0;  // of the outer context, while it fits a tree
  Context context;
  const std::unique_ptr<Engine> engine;
  std::deque<TreeFitter> fitters;  // by member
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
        members_(settings_of_members(settings_)),
        schedule_(settings_.extras.blend),
        engine_(make_engine(inputs, members_)),
        fitters_(make_fitters(context_, inputs, members_, *engine_)) {
    if (are_better_side_by_side(per_round_, context_.threads())) {
      while (side_by_side_.size() < std::min(per_round_, context_.threads()))
        side_by_side_.emplace_back(inputs, members_, *engine_);
      if (!side_by_side_[0].engine) side_by_side_.clear();
    }
    if (settings_.booster == BoosterKind::kDart) {
      const std::vector<double> start = starting_scores(objective_, targets_);
      const double largest =
          largest_magnitude(context_, start.size(), [&](size_t i) { return start[i]; });
      const double spread = objective_.largest_residual > 0 ? objective_.largest_residual : 1;
      quantum_ = power_of_two(exponent_above(largest + kScoreHeadroom * spread) - 52);
    }
    start(RowSet::kTraining, targets_);
    if (validates_) start(RowSet::kValidation, *inputs.validation_targets);
    if (const size_t arrays = score_arrays(settings_); arrays > 1) {
      for (size_t index = 0; index < arrays; ++index) engine_->save_scores(index);
    }
    if (inputs.earlier) resume(inputs.earlier->trees);
  }

  void try_round(size_t round) override {
    switch_scores(schedule_.next());
    drop(round);
    const auto dropped = static_cast<double>(rescaled_.size() / per_round_);
    const double share = 1 / (dropped + settings_.learning_rate);
    TreeFitter::Round own{round, {}, {dropped > 0 ? share : 1, quantum_}, weight()};
    const std::vector<GradientBounds> bounds = prepare_gradients(own);
    fit_trees(own, bounds);
    restore({dropped * share, quantum_});
    add_to_sum(new_trees_);
  }

  void keep_round() override {
    for (const Rescaled& each : rescaled_) {
      if (each.index < best_count_) at_best_.try_emplace(each.index, trees_[each.index].values());
      trees_[each.index].replace_values(each.values);
    }
    std::ranges::move(new_trees_, std::back_inserter(trees_));
    schedule_.advance();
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
  }

  void resume(std::span<const Tree> earlier) {
    trees_.assign(earlier.begin(), earlier.end());
    for (size_t index = 0; index < trees_.size(); ++index) {
      const Tree& tree = trees_[index];
      switch_scores(schedule_.next());
      add(RowSet::kTraining, tree, unweighted(tree.values(), weight()));
      if (validates_) add(RowSet::kValidation, tree, tree.values());
      if ((index + 1) % per_round_ == 0) schedule_.advance();
    }
    add_to_sum(trees_);
  }

  void add(RowSet rows, const Tree& tree, std::span<const double> values) {
    engine_->add_tree(rows, grown(tree), tree.first_output(), values);
  }

  // Of the member whose turn it is.
  double weight() const {
    return settings_.extras.blend.empty() ? 1 : settings_.extras.blend[schedule_.next()].weight;
  }

  // In a blend, the engine's training scores are those of one member. Its validation scores are
  // always those of the sum.
  void switch_scores(size_t array) {
    if (array == score_array_) return;
    engine_->save_scores(std::exchange(score_array_, array));
    engine_->load_scores(array);
  }

  void add_to_sum(std::span<const Tree> trees) {
    if (score_arrays(settings_) == members_.size()) return;
    switch_scores(members_.size());
    for (const Tree& tree : trees) add(RowSet::kTraining, tree, tree.values());
  }

  // Also samples the round's rows. The bounds cover all workers.
  std::vector<GradientBounds> prepare_gradients(TreeFitter::Round& round) {
    Communicator& workers = context_.communicator();
    const std::vector<GradientBounds> bounds = allreduce_bounds(
        workers,
        engine_->compute_gradients(random_key(settings_.seed, Purpose::kPairs, round.number)),
        objective_.largest_gradient * targets_.largest_weight(), round.number);

    const RandomKey key = random_key(settings_.seed, Purpose::kRowSample, round.number);
    const BoostSettings& member = members_[schedule_.next()];
    round.sample = row_sample(key, member.row_fraction);
    if (member.sampling == Sampling::kUniform) return bounds;
    SampledGradients sampled =
        sample_by_gradient(context_, member, targets_, engine_->sampler(), key);
    round.sample = sampled.sample;
    return allreduce_bounds(workers, std::move(sampled.bounds), kInfinity, round.number);
  }

  void fit_trees(const TreeFitter::Round& round, std::span<const GradientBounds> bounds) {
    const size_t width = settings_.outputs_per_tree();
    const size_t member = schedule_.next();
    new_trees_.assign(per_round_, Tree(0, 1));
    const auto fit = [&](TreeFitter& fitter, size_t index) {
      new_trees_[index] = fitter.fit(round, index * width, bounds.subspan(index * width, width));
    };
    if (side_by_side_.empty()) {
      for (size_t index = 0; index < per_round_; ++index) fit(fitters_[member], index);
      return;
    }
    context_.parallel_for(
        per_round_, per_round_ * targets_.rows() * 50, [&](size_t index, size_t thread) {
          ThreadFitter& own = side_by_side_[side_by_side_.size() == per_round_ ? index : thread];
          own.thread = thread;
          fit(own.fitters[member], index);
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
  const size_t per_round_;                    // trees
  const std::vector<BoostSettings> members_;  // one, unless it is a blend
  BlendSchedule schedule_;
  size_t score_array_ = 0;  // the one that the engine holds
  const std::unique_ptr<Engine> engine_;
  std::deque<TreeFitter> fitters_;         // by member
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
