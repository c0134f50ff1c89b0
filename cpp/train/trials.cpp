#include "train/trials.hpp"

#include "base/maths.hpp"
#include "train/blend_candidate.hpp"
#include "train/constant_score.hpp"
#include "train/setting_text.hpp"
#include "train/tuned_lists.hpp"
#include "train/tuner_rows.hpp"

namespace sapwood::train {
namespace {

using namespace std::string_literals;

constexpr double kMaxRate = 0.3;
constexpr double kPatience = 4;  // in rounds times the learning rate

// The best number of rounds grows a little faster than the learning rate falls, and a little slower
// than the number of rows rises.
constexpr double kRateExponent = 1.1, kRowsExponent = 0.75;

// A trial's curve is flat around its best round, and stopping too soon costs more than too late.
constexpr double kExtraRounds = 1.15;

// A round costs about trees * columns * (rows + kRowsPerScan). The budget of rounds keeps that cost
// near kWork in all.
constexpr double kRowsPerScan = 20'000, kWork = 4e9, kMinBudget = 300, kMaxBudget = 1500;
constexpr double kLeastBudget = 150;   // below which a lower effort does not cut it
constexpr double kMaxRounds = 10'000;  // at a learning rate that the caller gave

// The fast effort tries leaf-wise trees only if rounds times the learning rate came to this much.
constexpr double kLearningForLeaves = 30;

constexpr int64_t kDepthForCrosses = 5;  // of the symmetric trees that rank them

// With more held-out scores than this there is no blend, since each trial would keep them all.
constexpr double kMostKeptScores = 1 << 21;

// A blend that is too large is made smaller by a higher learning rate, up to this one.
constexpr double kMaxBlendRate = 0.12;

// A blend's candidate has its budget of rounds under this name, which is no setting.
constexpr const char* kBudget = "budget";

// A blend's trial may take this many times the rounds that its members took alone.
constexpr double kMostBlendRounds = 1.3;

// Under max_time, the trials for a blend stop at this share of the time, so that it can be tried.
constexpr double kTimeForMembers = 0.6;

// A later candidate must lower the loss by this share, divided by the root of the held-out rows.
constexpr double kMargin = 0.3;

// Folds by time never learn from the very latest rows, so a flat loss does not show that there is
// nothing to learn. The last round whose loss is within this share of the least counts as the best.
constexpr double kForwardTolerance = 0.001;

constexpr double kSoaringLoss = 1.25;  // times the least

// std::pow may round differently on another platform.
double power(double base, double exponent) { return exponential(exponent * log_positive(base)); }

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

double nodes_of(const Model& model, size_t rounds) {
  double nodes = 0;
  for (const Tree& tree : std::span(model.trees).first(rounds * model.trees_per_round()))
    nodes += double(tree.nodes().size());
  return nodes;
}

// As JSON: the candidate, with a blend as its number of members, and its best score.
std::string describe(const Trial* trial) {
  Parameters fields = trial->candidate;
  fields.erase(kBudget);
  if (fields.contains(kBlendSetting)) fields[kBlendSetting] = int64_t(members_of(fields));
  fields["score"] = trial->curve[trial->rounds - 1];
  return format_object(fields);
}

// The settings that a blend's members get from the winner among single boosters.
Parameters shared_with(const Parameters& winner) {
  Parameters shared;
  for (const char* name : {"multi_strategy", "trend_interactions"}) {
    if (winner.contains(name)) shared[name] = winner.at(name);
  }
  return shared;
}

}  // namespace

void Trial::record(size_t round, Parameters& findings) const {
  findings["metric"] = metric;
  findings["score"] = curve.at(round - 1);
  if (constant_score) findings["constant_score"] = *constant_score;
}

Trials::Trials(const TrialRows& rows, std::vector<Validation> folds, bool is_forward)
    : Trials(rows, rows.setup.split(rows.context, rows.training, folds.at(0)), folds, is_forward) {}

Trials::Trials(const TrialRows& rows, const DataSplit& first_fold, std::vector<Validation>& folds,
               bool is_forward)
    : rows_(rows),
      config_(rows.setup.config),
      effort_(rules_of(config_.untuned().effort)),
      folds_(std::move(folds)),
      is_forward_(is_forward),
      candidates_(config_, {rows.context, rows.training, first_fold, rows.all_rows}) {
  Communicator& workers = rows.context.communicator();
  const TableShape& table = candidates_.table();
  const Subset& held = *first_fold.validation;
  held_out_rows_ = effective_rows(workers, held) * double(folds_.size());
  const size_t held_scores =
      count_rows(workers, held.set, held.rows) * folds_.size() * table.scores;
  keeps_scores_ = effort_.blend_members > 1 && double(held_scores) <= kMostKeptScores;
  const auto all_rows = static_cast<double>(rows.all_rows);
  // The other levels' folds are part of what they spend.
  const double folds_at_auto =
      config_.untuned().effort == Effort::kAuto ? double(folds_.size()) : 1;
  const double work = double(table.scores) * (double(table.width) * candidates_.column_share()) *
                      (all_rows + kRowsPerScan) * (folds_at_auto + 1) / 2;
  budget_ = std::min(std::clamp(kWork / work, kMinBudget, kMaxBudget), std::max(all_rows, 100.0));
  rate_ = config_.is_auto("learning_rate") ? effort_.trial_rate : config_.untuned().learning_rate;
}

double Trials::budget(const Parameters& candidate) const {
  if (candidate.contains(kBudget)) return std::get<double>(candidate.at(kBudget));
  const double scores = double(candidates_.table().scores);
  const double most = kMaxBudget * std::clamp(Candidates::kManyScores / scores, 0.1, 1.0);
  const double usual =
      candidates_.has_vector_leaves(candidate) ? std::min(2 * budget_, most) : budget_;
  return std::nearbyint(std::max(usual * effort_.budget, std::min(usual, kLeastBudget)));
}

// How many more rounds the final fit needs for its rows.
double Trials::growth() const {
  return power(double(rows_.all_rows) / double(candidates_.table().trial_rows), kRowsExponent);
}

double Trials::final_rate(const Trial& trial) const {
  if (!config_.is_auto("learning_rate")) return rate_;
  const double excess = double(trial.rounds) * growth() / budget(trial.candidate);
  const double affordable = trial.rate * power(excess, 1 / kRateExponent);
  return two_digits(std::clamp(affordable, effort_.min_rate, kMaxRate));
}

double Trials::final_rounds(const Trial& trial, double rate) const {
  const double rounds = double(trial.rounds) * growth();
  if (!config_.is_auto("learning_rate")) return rounds;
  return std::min(kExtraRounds * rounds * power(trial.rate / rate, kRateExponent),
                  2 * budget(trial.candidate));
}

const Trial& Trials::first(const Parameters& fixed) {
  return trial(with(candidates_.first(), fixed));
}

const Trial& Trials::best(const Parameters& fixed) {
  if (const auto found = best_.find(fixed); found != best_.end()) return *found->second;
  Pool pool;
  const Trial& winner = best_alone(fixed, pool);
  if (!keeps_scores_ || !config_.untuned().uses_bins() || is_late(kTimeForMembers))
    return *(best_[fixed] = &winner);

  const Parameters shared = shared_with(winner.candidate);
  std::erase_if(pool, [&](const Trial* each) { return shared_with(each->candidate) != shared; });
  for (Parameters candidate : candidates_.for_blend(may_cross())) {
    if (is_late(kTimeForMembers)) break;
    if (has_statistics(winner.candidate)) candidate["category_statistics"] = true;
    pool.push_back(&trial(with(with(candidate, shared), fixed)));
  }
  return *(best_[fixed] = &blend(winner, std::move(pool)));
}

const Trial& Trials::best_alone() {
  Pool tried;
  return best_alone({}, tried);
}

// The candidates that overfit least come first, and a later one must clearly beat them.
const Trial& Trials::best_alone(const Parameters& fixed, Pool& tried) {
  const Trial* best = tried.emplace_back(&first(fixed));
  const auto consider = [&](const Parameters& candidate) {
    if (is_late()) return;
    if (beats(*tried.emplace_back(&trial(with(candidate, fixed))), *best)) best = tried.back();
  };
  const bool is_fast = config_.untuned().effort == Effort::kFast;
  const std::vector<Parameters> shapes = candidates_.shapes();
  const Parameters second = candidates_.second(double(best->rounds) * rate_);
  if (!is_fast) consider(second);
  if (!is_fast || double(best->rounds) * rate_ >= kLearningForLeaves) consider(shapes.back());
  if (candidates_.table().has_dates && !is_fast)
    consider(with(best->candidate, {{"trend_interactions", is_forward_}}));
  if (candidates_.may_use_statistics()) {
    if (!is_fast) consider(with(best->candidate, {{"category_statistics", true}}));
    consider(with(shapes[0], {{"category_statistics", true}}));
  }
  if (candidates_.may_try_tree_per_class() && !is_fast) {
    const Parameters apart{{"multi_strategy", "one_output_per_tree"s}};
    consider(with(best->candidate, apart));
    if (!candidates_.has_vector_leaves(best->candidate)) consider(with(second, apart));
  }
  return *best;
}

bool Trials::may_cross() { return config_.is_auto(kCrossSetting) && !crosses().empty(); }

const CrossSearch& Trials::crosses() {
  if (crosses_) return *crosses_;
  Parameters shape = candidates_.shapes()[0];
  if (!is_none(shape["max_depth"])) shape["max_depth"] = kDepthForCrosses;
  std::erase_if(shape, [&](const auto& each) { return !config_.is_auto(each.first); });
  return crosses_.emplace(rows_.context, rows_.setup, rows_.training, folds_, shape,
                          [&] { return is_late(kTimeForMembers); });
}

// The best blend of the pool's trials, or else the `winner` among them.
const Trial& Trials::blend(const Trial& winner, Pool pool) {
  if (is_late()) return winner;
  const double rate = final_rate(winner), usual_size = effort_.blend_size * winner.nodes;
  const double highest = config_.is_auto("learning_rate") ? std::max(rate, kMaxBlendRate) : rate;
  Pool distinct;
  std::vector<BlendOption> options;
  for (const Trial* each : pool) {
    if (std::ranges::count(distinct, each) > 0) continue;
    distinct.push_back(each), options.push_back({&each->scores, each->nodes});
  }
  const size_t most_members = config_.is_auto(kBlendSetting) ? effort_.blend_members : 1;
  const BlendWeights found = choose_weights(*held_out_loss_, options, most_members,
                                            usual_size * power(highest / rate, kRateExponent));
  if (!(found.loss < winner.loss)) return winner;
  std::vector<WeightedCandidate> members;
  const Trial* member = nullptr;
  double rounds = 0;
  for (size_t i = 0; i < distinct.size(); ++i) {
    if (found.weights[i] == 0) continue;
    member = distinct[i], rounds += double(member->rounds);
    members.push_back({member->candidate, found.weights[i], member->rounds});
  }
  // Prediction takes time by the tree and by the node, so both are bounded.
  const double smaller = (winner.nodes / double(winner.rounds)) / (found.size / rounds);
  const Parameters budget{
      {kBudget, effort_.blend_size * final_rounds(winner, rate) * std::min(smaller, 1.0)}};
  if (members.size() > 1) {
    const Trial& tried = trial(with(blend_of(members, config_.untuned().in_force), budget));
    return beats(winner, tried) ? winner : tried;
  }
  if (!beats(*member, winner)) return winner;
  Trial alone = *member;
  alone.candidate = with(alone.candidate, budget);
  return done_.emplace(alone.candidate, alone).first->second;
}

const Trial& Trials::trial(Parameters candidate) {
  if (candidates_.table().has_dates) candidate.try_emplace("trend_interactions", !is_forward_);
  std::erase_if(candidate, [&](const auto& each) {
    return !config_.is_auto(each.first) && each.first != kBudget;
  });
  if (const auto found = done_.find(candidate); found != done_.end()) return found->second;
  const size_t least = cold_start_rounds(candidate);
  const double slowness = std::max(effort_.trial_rate / rate_, 1.0);
  double most = std::min(std::ceil(budget(candidate) * slowness), kMaxRounds);
  if (const Value blend = value_of(candidate, kBlendSetting); !is_none(blend))
    most = std::ceil(kMostBlendRounds * rounds_of_members(blend));
  Trial done = run(candidate, rate_, {least, least + size_t(most)});
  return *order_.emplace_back(&done_.emplace(candidate, std::move(done)).first->second);
}

Trial Trials::replay(const Trial& other) {
  return run(other.candidate, other.rate, {0, other.rounds, true});
}

Tuning Trials::finish(const Trial& best) {
  // A flat curve shows nothing, as when the loss underflows.
  if (!(std::ranges::min(best.curve) < std::ranges::max(best.curve))) return {};

  const double rate = std::max(final_rate(best), is_late() ? best.rate : 0);
  // If the first round was the best, even that may have been too much.
  const double rounds = best.rounds > 1 ? final_rounds(best, rate) : 1;
  const size_t count = rounded_rounds(rounds);
  Parameters settings =
      with(settings_of(with_cold_start_scaled(best.candidate, rounds / double(best.rounds)), {}),
           {{"learning_rate", rate}, {"n_estimators", int64_t(count)}});
  if (value_of(settings, "cold_start_rounds") == Value(kAllRounds))
    settings["cold_start_rounds"] = int64_t(count);
  if (settings.contains(kBlendSetting))
    settings[kBlendSetting] = with_rounds_shared(settings[kBlendSetting], count);
  return {.settings = std::move(settings),
          .history = {{"trial_" + best.metric, best.curve}},
          .findings = {{"candidates", format_list(order_, describe)}}};
}

// For one fold's trial, or for the final fit.
Parameters Trials::settings_of(Parameters candidate, std::optional<size_t> fold) {
  candidate.erase(kBudget);
  if (const int64_t count = cross_count(candidate))
    candidate[kCrossSetting] = format_crosses(crosses().best(size_t(count), fold));
  return candidate;
}

// When log loss is near 0, a few misclassified rows decide it, so the margin is wider.
bool Trials::beats(const Trial& trial, const Trial& best) const {
  const double share = best.metric == "log_loss" ? std::min(best.loss, 1.0) : 1;
  const double margin = kMargin / std::sqrt(std::max(held_out_rows_ * share, 1.0));
  return trial.loss < best.loss - std::abs(best.loss) * margin;
}

Trial Trials::run(Parameters candidate, double rate, Limits limits) {
  BoostingConfig config = config_;
  config.set({{"learning_rate", rate},
              {"n_estimators", static_cast<int64_t>(limits.most)},
              {"metrics", Value()}});
  std::vector<Parameters> by_fold;
  for (size_t fold = 0; fold < folds_.size(); ++fold)
    by_fold.push_back(settings_of(candidate, fold));
  CrossValidation folds(rows_.context, rows_.setup, config, rows_.training, folds_, kInfinity,
                        by_fold);
  const Metric& metric = folds.runs()[0].booster().settings().metrics[0];
  const double patience =
      std::max(kPatience / rate, 10.0) * std::sqrt(double(members_of(candidate)));
  const double tolerance = is_forward_ && !limits.replays ? kForwardTolerance : 0;
  Trial trial{.candidate = std::move(candidate), .rate = rate, .metric = metric.name};
  // Folds by time differ in size, and count by their rows.
  std::vector<double> weights;
  for (const BoostingRun& run : folds.runs())
    weights.push_back(is_forward_ ? double(run.booster().validation_targets()->total_rows()) : 1);
  const auto mean = [&](const auto& value_of) {
    double sum = 0, total = 0;
    for (size_t i = 0; i < weights.size(); ++i)
      sum += weights[i] * value_of(folds.runs()[i].booster()), total += weights[i];
    return sum / total;
  };
  for (bool is_over = false; !is_over;) {
    folds.step();
    const double score = trial.curve.emplace_back(
        mean([](const Booster& each) { return each.metrics()[0].second; }));
    const double loss = metric.higher_is_better ? -score : score;
    const size_t round = trial.curve.size();
    if (round <= std::max<size_t>(limits.least, 1) || loss < trial.loss) trial.loss = loss;
    if (round == 1 || loss <= trial.loss + tolerance * std::abs(trial.loss)) trial.rounds = round;
    if (keeps_scores_ && trial.rounds == round && !limits.replays) folds.pin_scores();
    rows_.setup.job.progress({round, limits.most, folds.metrics(), true});
    is_over = is_late() || folds.finished() ||
              (limits.replays ? loss > kSoaringLoss * trial.loss
                              : double(round - trial.rounds) >= patience);
  }
  if (keeps_scores_ && !limits.replays) {
    for (const BoostingRun& run : folds.runs()) trial.scores.push_back(run.booster().kept_scores());
    trial.nodes = nodes_of(folds.runs()[0].booster().model(), trial.rounds);
    if (!held_out_loss_) held_out_loss_.emplace(rows_.context, folds, weights);
  }
  // The final fit goes on past the best round, so the last round's errors are more like its own.
  if (keeps_scores_) folds.pin_scores();
  for (const BoostingRun& run : folds.runs()) run.add_predictions(trial.predictions);
  const double constant =
      mean([&](const Booster& each) { return constant_score(rows_.context, each).value_or(kNaN); });
  if (!std::isnan(constant)) trial.constant_score = constant;
  return trial;
}

// If one worker is late, all are.
bool Trials::is_late(double share) const {
  const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - rows_.start;
  return rows_.context.communicator().allreduce_sum(spent.count() >= share * rows_.seconds) > 0;
}

}  // namespace sapwood::train
