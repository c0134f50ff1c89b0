#include "train/error_scale.hpp"

#include <deque>

#include "base/maths.hpp"
#include "learn/booster.hpp"
#include "learn/stored_trees.hpp"
#include "train/residual_table.hpp"

namespace sapwood::train {
namespace {

using namespace std::string_literals;

constexpr size_t kFolds = 3, kMaxRounds = 24, kPatience = 3;

// A scale must lower the cross-fitted loss by this many standard errors, and by as much as widths
// that rightly differ by about a tenth would.
constexpr double kMinStandardErrors = 2, kMinGain = 1e-3;

// Rows with no groups or time are cross-fitted in runs of neighbours, which may be related too.
constexpr size_t kRuns = 60;

constexpr double kTimeCorrelation = 0.9;  // a column with more than this stands for the time
constexpr size_t kMinLevelRows = 10;      // that the other folds need, to learn of a category

BoostSettings scale_settings(size_t rounds, size_t targets) {
  return read_boost_settings({{"loss", "gamma"s},
                              {"n_estimators", static_cast<int64_t>(rounds)},
                              {"learning_rate", 0.5},
                              {"max_leaf_nodes", int64_t{4}},
                              {"min_samples_leaf", int64_t{20}},
                              {"l2_regularization", 10.0},
                              {"random_state", int64_t{0}}},
                             {.targets = targets});
}

// Rows that must stay on one side of the cross-fitting, and the folds that keep them so.
struct Clusters {
  SharedArray<uint32_t> of_row;
  RowNumbers folds;
};

Clusters clusters_of(Context& context, const HeldOutErrors& held) {
  const auto varies = [](std::span<const uint32_t> x) {
    return std::ranges::adjacent_find(x, std::not_equal_to()) != x.end();
  };
  TrainingSet set{"", nullptr, nullptr, {{"", held.weights}}};
  if (varies(held.groups)) {
    set.groups = held.groups;
  } else if (varies(held.periods)) {
    set.time = held.periods;
  } else {
    std::vector<uint32_t> runs;
    for (size_t row = 0; row < held.rows(); ++row)
      runs.push_back(static_cast<uint32_t>(row * kRuns / held.rows()));
    set.groups = std::move(runs);
  }
  return {set.groups ? *set.groups : *set.time, cross_fitting_folds(context, set, {}, kFolds, 0)};
}

// A sparse column's entries, or else every row.
std::vector<SparseEntry> entries_of(const BinTable& table, ColumnId id) {
  if (table.binning().columns[id].is_sparse) return table.sparse_entries(id);
  std::vector<SparseEntry> entries;
  for (const BinId bin : bins_of(table, id)) entries.push_back({RowId(entries.size()), bin});
  return entries;
}

// The sums are of integers, so that it does not matter how a column is stored.
class TimeCorrelation {
 public:
  explicit TimeCorrelation(std::span<const uint32_t> periods) : periods_(periods) {
    for (const int64_t period : periods) y_ += period, yy_ += period * period;
  }

  bool is_strong(const BinTable& table, ColumnId id) const {
    if (periods_.empty()) return false;
    const BinnedColumn& column = table.binning().columns[id];
    const int64_t count = std::ssize(periods_),
                  unlisted = column.is_sparse ? column.default_bin : 0;
    int64_t x = 0, xx = 0, xy = 0;
    for (const SparseEntry entry : entries_of(table, id)) {
      const int64_t bin = entry.bin - unlisted;
      x += bin, xx += bin * bin, xy += bin * periods_[entry.row];
    }
    const double spread = double(count * xx - x * x) * double(count * yy_ - y_ * y_);
    return double(std::abs(count * xy - x * y_)) > kTimeCorrelation * std::sqrt(spread);
  }

