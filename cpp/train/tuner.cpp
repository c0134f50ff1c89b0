#include "train/tuner.hpp"

#include <chrono>

#include "base/maths.hpp"
#include "learn/target_statistics.hpp"
#include "model/fields.hpp"
#include "train/cross_validation.hpp"
#include "train/setting_text.hpp"
#include "train/tuner_rows.hpp"

namespace sapwood::train {
namespace {

using namespace std::string_literals;

constexpr double kTrialRate = 0.2, kMinRate = 0.03, kMaxRate = 0.3;
constexpr double kPatience = 4;  // in rounds times the learning rate

// The best number of rounds grows a little faster than the learning rate falls, and a little slower
// than the number of rows rises.
constexpr double kRateExponent = 1.2, kRowsExponent = 0.75;

// A round costs about trees * columns * (rows + kRowsPerScan). The budget of rounds keeps that cost
// near kWork in all.
constexpr double kRowsPerScan = 20'000, kWork = 4e9, kMinBudget = 300, kMaxBudget = 1500;
constexpr double kMaxRounds = 10'000;  // at a learning rate that the caller gave

constexpr double kFullWidth = 100;  // in a wider table, a tree gets only some of the columns
constexpr size_t kMaxSymmetricWidth = 2000;  // in a wider one, symmetric trees cost too many scans
constexpr size_t kManyLevels = 32;

// Deeper trees are tried with this many rows, if rounds times the learning rate came to this much.
constexpr size_t kRowsForDepth = 10'000;
constexpr double kLearningForDepth = 20;

// A later candidate must lower the loss by this share, divided by the root of the held-out rows.
constexpr double kMargin = 0.3;

// std::pow may round differently on another platform.
double power(double base, double exponent) { return exponential(exponent * log_positive(base)); }

double two_digits(double number) {
  char digits[32];
  const char* end =
      std::to_chars(digits, std::end(digits), number, std::chars_format::scientific, 1).ptr;
  std::from_chars(digits, end, number);
  return number;
}

// `changes` takes precedence.
Parameters with(const Parameters& settings, Parameters changes) {
  changes.insert(settings.begin(), settings.end());
  return changes;
}

struct Trial {
  Parameters candidate;
  double rate, loss;
  size_t rounds;  // the best number
  std::string metric;
  std::vector<double> curve;
  HeldOutPredictions predictions;
};

class Tuner {
 public:
  // `all_rows` is the number that the final fit will learn from.
  Tuner(Context& context, const BoostingSetup& setup, const TrainingSet& training, size_t all_rows,
        std::vector<Validation> folds, double seconds)
      : context_(context),
        setup_(setup),
        config_(setup.config),
        training_(training),
        folds_(std::move(folds)),
        rows_(all_rows),
        seconds_(seconds) {
    Communicator& workers = context.communicator();
    const DataSplit first = setup.split(context, training, folds_.at(0));
    trial_rows_ = count_rows(workers, first.training);
    effective_rows_ = effective_rows(workers, first.training);
    held_out_rows_ = effective_rows(workers, *first.validation) * double(folds_.size());
    scores_ = scores_per_row(first);
    const Schema schema = infer_schema(workers, training, first.training.rows);
    width_ = schema.features.size();
    for (const Feature& feature : schema.features) {
      if (feature.splits_by_subset()) level_counts_.push_back(feature.levels.size());
    }
    column_share_ =
        std::min(1.0, two_digits(std::max(std::sqrt(kFullWidth / double(width_)), 0.1)));
    const double work = double(scores_) * (double(width_) * column_share_) *
                        (double(rows_) + kRowsPerScan) * double(folds_.size() + 1) / 2;
    budget_ = std::nearbyint(
        std::min(std::clamp(kWork / work, kMinBudget, kMaxBudget), std::max(double(rows_), 100.0)));
  }

