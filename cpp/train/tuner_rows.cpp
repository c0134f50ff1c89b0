#include "train/tuner_rows.hpp"

#include <unordered_map>

#include "base/exact_sum.hpp"
#include "train/effort.hpp"

namespace sapwood::train {
namespace {

constexpr size_t kFolds = 5;
constexpr double kLatestShare = 0.05, kLeastLatestRows = 20;
constexpr double kMinRows = 10;
constexpr size_t kMinQueries = 10;

double effective_count(std::span<const double> sizes) {
  const double largest = std::ranges::max(sizes);
  const auto share = [&](size_t i) { return sizes[i] / largest; };
  const double sum = exact_sum(sizes.size(), share);
  return sum * sum / exact_sum(sizes.size(), [&](size_t i) { return share(i) * share(i); });
}

// How many queries have rows of different relevance.
size_t queries_with_pairs(const TrainingSet& set) {
  std::unordered_map<uint32_t, double> first_relevance;
  std::set<uint32_t> found;
  for (size_t row = 0; row < set.rows(); ++row) {
    const uint32_t query = (*set.queries)[row];
    const double relevance = set.targets[0].values[row];
    if (first_relevance.try_emplace(query, relevance).first->second != relevance)
      found.insert(query);
  }
  return found.size();
}

double median_of(std::span<const double> values) {
  std::vector<double> sorted(values.begin(), values.end());
  const auto upper = sorted.begin() + std::ssize(sorted) / 2;
  std::ranges::nth_element(sorted, upper);
  return sorted.size() % 2 ? *upper : (*std::max_element(sorted.begin(), upper) + *upper) / 2;
}

// Whether the squared distances from the median are spread over enough rows.
bool has_spread_variance(const TrainingSet& set) {
  std::vector<double> terms(set.rows());
  for (const Target& target : set.targets) {
    const double median = median_of(target.values);
    for (size_t row = 0; row < terms.size(); ++row)
      terms[row] = std::max(terms[row], std::abs(target.values[row] - median));
  }
  const double largest = std::ranges::max(terms);
  if (largest == 0) return false;
  for (size_t row = 0; row < terms.size(); ++row)
    terms[row] = set.weight(row) * ((terms[row] / largest) * (terms[row] / largest));
  return effective_count(terms) >= std::min(kMinRows, double(set.rows()) / 20);
}

// The caller's last folds that still have both sides among the sample's rows.
std::vector<FoldMask> splitter_folds(Communicator& workers, const Job& job,
                                     const TuningSample& sample) {
  const auto in_sample = [&](RowMask mask) {
    for (size_t row = 0; row < sample.drawn.size(); ++row) mask[row] &= sample.drawn[row];
    if (!sample.set.bins) return mask;
    const auto all = gather(workers, select<uint8_t>(std::move(mask), sample.drawn));
    return RowMask(all.begin(), all.end());
  };
  std::vector<FoldMask> folds;
  for (size_t index = job.folds.size(); index-- > 0 && folds.size() < kFolds;) {
    FoldMask own = to_masks(job.folds[index], job.training.rows());
    FoldMask fold{in_sample(std::move(own.training)), in_sample(std::move(own.held_out))};
    if (std::ranges::max(fold.training) > 0 && std::ranges::max(fold.held_out) > 0)
      folds.push_back(std::move(fold));
  }
  if (folds.empty() && !job.folds.empty())
    fail("validation gave no fold that has rows with weight on both sides.");
  return folds;
}

}  // namespace

SingleWorker::SingleWorker(Context& context) : context_(&context) {
  if (context.communicator().size() == 1) return;
  Context::Options options = context.options();
  options.communicator = nullptr;
  context_ = &own_.emplace(std::move(options));
}

TuningSample draw_sample(Context& context, const BoostingSetup& setup) {
  Communicator& workers = context.communicator();
  const TrainingSet& set = setup.job.training;
  const BoostSettings& settings = setup.config.untuned();
  const RowMask all = setup.split(context, set, {}).training.rows;
  TuningSample sample{set, count_rows(workers, set, all),
                      sample_rows(context, set, all, settings.seed)};
  if (setup.job.validation) return {select_targets(set, sample.drawn), sample.all_rows};

  sample.binned =
      gather_binned(context, set, sample.drawn, setup.final_binning(context), setup.job.device);
  if (set.bins || settings.method == SplitMethod::kHist) {
    sample.set = sample.binned;
  } else if (sample.drawn != all) {
    std::vector<double> weights(set.rows());
    for (size_t row = 0; row < set.rows(); ++row)
      weights[row] = sample.drawn[row] ? set.weight(row) : 0;
    sample.set.weights = std::move(weights);
  }
  sample.splitter_folds = splitter_folds(workers, setup.job, sample);
  return sample;
}

std::string why_not_compare(Context& context, const DataSplit& split, const LossDescriptor& loss) {
  const TrainingSet all = gather_targets(context.communicator(),
                                         select_targets(split.training.set, split.training.rows));
  if (all.queries && queries_with_pairs(all) < kMinQueries) return "there are too few queries";
  if (double(all.rows()) < kMinRows) return "there are too few rows";
  if (!all.weights.empty() && effective_count(all.weights) < kMinRows)
    return "a few rows have most of the weight";
  if (all.classifies() && all.rows() < 2 * split.classes[0].labels.size())
    return "there are too few rows for so many classes";
  if (loss.sensitive_to_outliers && !has_spread_variance(all))
    return "a few rows hold all or most of the targets' variance";
  return {};
}

std::vector<Validation> make_folds(Context& context, const BoostingSetup& setup,
                                   const TrainingSet& set, const TuningSample& sample) {
  if (!sample.splitter_folds.empty())
    return {sample.splitter_folds.begin(), sample.splitter_folds.end()};
  constexpr double kShare = 1.0 / kFolds;
  const uint64_t seed = setup.config.untuned().seed;
  const DataSplit all = setup.split(context, set, {});
  const RowMask& rows = all.training.rows;
  const auto row_count = double(count_rows(context.communicator(), set, rows));
  // The rows of a group or a period say less than as many independent ones.
  const double wanted =
      rules_of(setup.config.untuned().effort).held_out_scores * (set.groups || set.time ? 3 : 1);
  const double scores_per_fold = kShare * row_count * double(scores_per_row(all));
  const FoldOptions options{kShare, std::min(size_t(std::ceil(wanted / scores_per_fold)), kFolds),
                            seed};

  // Only a short last fold learns from a recent break, and so shows that it is worth learning.
  if (set.time && !set.groups) {
    const double share = std::clamp(kLeastLatestRows / row_count, kLatestShare, kShare);
    FoldMask latest = validation_folds(context, set, rows, {share, 1, seed})[0];
    const auto [first, last] = std::ranges::minmax(select(*set.time, latest.training));
    if (first < last && !set.queries) {
      std::vector<FoldMask> folds = validation_folds(context, set, latest.training, options);
      folds.push_back(std::move(latest));
      return {folds.begin(), folds.end()};
    }
  }
  const std::vector<FoldMask> folds = validation_folds(context, set, rows, options);
  return {folds.begin(), folds.end()};
}

double effective_rows(Communicator& workers, const Subset& subset) {
  const SharedArray<double> weights = gather(workers, select(subset.set.weights, subset.rows));
  return weights.empty() ? double(count_rows(workers, subset.set, subset.rows))
                         : effective_count(weights);
}

size_t scores_per_row(const DataSplit& split) {
  const size_t classes = split.classes.empty() ? 0 : split.classes[0].labels.size();
  return classes > 2 ? classes : split.training.set.targets.size();
}

}  // namespace sapwood::train
