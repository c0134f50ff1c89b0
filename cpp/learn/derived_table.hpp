// A booster's binned table, widened by the derived columns that are computed from bins: cross
// features, and then target statistics. They are made before the first round, so every engine and
// every worker trains on them as on any other column.
#pragma once

#include "learn/boost_settings.hpp"
#include "learn/derived_bins.hpp"

namespace sapwood {

struct Model;

class DerivedTable {
 public:
  // The rows are read once. A warm start keeps the transforms of the `earlier` model, whatever the
  // rows are. `earlier` and `device` may be null.
  DerivedTable(const EngineInputs& inputs, const BoostSettings& settings, const Model* earlier,
               Device* device);
  DerivedTable(const DerivedTable&) = delete;

  // What the model needs to compute the columns at prediction time.
  const DerivedColumns& derived() const { return derived_; }

  // The same inputs, with the widened tables. Schema::derived lists the cross features.
  EngineInputs widened(const EngineInputs& inputs) const;

  // The columns that a tree with these settings may use. A column that has statistics of its own is
  // replaced by them. The tree gets the statistics of its own outputs: those of every single
  // column, and of a random set of disjoint pairs. That also bounds its cost.
  std::vector<ColumnId> columns_for_tree(const BoostSettings& settings, Range outputs,
                                         RandomKey key) const;

  InputColumns inputs_of_column(ColumnId id) const;

 private:
  void lay_out(const Binning& base, std::span<const CrossFeatures> crosses,
               std::span<const TargetStatistics> statistics, bool keeps_replaced);
  void add_crosses(Context& context, std::vector<CrossFeatures> crosses,
                   std::span<const Cross> listed);
  void add_statistics(const EngineInputs& inputs, const BoostSettings& settings,
                      std::vector<TargetStatistics> all, bool are_fitted);
  void set_cuts(size_t id, std::vector<double> cuts);

  DerivedColumns derived_;
  Binning binning_;
  std::vector<ColumnId> kept_;        // the base columns that the table keeps, which come first
  std::vector<bool> is_replaced_;     // by kept column
  std::vector<size_t> cross_places_;  // by cross column: its place in the setting's list
  std::vector<InputColumns> statistics_;
  std::vector<FeatureId> statistic_inputs_;  // of them all
  size_t statistics_width_ = 0;
  std::unique_ptr<DerivedBins> training_, validation_;
  Features training_features_, validation_features_;
};

}  // namespace sapwood
