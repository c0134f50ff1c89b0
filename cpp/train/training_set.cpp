#include "train/training_set.hpp"

namespace sapwood::train {
namespace {

// Applies `change` to each of the arrays that have a value for each row.
template <class Change>
TrainingSet with_arrays(TrainingSet set, const Change& change) {
  set.table = nullptr, set.bins = nullptr;
  for (Target& target : set.targets) target.values = change(target.values);
  set.weights = change(set.weights);
  for (SharedArray<double>& offsets : set.offsets) offsets = change(offsets);
  for (auto* ranks : {&set.queries, &set.groups, &set.time}) {
    if (*ranks) *ranks = change(**ranks);
  }
  return set;
}

}  // namespace

std::vector<RowId> selected_rows(const RowMask& mask, size_t rows) {
  std::vector<RowId> selected;
  for (RowId row = 0; row < rows; ++row) {
    if (selects(mask, row)) selected.push_back(row);
  }
  return selected;
}

RowMask weighted_rows(Communicator& workers, const TrainingSet& set) {
  const auto zeros = static_cast<size_t>(std::ranges::count(set.weights, 0.0));
  if (workers.allreduce_sum(zeros < set.rows()) == 0)
    fail("Every weight of ", set.name, "'s rows is zero.");
  RowMask mask(zeros > 0 ? set.rows() : 0);
  for (size_t row = 0; row < mask.size(); ++row) mask[row] = set.weights[row] > 0;
  return mask;
}

Schema infer_schema(Communicator& workers, const TrainingSet& set, const RowMask& rows,
                    const Schema* earlier) {
  if (set.bins) return set.bins->binning->schema;
  using enum SchemaBuilder::Mode;
  SchemaBuilder builder(earlier ? *earlier : set.table->columns(), earlier ? kExtend : kNew,
                        set.name);
  set.table->summarize(rows, builder);
  return set.table->widen(std::move(builder).finish(workers).schema);
}

std::shared_ptr<const Dataset> select_bins(const Context& context,
                                           std::shared_ptr<const Dataset> bins,
                                           const RowMask& rows) {
  if (rows.empty()) return bins;
  Context::Options options = context.options();
  options.threads = 1, options.communicator = nullptr;
  Context serial(std::move(options));
  const std::vector<RowId> selected = selected_rows(rows, rows.size());
  const BinTable::Selection some[] = {{bins->table.get(), selected}};
  return std::make_shared<Dataset>(
      Dataset{bins->settings, bins->binning, std::make_shared<BinTable>(serial, some), {}});
}

TrainingSet select_targets(const TrainingSet& set, const RowMask& rows) {
  return with_arrays(set, [&](const auto& values) { return select(values, rows); });
}

TrainingSet gather_targets(Communicator& workers, TrainingSet set) {
  return with_arrays(std::move(set), [&](const auto& values) { return gather(workers, values); });
}

}  // namespace sapwood::train
