#include "learn/target_statistics.hpp"

#include <numeric>
#include <optional>

#include "base/error.hpp"
#include "base/fixed_sum.hpp"
#include "base/radix_sort.hpp"
#include "data/cuts.hpp"
#include "kernels/levels.hpp"
#include "learn/derived_table.hpp"
#include "learn/stored_trees.hpp"

namespace sapwood {
namespace {

constexpr size_t kMostColumns = 12;
constexpr size_t kMostRowsOfPairs = size_t{1} << 25;  // rows times pairs: it bounds the cells
constexpr size_t kFolds = 5;
constexpr size_t kStatisticBins = 64;

// Rows in a cell this large get the cell's overall values. One row leaks little there, and values
// that vary by fold would only stop trees from telling the cell from others.
constexpr float kLargeCell = 100;

constexpr double kLargestValue = 1e38;

// Each row's level codes in one or two columns, with the first column's in the high 32 bits.
std::vector<uint64_t> keys_of(const BinTable& table, const TargetStatistics& own) {
  std::vector<uint64_t> keys(table.rows());
  std::vector<uint8_t> scratch;
  for (const FeatureId feature : own.inputs.list()) {
    const ColumnId id = column_of(table.binning(), feature);
    if (id == kNone) continue;
    const BinnedColumn& column = table.binning().columns[id];
    for (size_t block = 0; block < table.blocks(); ++block) {
      const uint8_t* bins = table.bins(block, id, scratch);
      const Range rows = table.rows_of(block);
      for (size_t i = 0; i < rows.size(); ++i) {
        const BinId bin = bin_at(bins, i, column.wide());
        const uint64_t code = bin == kMissingBin ? 0 : column.levels[bin - 1u] + 1;
        keys[rows.begin + i] |= feature == own.inputs.first ? code << 32 : code;
      }
    }
  }
  return keys;
}

std::vector<uint32_t> cells_of(const TargetStatistics& own, std::span<const uint64_t> keys) {
  const auto lookup = own.evaluator(HostAddress{});
  std::vector<uint32_t> cells;
  for (const uint64_t key : keys)
    cells.push_back(lookup.cell_of(uint32_t(key >> 32), uint32_t(key)));
  return cells;
}

void list_cells(Communicator& workers, TargetStatistics& own, std::span<const uint64_t> keys) {
  const auto distinct = [](std::vector<int64_t> all) {
    radix_sort(all, [](int64_t key) { return static_cast<uint64_t>(key); });
    all.erase(std::unique(all.begin(), all.end()), all.end());
    return all;
  };
  for (const int64_t key : distinct(workers.allgather(distinct({keys.begin(), keys.end()})))) {
    own.starts.resize(static_cast<size_t>(key >> 32) + 1, static_cast<uint32_t>(own.cells()));
    own.second_codes.push_back(static_cast<uint32_t>(key));
  }
  own.starts.push_back(static_cast<uint32_t>(own.cells()));
}

// Fits the statistics, and computes each training row's out-of-fold values.
class StatisticsFitter {
 public:
  StatisticsFitter(const EngineInputs& inputs, Goal goal, uint64_t seed)
      : context_(inputs.context),
        targets_(inputs.targets),
        by_class_(goal.classes > 2),
        width_(1 + (by_class_ ? goal.classes : targets_.count())),
        folds_(random_key(seed, Purpose::kStatisticFolds)) {
    if (width_ - 1 > kMostStatisticTargets) {
      fail("category_statistics takes at most ", kMostStatisticTargets,
           " classes or targets, and y has ", width_ - 1, ".");
    }
    for (size_t k = 0; k + 1 < width_; ++k) {
      const auto term = [&](size_t row) { return targets_.weight(row) * target(k, row); };
      means_.push_back(fixed_sum(context_, targets_.rows(), term) / targets_.total_weight());
    }
  }

