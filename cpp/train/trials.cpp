#include "train/trials.hpp"

#include "base/maths.hpp"
#include "learn/target_statistics.hpp"
#include "train/constant_score.hpp"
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

// Vector leaves are the first choice for several classes. With few, a tree for each is tried too.
constexpr size_t kMostClassesApart = 16;

// With more scores than this, vector leaves get fewer rounds and no deeper trees, which bounds the
// model's size. They also get a lower L2 penalty, since a leaf then has few rows of any class.
constexpr double kManyScores = 100;

// A later candidate must lower the loss by this share, divided by the root of the held-out rows.
constexpr double kMargin = 0.3;

// Folds by time never learn from the very latest rows, so a flat loss does not show that there is
// nothing to learn. The last round whose loss is within this share of the least counts as the best.
constexpr double kForwardTolerance = 0.001;

constexpr double kSoaringLoss = 1.25;  // times the least

// std::pow may round differently on another platform.
double power(double base, double exponent) { return exponential(exponent * log_positive(base)); }

double two_digits(double number) {
  char digits[32];
  const char* end =
      std::to_chars(digits, std::end(digits), number, std::chars_format::scientific, 1).ptr;
  std::from_chars(digits, end, number);
  return number;
}

size_t rounded_rounds(double rounds) {
  return static_cast<size_t>(std::max(std::nearbyint(rounds), 1.0));
}

// 0 unless some rounds are for known ids alone.
size_t cold_start_rounds(const Parameters& candidate) {
  const Value given = value_of(candidate, "cold_start_rounds");
  const auto* rounds = std::get_if<int64_t>(&given);
  return rounds && *rounds != kAllRounds ? static_cast<size_t>(*rounds) : 0;
}

Parameters with_cold_start_scaled(Parameters candidate, double factor) {
  if (const size_t rounds = cold_start_rounds(candidate))
    candidate["cold_start_rounds"] = int64_t(rounded_rounds(double(rounds) * factor));
  return candidate;
}

}  // namespace

void Trial::record(size_t round, Parameters& findings) const {
  findings["metric"] = metric;
  findings["score"] = curve.at(round - 1);
  if (constant_score) findings["constant_score"] = *constant_score;
}

Trials::Trials(const TrialRows& rows, std::vector<Validation> folds, bool is_forward)
    : rows_(rows), config_(rows.setup.config), folds_(std::move(folds)), is_forward_(is_forward) {
  Communicator& workers = rows.context.communicator();
  const DataSplit first = rows.setup.split(rows.context, rows.training, folds_.at(0));
  trial_rows_ = count_rows(workers, first.training.set, first.training.rows);
  effective_rows_ = effective_rows(workers, first.training);
  held_out_rows_ = effective_rows(workers, *first.validation) * double(folds_.size());
  scores_ = scores_per_row(first);
  const Schema schema = infer_schema(workers, rows.training, first.training.rows);
  width_ = schema.features.size();
  for (const Feature& feature : schema.features) {
    if (feature.splits_by_subset()) level_counts_.push_back(feature.levels.size());
    has_dates_ |= is_timestamp(feature.kind);
  }
  column_share_ = std::min(1.0, two_digits(std::max(std::sqrt(kFullWidth / double(width_)), 0.1)));
  const auto all_rows = static_cast<double>(rows.all_rows);
  const double work = double(scores_) * (double(width_) * column_share_) *
                      (all_rows + kRowsPerScan) * double(folds_.size() + 1) / 2;
  budget_ = std::nearbyint(
      std::min(std::clamp(kWork / work, kMinBudget, kMaxBudget), std::max(all_rows, 100.0)));
  rate_ = config_.is_auto("learning_rate") ? kTrialRate : config_.untuned().learning_rate;
  picks_vector_leaves_ = config_.is_auto("multi_strategy") && !first.classes.empty() &&
                         first.classes[0].labels.size() > 2;
}

bool Trials::has_vector_leaves(const Parameters& candidate) const {
  return picks_vector_leaves_ ? is_word(candidate.at("multi_strategy"), "multi_output_tree")
                              : config_.untuned().vector_leaves && scores_ > 1;
}

double Trials::budget(const Parameters& candidate) const {
  if (!has_vector_leaves(candidate)) return budget_;
  const double most = kMaxBudget * std::clamp(kManyScores / double(scores_), 0.1, 1.0);
  return std::nearbyint(std::min(2 * budget_, most));
}

const Trial& Trials::first(const Parameters& fixed) {
  Parameters candidate = with(tree_shapes()[0], fixed);
  if (is_word(candidate.at("grow_policy"), "symmetric") && scores_ > 2)
    candidate["max_features_per_level"] = 0.25;
  return trial(std::move(candidate));
}

