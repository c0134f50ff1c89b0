#include "train/tuner.hpp"

#include "base/maths.hpp"
#include "learn/device.hpp"
#include "model/fields.hpp"
#include "train/cold_start.hpp"
#include "train/related_rows.hpp"
#include "train/setting_text.hpp"
#include "train/trials.hpp"
#include "train/tuned_lists.hpp"
#include "train/tuner_rows.hpp"

namespace sapwood::train {
namespace {

using namespace std::string_literals;

// Stricter folds replace those in use if the settings chosen on these cost this much on those.
constexpr double kHarm = 0.02, kHarmIfUnclear = 0.1;

// The next rows may well be like those of the folds in use. So the stricter folds' choice may cost
// only this many times as much there, unless it costs little.
constexpr double kMostRegret = 2.5, kSmallRegret = 0.05;

// Groups of which fewer held-out rows than this have a row to learn from are apart already.
constexpr double kLeastOverlap = 0.2;

constexpr size_t kBlocks = 25;      // of neighbouring rows
constexpr double kKnownWeight = 2;  // of the loss on known ids, against that on new ones

// By what share a loss exceeds the best.
double excess(double loss, double best) { return best > 0 ? loss / best - 1 : 0; }

Tuning untuned(std::string reason) { return {.findings = {{"no_trials", std::move(reason)}}}; }

// One way to hold rows out, and its trials.
struct Scheme {
  TrainingSet set;  // the sample, with the groups and the time that the folds honour
  Parameters findings;
  Trials trials;
};

// Held-out errors, and the folds that they come from.
struct Errors {
  const Scheme* scheme;
  Trial trial;
  size_t round;  // whose score counts
};

// Chooses the folds along with the settings. It starts from those that the caller's groups and time
// call for, and tests each sign of related rows: the settings that these folds pick are tried on
// folds that keep such rows apart. Only if they do harm there do those folds take over.
class Tuner {
 public:
  Tuner(const TrialRows& rows, const TuningSample& sample) : rows_(rows), sample_(sample) {}

  Tuning run(const RelatedRows& found) {
    TrainingSet set = sample_.set;
    set.weights_are_counts = found.weights_are_counts;
    Parameters findings;
    if (set.groups) findings["groups"] = "given"s;
    if (set.time) findings["time"] = "given"s;
    const bool is_by_date = found.order && found.order->kind == OrderKind::kSortedDates;
    if (is_by_date) apply(*found.order, set, findings);
    current_ = &add_scheme(std::move(set), std::move(findings));
    if (found.order && !is_by_date) test_order(*found.order);
    if (found.groups && overlap(found.groups->numbers) >= kLeastOverlap) test_groups(*found.groups);
    return finish();
  }

 private:
  Scheme& add_scheme(TrainingSet set, Parameters findings) {
    std::vector<Validation> folds = make_folds(rows_.context, rows_.setup, set, sample_);
    findings["validation"] = validation_name(set, rows_.setup.validation_mode);
    findings["folds"] = std::ssize(folds);
    int64_t held_out = 0;
    for (const Validation& fold : folds)
      held_out += std::ranges::count(std::get<FoldMask>(fold).held_out, 1);
    findings["held_out_rows"] = std::min(held_out, int64_t(set.rows()));
    Trials trials(rows_, std::move(folds), set.time.has_value());
    return schemes_.emplace_back(std::move(set), std::move(findings), std::move(trials));
  }

  void apply(const RowOrder& order, TrainingSet& set, Parameters& findings) const {
    std::vector<uint32_t> times = selected_rows({}, sample_.binned.rows());
    const BinTable& bins = *sample_.binned.bins->table;
    if (order.follows_dates())
      std::ranges::copy(bins_of(bins, column_of(bins.binning(), order.column)), times.begin());
    if (order.kind == OrderKind::kNeighbours) {
      for (uint32_t& time : times) time = uint32_t(time * kBlocks / times.size());
      set.groups = sample_.by_row_of_set(times);
      findings["groups"] = "neighbours"s;
    } else {
      set.time = sample_.by_row_of_set(times);
      order.record(findings);
    }
  }