  Tuning run() {
    const bool picks_rate = config_.is_auto("learning_rate");
    double rate = picks_rate ? kTrialRate : config_.untuned().learning_rate;
    const double most = std::min(std::ceil(budget_ * std::max(kTrialRate / rate, 1.0)), kMaxRounds);
    Trial best = compare_candidates(rate, size_t(most));
    // A flat curve shows nothing, as when the loss underflows.
    if (!(std::ranges::min(best.curve) < std::ranges::max(best.curve))) return {};

    const double growth = power(double(rows_) / double(trial_rows_), kRowsExponent);
    double rounds = double(best.rounds) * growth;
    if (picks_rate) {
      const double affordable = rate * power(rounds / budget_, 1 / kRateExponent);
      rate = two_digits(std::clamp(affordable, kMinRate, kMaxRate));
      if (rate < 0.7 * kTrialRate && !is_late()) {
        Trial slow = run_trial(best.candidate, rate, size_t(budget_) * 4 / 3);
        if (!is_late()) best = std::move(slow);
      }
      rate = std::max(rate, best.rate);
      rounds = double(best.rounds) * growth * power(best.rate / rate, kRateExponent);
      rounds = std::min(rounds, 2 * budget_);
    }
    const auto count = static_cast<int64_t>(std::max(std::nearbyint(rounds), 1.0));
    return {with(best.candidate, {{"learning_rate", rate}, {"n_estimators", count}}),
            {{best.metric, std::move(best.curve)}},
            setup_.calibrate_trial(context_, std::move(best.predictions))};
  }

 private:
  // The candidates that overfit least come first, and a later one must clearly beat them.
  Trial compare_candidates(double rate, size_t rounds) {
    std::optional<Trial> best;
    std::set<Parameters> tried;
    const auto consider = [&](Parameters candidate) {
      std::erase_if(candidate, [&](const auto& each) { return !config_.is_auto(each.first); });
      if (!tried.insert(candidate).second || (best && is_late())) return;
      Trial trial = run_trial(std::move(candidate), rate, rounds);
      if (!best || beats(trial, *best)) best = std::move(trial);
    };
    const std::vector<Parameters> shapes = tree_shapes();
    const Parameters& first = shapes[0];
    const bool is_symmetric = is_word(first.at("grow_policy"), "symmetric");
    consider(is_symmetric && scores_ > 2 ? with(first, {{"max_features_per_level", 0.25}}) : first);
    // With many scores, this is also where the first shape is tried on all the columns.
    const bool may_deepen =
        is_symmetric && rows_ >= kRowsForDepth && double(best->rounds) * rate >= kLearningForDepth;
    consider(may_deepen ? with(first, {{"max_depth", int64_t{8}}, {"l2_regularization", 1.0}})
                        : first);
    for (size_t i = 1; i < shapes.size(); ++i) consider(shapes[i]);
    if (may_use_target_statistics()) {
      consider(with(best->candidate, {{"category_statistics", true}}));
      consider(with(first, {{"category_statistics", true}}));
    }
    return std::move(*best);
  }

  // When log loss is near 0, a few misclassified rows decide it, so the margin is wider.
  bool beats(const Trial& trial, const Trial& best) const {
    const double share = best.metric == "trial_log_loss" ? std::min(best.loss, 1.0) : 1;
    const double margin = kMargin / std::sqrt(std::max(held_out_rows_ * share, 1.0));
    return trial.loss < best.loss - std::abs(best.loss) * margin;
  }

  std::vector<Parameters> tree_shapes() const {
    const BoostSettings& settings = config_.untuned();
    // The L2 penalty does not shrink a leaf that takes its rows' median, so it needs more rows.
    const auto min_rows = static_cast<int64_t>(
        settings.loss.descriptor->refits_leaves() ? std::min<size_t>(20, trial_rows_ / 4) : 1);
    const Parameters symmetric{{"grow_policy", "symmetric"s},  {"max_depth", int64_t{6}},
                               {"max_leaf_nodes", Value()},    {"l2_regularization", 3.0},
                               {"split_noise", 1.0},           {"min_samples_leaf", min_rows},
                               {"max_features", column_share_}};
    // A node of 32 rows or fewer would be free to memorise a column of ids. In a small table, or
    // one whose weight lies in a rare class, leaves must be smaller.
    const bool has_ids =
        std::ranges::any_of(level_counts_, [](size_t n) { return n > kManyLevels; });
    const auto leaf_rows =
        int64_t(std::min(has_ids ? 20.0 : 10.0, std::ceil(effective_rows_ / 10)));
    const Parameters leafwise{{"grow_policy", "leafwise"s},
                              {"max_depth", Value()},
                              {"max_leaf_nodes", int64_t{rows_ > 30'000 ? 127
                                                         : rows_ > 1000 ? 31
                                                                        : 8}},
                              {"leaf_smoothing", 10.0},
                              {"min_samples_leaf", std::max(min_rows, leaf_rows)},
                              {"max_features", column_share_}};
    if (!config_.shape_is_auto()) {
      Parameters own = settings.growth.policy == GrowPolicy::kSymmetric ? symmetric : leafwise;
      for (const char* name : kShapeSettings) own[name] = settings.in_force.at(name);
      return {own};
    }
    const bool allows_symmetric = settings.method == SplitMethod::kHist &&
                                  width_ <= kMaxSymmetricWidth &&
                                  settings.columns_per_node.is_whole();
    if (!allows_symmetric) return {leafwise};
    return {symmetric, leafwise};
  }