// The candidates that overfit least come first, and a later one must clearly beat them.
const Trial& Trials::best(const Parameters& fixed) {
  const Trial* best = &first(fixed);
  const auto consider = [&](const Parameters& candidate) {
    if (is_late()) return;
    if (const Trial& next = trial(with(candidate, fixed)); beats(next, *best)) best = &next;
  };
  const std::vector<Parameters> shapes = tree_shapes();
  const Parameters& plain = shapes[0];
  // With many scores, this is also where the first shape is tried on all the columns.
  const bool may_deepen = is_word(plain.at("grow_policy"), "symmetric") &&
                          rows_.all_rows >= kRowsForDepth &&
                          double(best->rounds) * rate_ >= kLearningForDepth &&
                          !(has_vector_leaves(plain) && double(scores_) > kManyScores);
  const Parameters second =
      may_deepen ? with(plain, {{"max_depth", int64_t{8}}, {"l2_regularization", 1.0}}) : plain;
  consider(second);
  for (size_t i = 1; i < shapes.size(); ++i) consider(shapes[i]);
  if (has_dates_) consider(with(best->candidate, {{"trend_interactions", is_forward_}}));
  if (may_use_target_statistics()) {
    consider(with(best->candidate, {{"category_statistics", true}}));
    consider(with(plain, {{"category_statistics", true}}));
  }
  if (picks_vector_leaves_ && scores_ <= kMostClassesApart) {
    const Parameters apart{{"multi_strategy", "one_output_per_tree"s}};
    consider(with(best->candidate, apart));
    if (!has_vector_leaves(best->candidate)) consider(with(second, apart));
  }
  return *best;
}

const Trial& Trials::trial(Parameters candidate) {
  if (has_dates_) candidate.try_emplace("trend_interactions", !is_forward_);
  std::erase_if(candidate, [&](const auto& each) { return !config_.is_auto(each.first); });
  if (const auto found = done_.find(candidate); found != done_.end()) return found->second;
  const size_t least = cold_start_rounds(candidate);
  const double most =
      std::min(std::ceil(budget(candidate) * std::max(kTrialRate / rate_, 1.0)), kMaxRounds);
  return done_.emplace(candidate, run(candidate, rate_, {least, least + size_t(most)}))
      .first->second;
}

Trial Trials::replay(const Trial& other) {
  return run(other.candidate, other.rate, {0, other.rounds, true});
}

Tuning Trials::finish(Trial& best) {
  // A flat curve shows nothing, as when the loss underflows.
  if (!(std::ranges::min(best.curve) < std::ranges::max(best.curve))) return {};

  const double growth = power(double(rows_.all_rows) / double(trial_rows_), kRowsExponent);
  double rate = rate_, rounds = double(best.rounds) * growth;
  if (config_.is_auto("learning_rate")) {
    const double wanted = budget(best.candidate);
    const double affordable = rate * power(rounds / wanted, 1 / kRateExponent);
    rate = two_digits(std::clamp(affordable, kMinRate, kMaxRate));
    if (rate < 0.7 * kTrialRate && !is_late()) {
      Parameters candidate = with_cold_start_scaled(best.candidate, best.rate / rate);
      const size_t least = cold_start_rounds(candidate);
      Trial slow =
          run(std::move(candidate), rate, {least, std::max(size_t(wanted) * 4 / 3, least)});
      if (!is_late()) best = std::move(slow);
    }
    rate = std::max(rate, best.rate);
    rounds = double(best.rounds) * growth * power(best.rate / rate, kRateExponent);
    rounds = std::min(rounds, 2 * wanted);
  }
  const auto count = static_cast<int64_t>(rounded_rounds(rounds));
  Parameters settings = with(with_cold_start_scaled(best.candidate, rounds / double(best.rounds)),
                             {{"learning_rate", rate}, {"n_estimators", count}});
  if (value_of(settings, "cold_start_rounds") == Value(kAllRounds))
    settings["cold_start_rounds"] = count;
  return {std::move(settings), {{"trial_" + best.metric, best.curve}}};
}

// When log loss is near 0, a few misclassified rows decide it, so the margin is wider.
bool Trials::beats(const Trial& trial, const Trial& best) const {
  const double share = best.metric == "log_loss" ? std::min(best.loss, 1.0) : 1;
  const double margin = kMargin / std::sqrt(std::max(held_out_rows_ * share, 1.0));
  return trial.loss < best.loss - std::abs(best.loss) * margin;
}

