#include "learn/derived_table.hpp"

#include "base/error.hpp"
#include "base/radix_sort.hpp"
#include "learn/target_statistics.hpp"

namespace sapwood {
namespace {

std::vector<CrossFeatures> crosses_of(const Binning& binning, const BoostSettings& settings,
                                      const Model* earlier) {
  if (!earlier) return cross_transforms(binning, settings.extras.crosses);
  std::vector<CrossFeatures> all = earlier->derived.all_of_kind<CrossFeatures>();
  if (!std::ranges::all_of(all, [&](const auto& each) { return has_cuts_of(binning, each); })) {
    fail(
        "warm_start cannot go on with this Dataset: the model's cross features need other bins. "
        "Pass the table itself, or give the Dataset the first one as its reference.");
  }
  return all;
}

std::vector<TargetStatistics> statistics_of(const EngineInputs& inputs,
                                            const BoostSettings& settings, const Model* earlier) {
  if (!settings.category_statistics) return {};
  return earlier ? earlier->derived.all_of_kind<TargetStatistics>()
                 : unfitted_statistics(inputs.binning.schema, inputs.targets.total_rows());
}

bool has_member_without_statistics(const BoostSettings& settings) {
  return std::ranges::any_of(settings.extras.blend, [](const BlendMember& member) {
    const auto found = member.changes.find("category_statistics");
    return found != member.changes.end() && found->second != Value(true);
  });
}

bool splits_on_any(const Model& model, std::span<const TargetStatistics> statistics) {
  for (const Tree& tree : model.trees) {
    for (const Rule& rule : tree.rules()) {
      if (std::ranges::count(statistics, InputColumns{rule.feature}, &TargetStatistics::inputs) > 0)
        return true;
    }
  }
  return false;
}

}  // namespace

DerivedTable::DerivedTable(const EngineInputs& inputs, const BoostSettings& settings,
                           const Model* earlier, Device* device) {
  std::vector<CrossFeatures> crosses = crosses_of(inputs.binning, settings, earlier);
  std::vector<TargetStatistics> statistics = statistics_of(inputs, settings, earlier);
  if (settings.category_statistics) statistics_width_ = statistics_width(settings.loss.goal);
  lay_out(
      inputs.binning, crosses, statistics,
      has_member_without_statistics(settings) || (earlier && splits_on_any(*earlier, statistics)));

  training_ = make_derived_bins(inputs, inputs.training, binning_, kept_, device);
  add_crosses(inputs.context, std::move(crosses), settings.extras.crosses);
  if (!statistics.empty()) add_statistics(inputs, settings, std::move(statistics), earlier);
  training_features_ = training_->finish();

  binning_.schema = derived_.appended_to(inputs.binning.schema);
  DerivedFeatures& listed = binning_.schema.derived;
  if (listed.empty()) listed.first = static_cast<FeatureId>(inputs.binning.schema.features.size());
  for (size_t index = 0; index < cross_places_.size(); ++index)
    listed.inputs.push_back(inputs_of(derived_[index].transform));

  if (!inputs.validation) return;
  validation_ = make_derived_bins(inputs, inputs.validation, binning_, kept_, device);
  validation_->bin_transforms(derived_.transforms(), static_cast<ColumnId>(kept_.size()));
  validation_features_ = validation_->finish();
}

void DerivedTable::lay_out(const Binning& base, std::span<const CrossFeatures> crosses,
                           std::span<const TargetStatistics> statistics, bool keeps_replaced) {
  for (const TargetStatistics& own : statistics) {
    statistics_.push_back(own.inputs);
    std::ranges::copy(own.inputs.list(), std::back_inserter(statistic_inputs_));
  }
  keep_distinct(statistic_inputs_);
  for (ColumnId id = 0; id < base.columns.size(); ++id) {
    const bool is_replaced =
        std::ranges::count(statistics_, InputColumns{base.columns[id].feature}) > 0;
    if (is_replaced && !keeps_replaced) continue;
    kept_.push_back(id), is_replaced_.push_back(is_replaced);
    binning_.columns.push_back(base.columns[id]);
  }
  size_t added = statistics.size() * statistics_width_;
  for (const CrossFeatures& own : crosses) added += own.width();
  for (size_t i = 0; i < added; ++i)
    binning_.columns.emplace_back().feature = FeatureId(base.schema.features.size() + i);
}

void DerivedTable::add_crosses(Context& context, std::vector<CrossFeatures> crosses,
                               std::span<const Cross> listed) {
  std::vector<size_t> firsts;
  for (const CrossFeatures& own : crosses) {
    firsts.push_back(kept_.size() + cross_places_.size());
    for (const uint8_t operation : own.operations) {
      const auto place = std::ranges::find(listed, Cross{own.inputs, CrossOperation(operation)});
      cross_places_.push_back(size_t(place - listed.begin()));
    }
  }
  context.parallel_for(crosses.size(), crosses.size() * 100'000, [&](size_t i, size_t) {
    size_t id = firsts[i];
    for (std::vector<double>& cuts : cuts_of_outputs(crosses[i], cross_places_.size()))
      set_cuts(id++, std::move(cuts));
  });
  for (CrossFeatures& own : crosses) derived_.add(std::move(own));
  training_->bin_transforms(derived_.transforms(), static_cast<ColumnId>(kept_.size()));
}