  // Fills in `own`. Returns the rows' values, by output and then by row.
  std::vector<float> fit(TargetStatistics& own, std::span<const uint64_t> keys) const {
    list_cells(context_.communicator(), own, keys);
    const std::vector<uint32_t> cells = cells_of(own, keys);
    const size_t rows = cells.size();
    const auto slot = [&](size_t row) {
      return cells[row] * kFolds + folds_.draw_below(RowId(targets_.first_row() + row), kFolds);
    };
    const auto by_slot = [&](const auto& term) {
      return fixed_sums(context_, rows, term, own.cells() * kFolds, slot);
    };
    const auto total = [](const std::vector<double>& sums, size_t cell, size_t without = kNone) {
      double sum = 0;
      for (size_t i = cell * kFolds; i < (cell + 1) * kFolds; ++i)
        sum += i == without ? 0 : sums[i];
      return sum;
    };
    const auto counts = by_slot([](size_t) { return 1.0; });
    const auto weights =
        targets_.weighted() ? by_slot([&](size_t row) { return targets_.weight(row); }) : counts;
    const double prior = targets_.total_weight() / static_cast<double>(targets_.total_rows());

    own.values.assign((own.cells() + 1) * width_, 0);
    std::vector<float> values(width_ * rows);
    for (size_t cell = 0; cell < own.cells(); ++cell)
      own.values[cell * width_] = static_cast<float>(total(counts, cell));
    const auto is_large = [&](size_t row) { return own.values[cells[row] * width_] >= kLargeCell; };
    for (size_t row = 0; row < rows; ++row)
      values[row] = own.values[cells[row] * width_] - (is_large(row) ? 0.0f : 1.0f);

    for (size_t k = 0; k + 1 < width_; ++k) {
      const auto sums =
          by_slot([&](size_t row) { return targets_.weight(row) * (target(k, row) - means_[k]); });
      const auto mean = [&](size_t cell, size_t without) {
        const double lift = cell == own.cells() ? 0
                                                : total(sums, cell, without) /
                                                      (total(weights, cell, without) + prior);
        return static_cast<float>(clamped(means_[k] + lift, -kLargestValue, kLargestValue));
      };
      for (size_t cell = 0; cell <= own.cells(); ++cell)
        own.values[cell * width_ + 1 + k] = mean(cell, kNone);
      for (size_t row = 0; row < rows; ++row)
        values[(1 + k) * rows + row] = mean(cells[row], is_large(row) ? kNone : slot(row));
    }
    return values;
  }

  size_t width() const { return width_; }

 private:
  double target(size_t k, size_t row) const {
    return by_class_ ? targets_.of(0)[row] == static_cast<double>(k) : targets_.of(k)[row];
  }

  Context& context_;
  const Targets& targets_;
  const bool by_class_;
  const size_t width_;
  const RandomKey folds_;
  std::vector<double> means_;
};

// The values for rows that the statistics were not fitted on, by output and then by row.
std::vector<float> look_up(const TargetStatistics& own, std::span<const uint64_t> keys) {
  const std::vector<uint32_t> cells = cells_of(own, keys);
  std::vector<float> values;
  for (size_t output = 0, width = own.width(); output < width; ++output) {
    for (const size_t cell : cells) values.push_back(own.values[cell * width + output]);
  }
  return values;
}

// Quantile cuts for one output. The unseen cell counts as one row.
std::vector<double> cuts_of(const TargetStatistics& own, size_t output) {
  std::vector<ValueCount> cells, distinct;
  for (size_t at = 0, width = own.width(); at < own.values.size(); at += width) {
    cells.push_back(
        {own.values[at + output], uint64_t(clamped<double>(own.values[at], 1, kMaxRows))});
  }
  radix_sort(cells, [](ValueCount each) { return order_key(each.value); });
  for (const ValueCount each : cells) {
    if (distinct.empty() || distinct.back().value != each.value) distinct.push_back({each.value});
    distinct.back().count += each.count;
  }
  return choose_cuts(distinct, kStatisticBins);
}

void write_bins(BinTable& table, ColumnId first, std::span<const float> values, size_t width) {
  std::vector<double> doubles;
  std::vector<uint8_t> bins(table.block_capacity());
  for (ColumnId id = first; id < first + width; ++id) {
    for (size_t block = 0; block < table.blocks(); ++block) {
      const Range rows = table.rows_of(block);
      const auto own = values.subspan((id - first) * table.rows() + rows.begin, rows.size());
      doubles.assign(own.begin(), own.end());
      table.binning().columns[id].search.rank(doubles, bins.data());
      table.put(block, id, bins.data());
    }
  }
}

class StatisticsTable final : public DerivedTable {
 public:
  StatisticsTable(const EngineInputs& inputs, Goal goal, uint64_t seed, const Model* earlier);
  StatisticsTable(const StatisticsTable&) = delete;