std::vector<Parameters> Trials::tree_shapes() const {
  const BoostSettings& settings = config_.untuned();
  // The L2 penalty does not shrink a leaf that takes its rows' median, so it needs more rows.
  const auto min_rows = static_cast<int64_t>(
      settings.loss.descriptor->refits_leaves() ? std::min<size_t>(20, trial_rows_ / 4) : 1);
  Parameters symmetric{{"grow_policy", "symmetric"s},  {"max_depth", int64_t{6}},
                       {"max_leaf_nodes", Value()},    {"l2_regularization", 3.0},
                       {"split_noise", 1.0},           {"min_samples_leaf", min_rows},
                       {"max_features", column_share_}};
  // A node of 32 rows or fewer would be free to memorise a column of ids. In a small table, or
  // one whose weight lies in a rare class, leaves must be smaller.
  const bool has_ids = std::ranges::any_of(level_counts_, [](size_t n) { return n > kManyLevels; });
  const auto leaf_rows = int64_t(std::min(has_ids ? 20.0 : 10.0, std::ceil(effective_rows_ / 10)));
  Parameters leafwise{{"grow_policy", "leafwise"s},
                      {"max_depth", Value()},
                      {"max_leaf_nodes", int64_t{rows_.all_rows > 30'000 ? 127
                                                 : rows_.all_rows > 1000 ? 31
                                                                         : 8}},
                      {"leaf_smoothing", 10.0},
                      {"min_samples_leaf", std::max(min_rows, leaf_rows)},
                      {"max_features", column_share_}};
  if (picks_vector_leaves_)
    symmetric["multi_strategy"] = leafwise["multi_strategy"] = "multi_output_tree"s;
  if (has_vector_leaves(symmetric) && double(scores_) > kManyScores) {
    symmetric["l2_regularization"] = two_digits(3 * kManyScores / double(scores_));
    leafwise["l2_regularization"] = two_digits(kManyScores / double(scores_));
  }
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

bool Trials::may_use_target_statistics() const {
  const auto suits = [&](size_t levels) {
    return levels > kManyLevels && levels < trial_rows_ / 2;
  };
  return std::ranges::any_of(level_counts_, suits) && scores_ <= kMostStatisticTargets &&
         config_.untuned().method == SplitMethod::kHist && !config_.constrains_interactions();
}

Trial Trials::run(Parameters candidate, double rate, Limits limits) {
  BoostingConfig config = config_;
  config.set(with(candidate, {{"learning_rate", rate},
                              {"n_estimators", static_cast<int64_t>(limits.most)},
                              {"metrics", Value()}}));
  CrossValidation folds(rows_.context, rows_.setup, config, rows_.training, folds_, kInfinity);
  const Metric& metric = folds.runs()[0].booster().settings().metrics[0];
  const double patience = std::max(kPatience / rate, 10.0);
  const double tolerance = is_forward_ && !limits.replays ? kForwardTolerance : 0;
  Trial trial{.candidate = std::move(candidate), .rate = rate, .metric = metric.name};
  // Folds by time differ in size, and count by their rows.
  const auto mean = [&](const auto& value_of) {
    double sum = 0, weights = 0;
    for (const BoostingRun& run : folds.runs()) {
      const Booster& booster = run.booster();
      const double weight = is_forward_ ? double(booster.validation_targets()->total_rows()) : 1;
      sum += weight * value_of(booster), weights += weight;
    }
    return sum / weights;
  };
  for (bool is_over = false; !is_over;) {
    folds.step();
    const double score = trial.curve.emplace_back(
        mean([](const Booster& each) { return each.metrics()[0].second; }));
    const double loss = metric.higher_is_better ? -score : score;
    const size_t round = trial.curve.size();
    if (round <= std::max<size_t>(limits.least, 1) || loss < trial.loss) trial.loss = loss;
    if (loss <= trial.loss + tolerance * std::abs(trial.loss)) trial.rounds = round;
    rows_.setup.job.progress({round, limits.most, folds.metrics(), true});
    is_over = is_late() || folds.finished() ||
              (limits.replays ? loss > kSoaringLoss * trial.loss
                              : double(round - trial.rounds) >= patience);
  }
  for (const BoostingRun& run : folds.runs()) run.add_predictions(trial.predictions);
  const double constant =
      mean([&](const Booster& each) { return constant_score(rows_.context, each).value_or(kNaN); });
  if (!std::isnan(constant)) trial.constant_score = constant;
  return trial;
}

// If one worker is late, all are.
bool Trials::is_late() const {
  const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - rows_.start;
  return rows_.context.communicator().allreduce_sum(spent.count() >= rows_.seconds) > 0;
}

}  // namespace sapwood::train