 private:
  std::span<const uint32_t> periods_;
  int64_t y_ = 0, yy_ = 0;
};

// Whether most rows have a category of which the other folds could learn little.
bool has_rare_levels(const BinTable& table, ColumnId id, const RowNumbers& folds) {
  const size_t levels = table.binning().columns[id].bins();
  std::vector<size_t> in_all(levels), in_fold(levels * folds.count);
  const auto cell = [&](SparseEntry x) { return x.bin * folds.count + folds.of_row[x.row]; };
  const std::vector<SparseEntry> entries = entries_of(table, id);
  for (const SparseEntry entry : entries) ++in_all[entry.bin], ++in_fold[cell(entry)];
  const auto is_rare = [&](SparseEntry x) {
    return in_all[x.bin] - in_fold[cell(x)] < kMinLevelRows;
  };
  return 2 * std::ranges::count_if(entries, is_rare) > std::ssize(entries);
}

// Makes some columns constant, so that no tree splits on them. With the time, the last few rows
// would set the width of all that come later. Ids would take every split, and teach nothing.
void hide_times_and_ids(BinTable& table, const HeldOutErrors& held, const RowNumbers& folds) {
  const Binning& binning = table.binning();
  const TimeCorrelation with_time(held.periods);
  const std::vector<uint8_t> missing(table.rows() * sizeof(BinId), kMissingBin);
  for (ColumnId id = 0; id < binning.columns.size(); ++id) {
    const BinnedColumn& column = binning.columns[id];
    const bool hides = column.categorical
                           ? has_rare_levels(table, id, folds)
                           : is_timestamp(binning.schema.features[column.feature].kind) ||
                                 with_time.is_strong(table, id);
    if (!hides) continue;
    column.is_sparse ? table.sparse_entries(id).clear() : table.put_column(id, missing.data());
  }
}

// What the boosters learn from.
struct SizeTable {
  const BinTable& bins;
  std::shared_ptr<const Binning> binning;
  std::vector<std::vector<double>> sizes;  // by target
  SharedArray<double> weights;
};

// A copy of some of its rows, for a booster to borrow.
struct Side {
  Side(Context& context, const SizeTable& all, const RowMask& mask)
      : rows(selected_rows(mask, all.bins.rows())),
        bins(context, std::array{BinTable::Selection{&all.bins, rows}}),
        weights(select(all.weights, mask)) {
    for (const RowId row : rows) {
      for (const std::vector<double>& own : all.sizes) sizes.push_back(own[row]);
    }
    if (std::ranges::min(all.weights) == 1) weights = {};
  }

  BoostRows borrow() const { return {{.binned = &bins}, {sizes, weights}}; }

  std::vector<RowId> rows;
  BinTable bins;
  std::vector<double> sizes;  // by row and target
  SharedArray<double> weights;
};

struct FoldFit {
  FoldFit(Context& context, const SizeTable& all, const RowMask& learnt, const RowMask& held)
      : training(context, all, learnt),
        held_out(context, all, held),
        booster(context, scale_settings(kMaxRounds, all.sizes.size()),
                {all.binning, {}, training.borrow(), held_out.borrow()}) {}