  bool may_use_target_statistics() const {
    const auto suits = [&](size_t levels) {
      return levels > kManyLevels && levels < trial_rows_ / 2;
    };
    return std::ranges::any_of(level_counts_, suits) && scores_ <= kMostStatisticTargets &&
           config_.untuned().method == SplitMethod::kHist && !config_.constrains_interactions();
  }

  Trial run_trial(Parameters candidate, double rate, size_t rounds) {
    BoostingConfig config = config_;
    config.set(with(candidate, {{"learning_rate", rate},
                                {"n_estimators", static_cast<int64_t>(rounds)},
                                {"metrics", Value()}}));
    const double patience = std::max(kPatience / rate, 10.0);
    CrossValidation folds(context_, setup_, config, training_, folds_, patience);
    std::vector<double> curve;
    do {
      folds.step();
      curve.push_back(folds.metrics()[0].second);
      setup_.job.progress({curve.size(), rounds, folds.metrics(), true});
    } while (!is_late() && !folds.finished());
    HeldOutPredictions predictions;
    for (const BoostingRun& run : folds.runs()) run.add_predictions(predictions);
    const std::string metric = "trial_" + folds.runs()[0].booster().settings().metrics[0].name;
    return {std::move(candidate),  rate,   folds.best_loss(),
            folds.best_round(),    metric, std::move(curve),
            std::move(predictions)};
  }

  // If one worker is late, all are.
  bool is_late() const {
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start_;
    return context_.communicator().allreduce_sum(spent.count() >= seconds_) > 0;
  }

  Context& context_;
  const BoostingSetup& setup_;
  const BoostingConfig& config_;
  const TrainingSet& training_;
  const std::vector<Validation> folds_;
  const size_t rows_;
  const double seconds_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();

  size_t trial_rows_, scores_, width_;
  double effective_rows_, held_out_rows_;
  std::vector<size_t> level_counts_;  // of the columns that are split by subset
  double column_share_;               // for each tree
  double budget_;                     // of rounds, a whole number
};

}  // namespace

Tuning tune(Context& context, const BoostingSetup& setup) {
  const auto start = std::chrono::steady_clock::now();
  const auto half_the_time_left = [&] {
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
    return (setup.job.max_seconds - spent.count()) / 2;
  };
  const std::optional<TrainingSet>& validation = setup.job.validation;
  const auto [sample, rows] = draw_sample(context, setup);

  // A binned sample has been gathered. Trials on it are quicker on one worker than the exchanges
  // between several would be.
  Communicator& workers = context.communicator();
  std::optional<Context> single;
  if (workers.size() > 1 && sample.bins) {
    Context::Options options = context.options();
    options.communicator = nullptr;
    single.emplace(std::move(options));
  }
  Context& local = single ? *single : context;
  const DataSplit all = setup.split(local, sample, {});
  if (!can_compare(local, all, *setup.config.untuned().loss.descriptor)) return {};
  if (validation)
    return Tuner(context, setup, setup.job.training, rows, {*validation}, half_the_time_left())
        .run();
  if (has_many_duplicates(local, all)) return {};
  Tuning tuning;
  if (workers.rank() == 0) {
    std::vector<Validation> folds = make_folds(local, setup, sample);
    tuning = Tuner(local, setup, sample, rows, std::move(folds), half_the_time_left()).run();
  }
  return tuning_from_bytes(workers.allgather_messages(to_bytes(tuning))[0]);
}

std::string to_bytes(const Tuning& tuning) {
  ByteWriter out;
  write(out, tuning.settings);
  write(out, tuning.history);
  write(out, tuning.calibration);
  write(out, tuning.known_calibration);
  return std::move(out.bytes());
}

Tuning tuning_from_bytes(std::string_view bytes) {
  ByteReader in(bytes);
  return {read_settings(in), read_series<History>(in), read_calibration(in), read_calibration(in)};
}

}  // namespace sapwood::train