  // Of the first fold's held-out rows that are not alone in their group, the share whose group has
  // a row to learn from.
  double overlap(const RowNumbers& groups) const {
    const auto& fold = std::get<FoldMask>(current_->trials.folds()[0]);
    const SharedArray<uint32_t> of_row = sample_.by_row_of_set(groups.of_row);
    std::vector<uint32_t> learnt(groups.count), held(groups.count);
    for (size_t row = 0; row < of_row.size(); ++row)
      learnt[of_row[row]] += fold.training[row], held[of_row[row]] += fold.held_out[row];
    double shared = 0, apart = 0;
    for (size_t group = 0; group < groups.count; ++group) {
      if (learnt[group] + held[group] > 1) (learnt[group] > 0 ? shared : apart) += held[group];
    }
    return shared / std::max(shared + apart, 1.0);
  }

  // What the settings that the current folds pick give on stricter ones.
  struct Replay {
    Trial trial;
    double harm;    // there, against stopping at the best round
    double regret;  // on the current folds, of stopping at that round
  };

  // If the first candidate already does this much harm, the others are not tried.
  // `chosen` stands in for the winner.
  Replay replay(Scheme& strict, double enough_harm, const Trial* chosen = nullptr) {
    const Trial& first = current_->trials.first();
    Trial own = strict.trials.replay(first);
    const double least = own.loss, if_stopped = first.curve[own.rounds - 1];
    const bool is_enough = excess(own.curve.back(), least) > enough_harm;
    const Trial& best = is_enough ? first : chosen ? *chosen : current_->trials.best();
    if (&best != &first) own = strict.trials.replay(best);
    const double harm = excess(own.curve.back(), std::min(least, own.loss));
    return {std::move(own), harm, excess(if_stopped, best.loss)};
  }

  void switch_to(Scheme& strict) {
    if (is_word(current_->findings.at("validation"), "shuffle"))
      strict.findings["shuffled_score"] = current_->trials.first().loss;
    current_ = &strict;
    errors_.reset();
  }

  // The settings stand, but the stricter folds give the honest score and the intervals.
  void take_errors(const Scheme& strict, Trial trial) {
    const size_t last = trial.curve.size();
    const double so_far = errors_ ? errors_->trial.curve.back() : current_->trials.best().loss;
    if (excess(trial.curve.back(), so_far) > kHarm) errors_ = {&strict, std::move(trial), last};
  }

  void test_order(const RowOrder& order) {
    TrainingSet set = current_->set;
    Parameters findings = current_->findings;
    apply(order, set, findings);
    Scheme& strict = add_scheme(std::move(set), std::move(findings));
    // A series is held out by time wherever that is affordable.
    const double enough = order.kind == OrderKind::kSeries ? -kInfinity
                          : order.follows_dates()          ? kHarm
                                                           : kHarmIfUnclear;
    auto [trial, harm, regret] = replay(strict, enough);
    const bool is_affordable = order.kind == OrderKind::kDates || regret < kSmallRegret ||
                               log_positive(1 + regret) < kMostRegret * log_positive(1 + harm);
    if (harm > enough && is_affordable) return switch_to(strict);
    // If the order is no time, a model that fits well may still be useless beyond its rows.
    const bool forecasts =
        order.follows_dates() || trial.curve.back() < trial.constant_score.value_or(0);
    if (order.kind != OrderKind::kNeighbours && forecasts) take_errors(strict, std::move(trial));
  }