  Side training, held_out;
  Booster booster;
};

// How much lower each row's gamma loss is under its fitted size than under the mean of all.
std::vector<double> gains_of(std::span<const double> sizes, std::span<const double> fitted,
                             std::span<const double> weights) {
  const double mean = weighted_mean(sizes, weights);
  std::vector<double> gains;
  for (size_t row = 0; row < sizes.size(); ++row)
    gains.push_back(sizes[row] / mean - sizes[row] / fitted[row] +
                    log_positive(mean / fitted[row]));
  return gains;
}

// Early stopping leaves the fitted sizes too close together, which would undercover the noisiest
// rows. This power of them fits best, by one Fisher scoring step from 1.
double best_power(std::span<const double> sizes, std::span<const double> fitted,
                  std::span<const double> weights) {
  std::vector<double> logs;
  for (const double size : fitted) logs.push_back(log_positive(size));
  const double mean = weighted_mean(logs, weights);
  double covariance = 0, variance = 0;
  for (size_t row = 0; row < logs.size(); ++row) {
    const double centred = logs[row] - mean;
    covariance += weights[row] * centred * sizes[row] / fitted[row];
    variance += weights[row] * centred * centred;
  }
  return variance > 0 ? std::clamp(1 + covariance / variance, 0.5, 1.5) : 1;
}

// One target's best round.
struct CrossFit {
  size_t rounds = 0;
  double gain = -kInfinity;
  std::vector<double> fitted = {};  // by row
  double power = 0;                 // that turns a fitted size into a scale
};

std::vector<CrossFit> cross_fit(Context& context, const SizeTable& all, const RowNumbers& folds) {
  std::deque<FoldFit> fits;
  for (uint32_t fold = 0; fold < folds.count; ++fold) {
    RowMask learnt, held;
    for (const uint32_t own : folds.of_row)
      learnt.push_back(own != fold), held.push_back(own == fold);
    fits.emplace_back(context, all, learnt, held);
  }
  const size_t targets = all.sizes.size();
  std::vector<CrossFit> best(targets);
  for (size_t round = 1, improved = 0; round <= std::min(improved + kPatience, kMaxRounds);
       ++round) {
    std::vector fitted(targets, std::vector<double>(all.bins.rows()));
    for (FoldFit& fit : fits) {
      fit.booster.step();
      const std::vector<double> own = fit.booster.validation_predictions();
      for (size_t i = 0; i < own.size(); ++i)
        fitted[i % targets][fit.held_out.rows[i / targets]] = own[i];
    }
    for (size_t k = 0; k < targets; ++k) {
      const double gain =
          weighted_mean(gains_of(all.sizes[k], fitted[k], all.weights), all.weights);
      if (gain > best[k].gain) best[k] = {round, gain, std::move(fitted[k])}, improved = round;
    }
  }
  return best;
}

// It keeps each target's own number of rounds.
Model fit_all_rows(Context& context, const SizeTable& all, std::span<const CrossFit> best) {
  const Side side(context, all, {});
  const size_t rounds = std::ranges::max(best, {}, &CrossFit::rounds).rounds;
  Booster booster(context, scale_settings(rounds, best.size()), {all.binning, {}, side.borrow()});
  while (!booster.finished()) booster.step();
  Model fitted = booster.model(), scale;
  scale.schema = std::move(fitted.schema);
  scale.link = Link::kExponential;
  for (size_t k = 0; k < best.size(); ++k)
    scale.base_scores.push_back(best[k].power * fitted.base_scores[k]);
  for (size_t index = 0; index < fitted.trees.size(); ++index) {
    Tree& tree = fitted.trees[index];
    const CrossFit& own = best[tree.first_output()];
    if (index / best.size() >= own.rounds) continue;
    std::vector<double> values = tree.values();
    for (double& value : values) value *= own.power;
    tree.replace_values(values);
    scale.trees.push_back(std::move(tree));
  }
  return scale;
}

}  // namespace

size_t max_scale_rows(const Binning& binning, size_t targets) {
  constexpr size_t kLeast = 4'000, kMost = 20'000, kCells = 2'000'000;
  return std::clamp(kCells / std::max<size_t>(binning.columns.size() * targets, 1), kLeast, kMost);
}

FrozenModel fit_error_scale(Context& context, HeldOutErrors& held, BinTable bins,
                            const std::shared_ptr<const Binning>& binning) {
  const Clusters clusters = clusters_of(context, held);
  hide_times_and_ids(bins, held, clusters.folds);
  SizeTable all{bins, binning, {}, held.weights};
  for (const auto& [predicted, errors] : held.targets)
    all.sizes.push_back(error_sizes(errors, split_into_bands(predicted)).sizes);

  std::vector<CrossFit> best = cross_fit(context, all, clusters.folds);
  bool helps = false;
  for (size_t k = 0; k < best.size(); ++k) {
    const std::vector<double>& fitted = best[k].fitted;
    const ClusteredMean gain =
        clustered_mean(gains_of(all.sizes[k], fitted, all.weights), all.weights, clusters.of_row);
    const double error = std::sqrt(std::max(gain.clustered_variance, gain.independent_variance));
    if (gain.mean < std::max(kMinStandardErrors * error, kMinGain)) {
      best[k].rounds = 0;
      continue;
    }
    helps = true;
    const double power = 2 * best_power(all.sizes[k], fitted, all.weights);  // a size is a root
    best[k].power = power;
    std::vector<double> scaled;
    for (size_t row = 0; row < fitted.size(); ++row)
      scaled.push_back(held.targets[k].errors[row] /
                       exponential(power * log_positive(fitted[row])));
    held.targets[k].errors = std::move(scaled);
  }
  return helps ? freeze(fit_all_rows(context, all, best)) : nullptr;
}

}  // namespace sapwood::train