void DerivedTable::add_statistics(const EngineInputs& inputs, const BoostSettings& settings,
                                  std::vector<TargetStatistics> all, bool are_fitted) {
  if (are_fitted && all[0].width() != statistics_width_)
    fail("warm_start cannot go on: the targets are not those of the model.");
  const StatisticTargets targets =
      statistic_targets(inputs.context, inputs.targets, settings.loss.goal, settings.seed);
  for (TargetStatistics& own : all) {
    TargetStatistics fresh =
        fit_statistics(inputs.context.communicator(), *training_, own.inputs, targets);
    const bool counts_these_rows = !are_fitted || fresh == own;
    if (!are_fitted) own = std::move(fresh);
    const auto first = static_cast<ColumnId>(kept_.size() + derived_.size());
    for (size_t output = 0; output < statistics_width_; ++output)
      set_cuts(first + output, cuts_of(own, output));
    derived_.add(std::move(own));
    counts_these_rows ? training_->bin_out_of_fold(first)
                      : training_->bin_transforms(derived_.transforms().last(1), first);
  }
}

void DerivedTable::set_cuts(size_t id, std::vector<double> cuts) {
  binning_.columns[id].cuts = std::move(cuts);
  index_column(binning_.columns[id], {});
}

EngineInputs DerivedTable::widened(const EngineInputs& inputs) const {
  return {inputs.context, binning_,           inputs.objective,
          inputs.targets, training_features_, validation_features_};
}

std::vector<ColumnId> DerivedTable::columns_for_tree(const BoostSettings& settings, Range outputs,
                                                     RandomKey key) const {
  std::vector<ColumnId> columns;
  ColumnId id = 0;
  for (; id < kept_.size(); ++id) {
    if (!settings.category_statistics || !is_replaced_[id]) columns.push_back(id);
  }
  for (const size_t place : cross_places_) {
    if (place < settings.extras.crosses.size()) columns.push_back(id);
    ++id;
  }
  if (!settings.category_statistics) return columns;

  std::vector<FeatureId> order = statistic_inputs_;
  std::ranges::stable_sort(order, {}, [&](FeatureId feature) { return key.draw(feature); });
  const auto pair_of = [&](FeatureId feature) {
    return (std::ranges::find(order, feature) - order.begin()) / 2;
  };
  const Range means = statistics_width_ > 2 ? outputs : Range{0, 1};
  for (const InputColumns inputs : statistics_) {
    const ColumnId first = std::exchange(id, ColumnId(id + statistics_width_));
    if (inputs.is_pair() && pair_of(inputs.first) != pair_of(inputs.second)) continue;
    columns.push_back(first);
    for (size_t k = means.begin; k < means.end; ++k) columns.push_back(ColumnId(first + 1 + k));
  }
  return columns;
}

InputColumns DerivedTable::inputs_of_column(ColumnId id) const {
  return id < kept_.size() ? InputColumns{binning_.columns[id].feature}
                           : inputs_of(derived_[id - kept_.size()].transform);
}

}  // namespace sapwood