  void test_groups(const RowGroups& groups) {
    // Few rows are both late and of a new group, too few to test groups that are not clear.
    if (groups.id == kNone && (groups.are_large() || (current_->set.time && !groups.is_clear)))
      return;
    TrainingSet set = current_->set;
    Parameters findings = current_->findings;
    set.groups = sample_.by_row_of_set(groups.numbers.of_row);
    groups.record(findings);
    Scheme& strict = add_scheme(std::move(set), std::move(findings));
    if (groups.id != kNone && test_id(strict, groups.id)) return;
    if (groups.are_large()) return;
    // A later candidate may serve known groups far better, and be honest about new ones too.
    Replay found = replay(strict, groups.key.empty() ? kHarm : kInfinity);
    const auto is_harmful = [&] {
      return found.harm > kHarmIfUnclear ||
             (groups.is_clear && found.harm > kHarm && found.regret < kMostRegret * found.harm);
    };
    // So may the best single booster, if it is only a blend's other members that memorise.
    if (is_harmful() && found.trial.candidate.contains(kBlendSetting)) {
      const Trial& alone = current_->trials.best_alone();
      found = replay(strict, kInfinity, &alone);
      if (!is_harmful()) winner_ = &alone;
    }
    is_harmful() ? switch_to(strict) : take_errors(strict, std::move(found.trial));
  }

  // An id tells known entities from new ones, so one model can serve both. It returns false if new
  // entities need the column too, as they do a measurement that happens to be unique.
  bool test_id(Scheme& strict, FeatureId id) {
    Trials &for_known = current_->trials, &for_new = strict.trials;
    const Parameters without_id{{"id_feature", int64_t{id}}, {"cold_start_rounds", kAllRounds}};
    const Trial& usual = for_known.best();
    Trial on_new = for_new.replay(usual);
    const double first = for_new.first(without_id).loss;
    if (excess(first, on_new.loss) > kHarm && excess(on_new.curve.back(), on_new.loss) > kHarm)
      return false;
    known_id_ = id;
    const double usual_on_new = on_new.curve.back();
    errors_ = {&strict, on_new, on_new.curve.size()};
    if (excess(usual_on_new, first) <= kHarm) return true;

    const Trial& general = for_new.best(without_id);
    // Both losses are on one scale, since that of known ids may be near 0.
    const auto regret = [&](double known, double unknown) {
      return excess(unknown + kKnownWeight * (known - usual.loss), general.loss);
    };
    const bool has_soared = on_new.curve.size() < usual.rounds;
    double least = has_soared ? kInfinity : regret(usual.loss, usual_on_new);
    const auto consider = [&](const Trial& cold) {
      const Trial& both =
          for_known.trial(with(cold.candidate, {{"cold_start_rounds", int64_t(cold.rounds)}}));
      if (regret(both.loss, cold.loss) >= least) return;
      least = regret(both.loss, cold.loss), winner_ = &both, errors_ = {&strict, cold, cold.rounds};
    };
    consider(general);
    if (least > kHarm) consider(for_new.trial(with(usual.candidate, without_id)));
    return true;
  }

  Calibration calibration_of(const Scheme& scheme, HeldOutPredictions held) const {
    for (HeldOutPredictions::Fold& fold : held.folds)
      fold.set.groups = scheme.set.groups, fold.set.time = scheme.set.time;
    return rows_.setup.calibrate_trial(rows_.context, std::move(held));
  }

  Tuning finish() {
    const Trial& best = winner_ ? *winner_ : current_->trials.best();
    Tuning tuning = current_->trials.finish(best);
    if (tuning.settings.empty())
      return untuned(best.curve.size() > 1 ? "the held-out loss never changed"
                                           : "max_time left no time for trials");
    const Errors own{current_, best, 0};
    const Errors& honest = errors_ ? *errors_ : own;
    tuning.findings = with(tuning.findings, honest.scheme->findings);
    honest.trial.record(errors_ ? honest.round : honest.trial.rounds, tuning.findings);
    tuning.calibration = calibration_of(*honest.scheme, honest.trial.predictions);
    if (known_id_ == kNone) return tuning;
    tuning.findings["known_score"] = own.trial.loss;
    tuning.findings["id_column"] = int64_t{known_id_};
    tuning.known_calibration = calibration_of(*current_, own.trial.predictions);
    return tuning;
  }

