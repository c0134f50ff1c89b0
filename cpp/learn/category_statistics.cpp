#include "learn/category_statistics.hpp"

#include <numeric>

#include "base/error.hpp"
#include "base/fixed_sum.hpp"
#include "base/radix_sort.hpp"
#include "data/cuts.hpp"
#include "kernels/levels.hpp"
#include "learn/stored_trees.hpp"

namespace sapwood {
namespace {

constexpr size_t kMostColumns = 12;
constexpr size_t kMostRowsOfPairs = size_t{1} << 25;  // rows times pairs: it bounds the cells
constexpr size_t kFolds = 5;
constexpr size_t kFigureBins = 64;

// In a cell this large one row hardly counts, and figures that vary by fold would only keep trees
// from telling the cell from others.
constexpr float kLargeCell = 100;

constexpr double kLargestFigure = 1e38;

// Each row's level codes in one or two columns, the first's in the high half.
std::vector<uint64_t> keys_of(const BinTable& table, const Statistics& own) {
  std::vector<uint64_t> keys(table.rows());
  std::vector<uint8_t> room;
  for (const FeatureId feature : {own.first, own.second}) {
    const ColumnId id = column_of(table.binning(), feature);
    if (id == kNone) continue;
    const BinnedColumn& column = table.binning().columns[id];
    for (size_t block = 0; block < table.blocks(); ++block) {
      const uint8_t* bins = table.bins(block, id, room);
      const Range rows = table.rows_of(block);
      for (size_t i = 0; i < rows.size(); ++i) {
        const BinId bin = bin_at(bins, i, column.wide());
        const uint64_t code = bin == kMissingBin ? 0 : column.levels[bin - 1u] + 1;
        keys[rows.begin + i] |= feature == own.first ? code << 32 : code;
      }
    }
  }
  return keys;
}

std::vector<uint32_t> cells_of(const Statistics& own, std::span<const uint64_t> keys) {
  const StatisticsView view = own.view();
  std::vector<uint32_t> cells;
  for (const uint64_t key : keys) cells.push_back(view.cell_of(uint32_t(key >> 32), uint32_t(key)));
  return cells;
}

void list_cells(Communicator& workers, Statistics& own, std::span<const uint64_t> keys) {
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

// Finds statistics, and the figures of each training row.
class Counter {
 public:
  Counter(const EngineInputs& inputs, Goal goal, uint64_t seed)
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

  // Fills in `own`. Returns every row's first figure, then every row's second...
  std::vector<float> count(Statistics& own, std::span<const uint64_t> keys) const {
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

    own.figures.assign((own.cells() + 1) * width_, 0);
    std::vector<float> figures(width_ * rows);
    for (size_t cell = 0; cell < own.cells(); ++cell)
      own.figures[cell * width_] = static_cast<float>(total(counts, cell));
    const auto is_large = [&](size_t row) {
      return own.figures[cells[row] * width_] >= kLargeCell;
    };
    for (size_t row = 0; row < rows; ++row)
      figures[row] = own.figures[cells[row] * width_] - (is_large(row) ? 0.0f : 1.0f);

    for (size_t k = 0; k + 1 < width_; ++k) {
      const auto sums =
          by_slot([&](size_t row) { return targets_.weight(row) * (target(k, row) - means_[k]); });
      const auto mean = [&](size_t cell, size_t without) {
        const double lift = cell == own.cells() ? 0
                                                : total(sums, cell, without) /
                                                      (total(weights, cell, without) + prior);
        return static_cast<float>(clamped(means_[k] + lift, -kLargestFigure, kLargestFigure));
      };
      for (size_t cell = 0; cell <= own.cells(); ++cell)
        own.figures[cell * width_ + 1 + k] = mean(cell, kNone);
      for (size_t row = 0; row < rows; ++row)
        figures[(1 + k) * rows + row] = mean(cells[row], is_large(row) ? kNone : slot(row));
    }
    return figures;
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

// For rows that the statistics did not come from.
std::vector<float> look_up(const Statistics& own, std::span<const uint64_t> keys) {
  const std::vector<uint32_t> cells = cells_of(own, keys);
  std::vector<float> figures;
  for (size_t place = 0, width = own.width(); place < width; ++place) {
    for (const size_t cell : cells) figures.push_back(own.figures[cell * width + place]);
  }
  return figures;
}

// Into bins of about equal numbers of rows. The cell that no row had counts as one.
std::vector<double> cuts_of(const Statistics& own, size_t place) {
  std::vector<ValueCount> cells, distinct;
  for (size_t at = 0, width = own.width(); at < own.figures.size(); at += width) {
    cells.push_back(
        {own.figures[at + place], uint64_t(clamped<double>(own.figures[at], 1, kMaxRows))});
  }
  radix_sort(cells, [](ValueCount each) { return order_key(each.value); });
  for (const ValueCount each : cells) {
    if (distinct.empty() || distinct.back().value != each.value) distinct.push_back({each.value});
    distinct.back().count += each.count;
  }
  return choose_cuts(distinct, kFigureBins);
}

void write_bins(BinTable& table, ColumnId first, std::span<const float> figures, size_t width) {
  std::vector<double> values;
  std::vector<uint8_t> bins(table.block_capacity());
  for (ColumnId id = first; id < first + width; ++id) {
    for (size_t block = 0; block < table.blocks(); ++block) {
      const Range rows = table.rows_of(block);
      const auto own = figures.subspan((id - first) * table.rows() + rows.begin, rows.size());
      values.assign(own.begin(), own.end());
      table.binning().columns[id].search.rank(values, bins.data());
      table.put(block, id, bins.data());
    }
  }
}

}  // namespace

// The unordered ones with the most levels, short of a level for every other row.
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

CategoryStatistics::CategoryStatistics(const EngineInputs& inputs, Goal goal, uint64_t seed,
                                       const Model* earlier) {
  Context& context = inputs.context;
  const Schema& schema = inputs.binning.schema;
  const Counter counter(inputs, goal, seed);
  width_ = counter.width();
  if (earlier) {
    all_ = earlier->statistics;
    if (!all_.empty() && all_[0].width() != width_)
      fail("warm_start cannot go on: the targets are not those of the model.");
  } else {
    const auto columns = columns_for_statistics(schema, inputs.targets.total_rows());
    const auto levels = [&](FeatureId id) { return int64_t(schema.features[id].levels.size()); };
    for (const FeatureId first : columns) {
      if (levels(first) > kFewLevels) all_.push_back({first});
      for (const FeatureId second : columns) {
        if (second > first && levels(first) * levels(second) > kFewLevels)
          all_.push_back({first, second});
      }
    }
  }
  for (const Statistics& own : all_) {
    for (const FeatureId id : {own.first, own.second}) {
      if (id != kNone && std::ranges::count(columns_, id) == 0) columns_.push_back(id);
    }
  }
  std::ranges::sort(columns_);

  keep_columns(inputs.binning);
  std::optional<BinTable> own_training, own_validation;
  const auto binned = [&](Features rows, std::optional<BinTable>& own) -> const BinTable& {
    return rows.binned ? *rows.binned : own.emplace(context, *rows.source, inputs.binning);
  };
  const BinTable& base = binned(inputs.training, own_training);
  copy_kept(base, training_.emplace(base, binning_));
  for (size_t index = 0; index < all_.size(); ++index) {
    Statistics& own = all_[index];
    const std::vector<uint64_t> keys = keys_of(base, own);
    Statistics fresh{own.first, own.second};
    std::vector<float> figures = counter.count(fresh, keys);
    if (!earlier) {
      own = std::move(fresh);
    } else if (fresh != own) {
      figures = look_up(own, keys);
    }
    for (size_t place = 0; place < width_; ++place) {
      BinnedColumn& column = binning_.columns[column_of_figure(index, place)];
      column.cuts = cuts_of(own, place);
      index_column(column, {});
    }
    write_bins(*training_, column_of_figure(index, 0), figures, width_);
  }
  binning_.schema = with_figures(schema, all_);

  if (!inputs.validation) return;
  const BinTable& held = binned(inputs.validation, own_validation);
  copy_kept(held, validation_.emplace(held, binning_));
  context.parallel_for(all_.size(), all_.size() * held.rows() * 20, [&](size_t index, size_t) {
    write_bins(*validation_, column_of_figure(index, 0),
               look_up(all_[index], keys_of(held, all_[index])), width_);
  });
}

void CategoryStatistics::keep_columns(const Binning& base) {
  for (ColumnId id = 0; id < base.columns.size(); ++id) {
    const auto replaces = [&](const Statistics& own) {
      return own.first == base.columns[id].feature && !own.is_pair();
    };
    if (std::ranges::any_of(all_, replaces)) continue;
    kept_.push_back(id);
    binning_.columns.push_back(base.columns[id]);
  }
  for (size_t i = 0; i < all_.size() * width_; ++i) {
    binning_.columns.emplace_back().feature = FeatureId(base.schema.features.size() + i);
  }
}

void CategoryStatistics::copy_kept(const BinTable& from, BinTable& to) const {
  std::vector<uint8_t> room;
  for (ColumnId id = 0; id < kept_.size(); ++id) {
    const bool is_scattered = to.binning().columns[id].is_sparse;
    to.sparse_entries(id) = from.sparse_entries(kept_[id]);
    for (size_t block = 0; block < to.blocks() && !is_scattered; ++block)
      to.put(block, id, from.bins(block, kept_[id], room));
  }
}

ColumnId CategoryStatistics::column_of_figure(size_t index, size_t place) const {
  return static_cast<ColumnId>(kept_.size() + index * width_ + place);
}

EngineInputs CategoryStatistics::widened(const EngineInputs& inputs) const {
  return {inputs.context,          binning_,
          inputs.objective,        inputs.targets,
          {.binned = &*training_}, {.binned = validation_ ? &*validation_ : nullptr}};
}

std::vector<ColumnId> CategoryStatistics::columns_for(size_t output, RandomKey key) const {
  std::vector<FeatureId> order = columns_;
  std::ranges::stable_sort(order, {}, [&](FeatureId id) { return key.draw(id); });
  const auto couple = [&](FeatureId id) {
    return (std::ranges::find(order, id) - order.begin()) / 2;
  };
  std::vector<ColumnId> columns(kept_.size());
  std::iota(columns.begin(), columns.end(), 0);
  for (size_t index = 0; index < all_.size(); ++index) {
    const Statistics& own = all_[index];
    if (own.is_pair() && couple(own.first) != couple(own.second)) continue;
    columns.push_back(column_of_figure(index, 0));
    columns.push_back(column_of_figure(index, width_ > 2 ? 1 + output : 1));
  }
  return columns;
}

}  // namespace sapwood
