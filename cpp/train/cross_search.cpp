#include "train/cross_search.hpp"

#include <cmath>

#include "train/candidates.hpp"
#include "train/hold_out.hpp"
#include "train/tuned_lists.hpp"
#include "train/tuner_rows.hpp"

namespace sapwood::train {
namespace {

constexpr double kMaxRows = 16'000, kMinRows = 200;  // of a short fit
constexpr size_t kMaxColumns = 12;                   // whose pairs are tried
constexpr size_t kMinCuts = 7;                       // trees need no help to join fewer values
constexpr double kRate = 0.2;

// A tree gets only disjoint pairs, so each pair is in about six of the trees that rank them.
constexpr int64_t kRoundsForColumns = 25, kRoundsForCrosses = 6 * (kMaxColumns - 1);

// The fold's training rows, or a sample of them, with the final fit's bins. Every worker gets all.
TrainingSet sample_of(Context& context, const BoostingSetup& setup, const TrainingSet& training,
                      const Validation& fold) {
  RowMask rows = setup.split(context, training, fold).training.rows;
  const double share = kMaxRows / double(count_rows(context.communicator(), training, rows));
  if (share < 1)
    rows = choose_hold_out(context, training, rows, share, setup.config.untuned().seed);
  return gather_binned(context, without_held_out_weights(training, fold), rows,
                       setup.final_binning(context), setup.job.device);
}

class ShortFits {
 public:
  ShortFits(Context& context, const BoostingSetup& setup, TrainingSet sample, Parameters shape,
            FunctionRef<bool()> is_late)
      : context_(context),
        setup_(setup),
        sample_(std::move(sample)),
        shape_(std::move(shape)),
        is_late_(is_late) {}

  std::vector<CrossSearch::Gain> gains_of_crosses() const {
    const std::vector<Cross> crosses = all_crosses(columns());
    if (crosses.empty()) return {};
    const Model model = fit(kRoundsForCrosses, format_crosses(crosses));
    const std::vector<double> gains = gains_of(model);
    std::vector<CrossSearch::Gain> found;
    for (auto id = FeatureId(model.schema.features.size()); id < model.features(); ++id) {
      const DerivedColumn column = model.derived_column(id);
      const auto* own = std::get_if<CrossFeatures>(&column.transform);
      if (own && gains[id] > 0)
        found.push_back({{own->inputs, CrossOperation(own->operations[column.output])}, gains[id]});
    }
    return found;
  }

 private:
  bool has_something_to_learn() const {
    const auto varies = [](const Target& target) {
      return std::ranges::min(target.values) < std::ranges::max(target.values);
    };
    return double(sample_.rows()) >= kMinRows && std::ranges::all_of(sample_.targets, varies) &&
           why_not_compare(context_, setup_.split(context_, sample_, {}),
                           *setup_.config.untuned().loss.descriptor)
               .empty();
  }

  // The most useful of those that may be crossed, in ascending order.
  std::vector<FeatureId> columns() const {
    const Binning& binning = *sample_.bins->binning;
    const std::vector<int> signs = setup_.config.monotone_signs(binning.schema.input_count());
    std::vector<FeatureId> ids;
    for (const BinnedColumn& column : binning.columns) {
      const FeatureId id = column.feature;
      if (id < binning.schema.input_count() && column.cuts.size() >= kMinCuts &&
          can_cross(binning, id) && (signs.empty() || signs[id] == 0))
        ids.push_back(id);
    }
    if (ids.size() < 2 || is_late_() || !has_something_to_learn()) return {};
    if (ids.size() <= kMaxColumns) return ids;
    const std::vector<double> gains = gains_of(fit(kRoundsForColumns, false));
    std::ranges::stable_sort(ids, std::greater(), [&](FeatureId id) { return gains[id]; });
    ids.resize(kMaxColumns);
    std::ranges::sort(ids);
    return ids;
  }

  Model fit(int64_t rounds, Value crosses) const {
    BoostingConfig config = setup_.config;
    config.set(with(shape_, {{"n_estimators", rounds},
                             {"learning_rate", kRate},
                             {kCrossSetting, std::move(crosses)},
                             {kBlendSetting, Value()},
                             {"metrics", Value()},
                             {"id_feature", Value()},
                             {"cold_start_rounds", Value()}}));
    BoostingRun run(context_, setup_, config, sample_, {});
    while (!run.booster().finished() && !is_late_()) run.booster().step();
    return run.booster().model();
  }

  // By feature. The first few trees gain the most, and would decide alone if not scaled down.
  static std::vector<double> gains_of(const Model& model) {
    std::vector<double> gains(model.features());
    for (const Tree& tree : model.trees) {
      double total = 0;
      for (const Node& node : tree.nodes()) total += node.facts.gain;
      for (const Node& node : tree.nodes()) {
        if (node.facts.gain > 0)
          gains[tree.rules(node)[0].feature] += node.facts.gain / std::sqrt(total);
      }
    }
    return gains;
  }

  Context& context_;
  const BoostingSetup& setup_;
  const TrainingSet sample_;
  const Parameters shape_;
  const FunctionRef<bool()> is_late_;
};

void rank(std::vector<CrossSearch::Gain>& gains) {
  std::ranges::stable_sort(gains, std::greater(), &CrossSearch::Gain::gain);
}

}  // namespace

CrossSearch::CrossSearch(Context& context, const BoostingSetup& setup, const TrainingSet& training,
                         std::span<const Validation> folds, const Parameters& shape,
                         FunctionRef<bool()> is_late) {
  const SingleWorker alone(context);
  for (const Validation& fold : folds) {
    const ShortFits fits(alone.context(), setup, sample_of(context, setup, training, fold), shape,
                         is_late);
    rank(by_fold_.emplace_back(fits.gains_of_crosses()));
    for (const Gain& own : by_fold_.back()) {
      const auto known = std::ranges::find(pooled_, own.cross, &Gain::cross);
      known == pooled_.end() ? pooled_.push_back(own) : void(known->gain += own.gain);
    }
  }
  rank(pooled_);
  if (is_late()) pooled_.clear();
}

std::vector<Cross> CrossSearch::best(size_t count, std::optional<size_t> fold) const {
  std::vector<Cross> crosses;
  for (const Gain& own : fold ? by_fold_[*fold] : pooled_) {
    if (crosses.size() < count) crosses.push_back(own.cross);
  }
  return crosses;
}

}  // namespace sapwood::train