  const TrialRows& rows_;
  const TuningSample& sample_;
  std::deque<Scheme> schemes_;
  Scheme* current_ = nullptr;
  const Trial* winner_ = nullptr;  // if it is not the best of the current scheme's candidates
  std::optional<Errors> errors_;   // if they are not the winner's
  FeatureId known_id_ = kNone;     // with one, `errors_` are those of new ids
};

// Whether a model could tell the groups by their id. Every worker must call it.
bool may_use_id(Context& context, const BoostingSetup& setup, const TuningSample& sample,
                const RowGroups& groups) {
  const TrainingSet& set = setup.job.training;
  const Schema& schema = sample.binned.bins->binning->schema;
  if (!setup.config.may_pick_id(groups.id, schema.input_count())) return false;
  if (schema.features[groups.id].splits_by_subset()) return true;
  if (set.bins) return false;
  // Each of a few values has a bin, and the search has counted those.
  const Binning& binning = *sample.binned.bins->binning;
  if (binning.columns[column_of(binning, groups.id)].bins() < kByteBins / 2) return true;
  const SeenValues seen =
      seen_ids(context.communicator(), groups.id, read_ids(set, sample.drawn, schema, groups.id));
  return 10 * seen.values.size() >= 9 * groups.numbers.count &&
         4 * seen.values.size() <= 3 * sample.binned.rows();
}

Tuning sample_and_tune(Context& context, const BoostingSetup& setup) {
  const auto start = std::chrono::steady_clock::now();
  const auto half_the_time_left = [&] {
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
    return (setup.job.max_seconds - spent.count()) / 2;
  };
  const TuningSample sample = draw_sample(context, setup);

  // A binned sample has been gathered. Trials on it are quicker on one worker than the exchanges
  // between several would be.
  Communicator& workers = context.communicator();
  const SingleWorker single(context);
  Context& local = sample.set.bins ? single.context() : context;
  const LossDescriptor& loss = *setup.config.untuned().loss.descriptor;
  if (std::string reason = why_not_compare(local, setup.split(local, sample.set, {}), loss);
      !reason.empty())
    return untuned(std::move(reason));
  if (setup.job.validation) {
    const TrialRows rows{context, setup, setup.job.training, sample.all_rows, half_the_time_left()};
    Trials trials(rows, {*setup.job.validation});
    return trials.finish(trials.best());
  }

  RelatedRows found;
  if (setup.validation_mode == ValidationMode::kAuto)
    found = find_related_rows(local, sample.binned, setup.config.untuned().seed);
  if (found.groups && found.groups->are_cells)
    return untuned("the weights are shares of cells, which cannot be divided");
  if (found.groups && found.groups->id != kNone &&
      !may_use_id(context, setup, sample, *found.groups))
    found.groups->id = kNone;
  Tuning tuning;
  if (workers.rank() == 0) {
    const TrialRows rows{local, setup, sample.set, sample.all_rows, half_the_time_left()};
    tuning = Tuner(rows, sample).run(found);
  }
  return tuning_from_bytes(workers.allgather_messages(to_bytes(tuning))[0]);
}

}  // namespace

Tuning tune(Context& context, const BoostingSetup& setup) {
  Tuning tuning;
  const auto work = [&] { tuning = sample_and_tune(context, setup); };
  setup.job.device ? setup.job.device->reusing_memory(work) : work();
  return tuning;
}

std::string to_bytes(const Tuning& tuning) {
  ByteWriter out;
  write(out, tuning.settings);
  write(out, tuning.history);
  write(out, tuning.calibration);
  write(out, tuning.known_calibration);
  write(out, tuning.findings);
  return std::move(out.bytes());
}

Tuning tuning_from_bytes(std::string_view bytes) {
  ByteReader in(bytes);
  return {read_settings(in), read_series<History>(in), read_calibration(in), read_calibration(in),
          read_settings(in)};
}

}  // namespace sapwood::train
