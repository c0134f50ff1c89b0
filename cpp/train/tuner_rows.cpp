#include "train/tuner_rows.hpp"

#include <unordered_map>

#include "base/exact_sum.hpp"
#include "learn/device.hpp"
#include "train/hold_out.hpp"

namespace sapwood::train {
namespace {

constexpr size_t kFolds = 5;
constexpr size_t kMaxSampleRows = kFolds << 16;
constexpr double kWantedHeldOutScores = 3000;  // folds are added until their rows have so many
constexpr double kMinRows = 10;
constexpr size_t kMinQueries = 10;
constexpr double kMaxDuplicates = 0.3;  // as a share of the rows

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

// Bins the `sampled` rows of the job's table, with cuts that are chosen from `all`.
std::shared_ptr<const Dataset> bin_sample(Context& context, const BoostingSetup& setup,
                                          const Subset& all, const RowMask& sampled) {
  Table& table = *all.set.table;
  const Schema& schema = setup.transforms.schema();
  const auto binning = setup.binning_of_all_rows(context, *table.read(all.rows, schema), schema);
  const auto bins = std::make_shared<BinTable>(
      bins_on_host(context, *table.read(sampled, schema), *binning, setup.job.device));
  return std::make_shared<Dataset>(Dataset{{}, binning, bins, {}});
}

}  // namespace

TuningSample draw_sample(Context& context, const BoostingSetup& setup) {
  Communicator& workers = context.communicator();
  const TrainingSet& set = setup.job.training;
  const BoostSettings& settings = setup.config.untuned();
  const Subset all = setup.split(context, set, {}).training;
  TuningSample sample{set, count_rows(workers, all)};
  const double share = kMaxSampleRows / double(sample.all_rows);
  const RowMask rows =
      share < 1 ? choose_hold_out(context, set, all.rows, share, settings.seed) : all.rows;
  if (setup.job.validation) return {select_targets(set, rows), sample.all_rows};
  if (!set.bins && settings.method != SplitMethod::kHist) {
    if (share >= 1) return sample;
    std::vector<double> weights(rows.size());
    for (size_t row = 0; row < rows.size(); ++row) weights[row] = rows[row] ? set.weight(row) : 0;
    sample.set.weights = std::move(weights);
    return sample;
  }
  sample.set = gather_targets(workers, select_targets(set, rows));
  const std::shared_ptr<const Dataset> own =
      set.bins ? select_bins(context, set.bins, rows) : bin_sample(context, setup, all, rows);
  sample.set.bins = own;
  if (workers.size() > 1) {
    sample.set.bins = std::make_shared<Dataset>(Dataset{
        {}, own->binning, std::make_shared<BinTable>(gather_table(context, *own->table)), {}});
  }
  return sample;
}

bool can_compare(Context& context, const DataSplit& split, const LossDescriptor& loss) {
  const TrainingSet all = gather_targets(context.communicator(),
                                         select_targets(split.training.set, split.training.rows));
  if (all.queries && queries_with_pairs(all) < kMinQueries) return false;
  if ((all.weights.empty() ? double(all.rows()) : effective_count(all.weights)) < kMinRows)
    return false;
  if (all.classifies() && all.rows() < 2 * split.classes[0].labels.size()) return false;
  return !loss.sensitive_to_outliers || has_spread_variance(all);
}

// Rows that have the same bins by chance differ in some of their targets.
bool has_many_duplicates(Context& context, const DataSplit& split) {
  const auto& [set, rows] = split.training;
  if (!set.bins) return false;
  const std::vector<uint64_t> hashes = row_hashes(*select_bins(context, set.bins, rows)->table);
  const TrainingSet some = select_targets(set, rows);
  std::unordered_map<uint64_t, size_t> first_rows(hashes.size());
  for (size_t row = 0; row < hashes.size(); ++row) {
    const size_t first = first_rows.try_emplace(hashes[row], row).first->second;
    for (const Target& target : some.targets) {
      if (target.values[first] != target.values[row]) return false;
    }
  }
  return double(first_rows.size()) < (1 - kMaxDuplicates) * double(hashes.size());
}

std::vector<Validation> make_folds(Context& context, const BoostingSetup& setup,
                                   const TrainingSet& set) {
  constexpr double kShare = 1.0 / kFolds;
  Communicator& workers = context.communicator();
  const DataSplit all = setup.split(context, set, {});
  const RowMask& rows = all.training.rows;
  const double scores_per_fold =
      kShare * double(count_rows(workers, all.training)) * double(scores_per_row(all));
  const auto count = std::min(size_t(std::ceil(kWantedHeldOutScores / scores_per_fold)), kFolds);
  const auto folds =
      validation_folds(context, set, rows, {kShare, count, setup.config.untuned().seed});
  return {folds.begin(), folds.end()};
}

size_t count_rows(Communicator& workers, const Subset& subset) {
  const auto& [set, rows] = subset;
  return workers.exclusive_scan(rows.empty() ? set.rows() : size_t(std::ranges::count(rows, 1)))
      .all;
}

double effective_rows(Communicator& workers, const Subset& subset) {
  const SharedArray<double> weights = gather(workers, select(subset.set.weights, subset.rows));
  return weights.empty() ? double(count_rows(workers, subset)) : effective_count(weights);
}

size_t scores_per_row(const DataSplit& split) {
  const size_t classes = split.classes.empty() ? 0 : split.classes[0].labels.size();
  return classes > 2 ? classes : split.training.set.targets.size();
}

}  // namespace sapwood::train