  const DerivedColumns& derived() const override { return derived_; }

  // A column that has statistics of its own is replaced by them.
  EngineInputs widened(const EngineInputs& inputs) const override;

  // The input columns, and the statistics of the tree's own target: those of every single column,
  // and of a random set of disjoint pairs. That also bounds the cost of a tree.
  std::vector<ColumnId> columns_for_tree(size_t output, RandomKey key) const override;

 private:
  void keep_columns(const Binning& base, std::span<const TargetStatistics> all);
  void copy_kept(const BinTable& from, BinTable& to) const;
  ColumnId column_of_output(size_t transform, size_t output) const;

  size_t width_ = 0;                // of each transform
  std::vector<FeatureId> columns_;  // the inputs of all the transforms
  DerivedColumns derived_;
  Binning binning_;
  std::vector<ColumnId> kept_;  // the base columns that the table keeps, which come first
  std::optional<BinTable> training_, validation_;
};

StatisticsTable::StatisticsTable(const EngineInputs& inputs, Goal goal, uint64_t seed,
                                 const Model* earlier) {
  Context& context = inputs.context;
  const Schema& schema = inputs.binning.schema;
  const StatisticsFitter fitter(inputs, goal, seed);
  width_ = fitter.width();
  std::vector<TargetStatistics> all;
  if (earlier) {
    all = earlier->derived.all_of_kind<TargetStatistics>();
    if (!all.empty() && all[0].width() != width_)
      fail("warm_start cannot go on: the targets are not those of the model.");
  } else {
    const auto columns = columns_for_statistics(schema, inputs.targets.total_rows());
    const auto levels = [&](FeatureId id) { return int64_t(schema.features[id].levels.size()); };
    for (const FeatureId first : columns) {
      if (levels(first) > kFewLevels) all.push_back({.inputs = {first}});
      for (const FeatureId second : columns) {
        if (second > first && levels(first) * levels(second) > kFewLevels)
          all.push_back({.inputs = {first, second}});
      }
    }
  }
  for (const TargetStatistics& own : all)
    std::ranges::copy(own.inputs.list(), std::back_inserter(columns_));
  keep_distinct(columns_);

  keep_columns(inputs.binning, all);
  std::optional<BinTable> own_training, own_validation;
  const auto binned = [&](Features rows, std::optional<BinTable>& own) -> const BinTable& {
    return rows.binned ? *rows.binned : own.emplace(context, *rows.source, inputs.binning);
  };
  const BinTable& base = binned(inputs.training, own_training);
  copy_kept(base, training_.emplace(base, binning_));
  for (size_t index = 0; index < all.size(); ++index) {
    TargetStatistics& own = all[index];
    const std::vector<uint64_t> keys = keys_of(base, own);
    TargetStatistics fresh{own.inputs};
    std::vector<float> values = fitter.fit(fresh, keys);
    if (!earlier) {
      own = std::move(fresh);
    } else if (fresh != own) {
      values = look_up(own, keys);
    }
    for (size_t output = 0; output < width_; ++output) {
      BinnedColumn& column = binning_.columns[column_of_output(index, output)];
      column.cuts = cuts_of(own, output);
      index_column(column, {});
    }
    write_bins(*training_, column_of_output(index, 0), values, width_);
    derived_.add(std::move(own));
  }
  binning_.schema = derived_.appended_to(schema);

  if (!inputs.validation) return;
  const BinTable& held = binned(inputs.validation, own_validation);
  copy_kept(held, validation_.emplace(held, binning_));
  context.parallel_for(all.size(), all.size() * held.rows() * 20, [&](size_t index, size_t) {
    const auto& own = std::get<TargetStatistics>(derived_.transforms()[index]);
    write_bins(*validation_, column_of_output(index, 0), look_up(own, keys_of(held, own)), width_);
  });
}

void StatisticsTable::keep_columns(const Binning& base, std::span<const TargetStatistics> all) {
  for (ColumnId id = 0; id < base.columns.size(); ++id) {
    const auto replaces = [&](const TargetStatistics& own) {
      return own.inputs == InputColumns{base.columns[id].feature};
    };
    if (std::ranges::any_of(all, replaces)) continue;
    kept_.push_back(id);
    binning_.columns.push_back(base.columns[id]);
  }
  for (size_t i = 0; i < all.size() * width_; ++i) {
    binning_.columns.emplace_back().feature = FeatureId(base.schema.features.size() + i);
  }
}

void StatisticsTable::copy_kept(const BinTable& from, BinTable& to) const {
  std::vector<uint8_t> scratch;
  for (ColumnId id = 0; id < kept_.size(); ++id) {
    const bool is_sparse = to.binning().columns[id].is_sparse;
    to.sparse_entries(id) = from.sparse_entries(kept_[id]);
    for (size_t block = 0; block < to.blocks() && !is_sparse; ++block)
      to.put(block, id, from.bins(block, kept_[id], scratch));
  }
}

ColumnId StatisticsTable::column_of_output(size_t transform, size_t output) const {
  return static_cast<ColumnId>(kept_.size() + transform * width_ + output);
}

EngineInputs StatisticsTable::widened(const EngineInputs& inputs) const {
  return {inputs.context,          binning_,
          inputs.objective,        inputs.targets,
          {.binned = &*training_}, {.binned = validation_ ? &*validation_ : nullptr}};
}

std::vector<ColumnId> StatisticsTable::columns_for_tree(size_t output, RandomKey key) const {
  std::vector<FeatureId> order = columns_;
  std::ranges::stable_sort(order, {}, [&](FeatureId id) { return key.draw(id); });
  const auto pair_of = [&](FeatureId id) {
    return (std::ranges::find(order, id) - order.begin()) / 2;
  };
  std::vector<ColumnId> columns(kept_.size());
  std::iota(columns.begin(), columns.end(), 0);
  for (size_t index = 0; index < derived_.transforms().size(); ++index) {
    const InputColumns inputs = inputs_of(derived_.transforms()[index]);
    if (inputs.is_pair() && pair_of(inputs.first) != pair_of(inputs.second)) continue;
    columns.push_back(column_of_output(index, 0));
    columns.push_back(column_of_output(index, width_ > 2 ? 1 + output : 1));
  }
  return columns;
}

}  // namespace

std::vector<FeatureId> columns_for_statistics(const Schema& schema, int64_t rows) {
  const auto levels = [&](FeatureId id) { return schema.features[id].levels.size(); };
  std::vector<FeatureId> columns;
  for (FeatureId id = 0; id < schema.features.size(); ++id) {
    if (schema.features[id].ordered) continue;
    if (levels(id) > 2 && levels(id) < std::min(kMaxBins, static_cast<size_t>(rows) / 2))
      columns.push_back(id);
  }
  std::ranges::stable_sort(columns, std::greater(), levels);
  size_t count = std::min(columns.size(), kMostColumns);
  while (count > 2 && count * (count - 1) / 2 * static_cast<size_t>(rows) > kMostRowsOfPairs)
    --count;
  columns.resize(count);
  std::ranges::sort(columns);
  return columns;
}

double counted_rows(const Model& model) {
  for (const Transform& transform : model.derived.transforms()) {
    const auto* own = std::get_if<TargetStatistics>(&transform);
    if (!own) continue;
    double rows = 0;
    for (size_t cell = 0; cell < own->cells(); ++cell) rows += own->values[cell * own->width()];
    return rows;
  }
  return 0;
}

std::unique_ptr<DerivedTable> make_derived_table(const EngineInputs& inputs,
                                                 const BoostSettings& settings,
                                                 const Model* earlier) {
  if (!settings.category_statistics) return nullptr;
  return std::make_unique<StatisticsTable>(inputs, settings.loss.goal, settings.seed, earlier);
}

}  // namespace sapwood
