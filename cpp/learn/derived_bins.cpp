#include "learn/derived_bins.hpp"

#include <optional>

#include "base/fixed_sum.hpp"
#include "base/radix_sort.hpp"
#include "learn/device.hpp"

namespace sapwood {
namespace {

// For each row of a block, a value in its bin. All are missing if the column has no bins.
std::vector<double> read_values_of_bins(const BinTable& table, size_t block, FeatureId feature) {
  std::vector<double> values(table.rows_of(block).size(), kNaN);
  const ColumnId id = column_of(table.binning(), feature);
  if (id == kNone) return values;
  const BinnedColumn& column = table.binning().columns[id];
  std::vector<uint8_t> scratch;
  const uint8_t* bins = table.bins(block, id, scratch);
  const bool wide = column.wide();
  const std::vector<double> by_bin = column.value_in_each_bin();
  for (size_t i = 0; i < values.size(); ++i) values[i] = by_bin[bin_at(bins, i, wide)];
  return values;
}

class HostDerivedBins final : public DerivedBins {
 public:
  HostDerivedBins(const EngineInputs& inputs, Features rows, const Binning& widened,
                  std::span<const ColumnId> kept)
      : context_(inputs.context),
        base_(rows.binned ? rows.binned
                          : &own_base_.emplace(context_, *rows.source, inputs.binning)),
        widened_(*base_, widened) {
    widened_.copy_columns(*base_, kept);
  }

  void bin_transforms(std::span<const Transform> transforms, ColumnId first) override {
    std::vector<ColumnId> firsts{first};
    for (const Transform& each : transforms) firsts.push_back(firsts.back() + width_of(each));
    const size_t count = transforms.size();
    context_.parallel_for(count, count * base_->rows() * 20, [&](size_t i, size_t) {
      std::visit([&](const auto& kind) { bin_transform(kind, firsts[i]); }, transforms[i]);
    });
  }

  std::vector<int64_t> find_cells(InputColumns inputs) override {
    keys_.resize(base_->rows());
    context_.parallel_for(base_->blocks(), keys_.size() * 4, [&](size_t block, size_t) {
      const std::vector<double> first = read_values_of_bins(*base_, block, inputs.first);
      const std::vector<double> second = read_values_of_bins(*base_, block, inputs.second);
      uint64_t* keys = &keys_[base_->rows_of(block).begin];
      for (size_t i = 0; i < first.size(); ++i) keys[i] = cell_key(first[i], second[i]);
    });
    return distinct_cell_keys({keys_.begin(), keys_.end()});
  }

  void fit_cells(TargetStatistics& own, const StatisticTargets& targets) override {
    const size_t rows = keys_.size(), width = targets.width();
    const auto lookup = own.evaluator(HostAddress{});
    std::vector<uint32_t> cells(rows);
    for (size_t row = 0; row < rows; ++row) cells[row] = cell_with_key(lookup, keys_[row]);
    const StatisticFolds folds = targets.folds(targets.rows.related_folds().of_row.data());
    const auto slot = [&](size_t row) { return folds.slot(cells[row], row); };
    const auto by_slot = [&](const RowTerm& term) {
      return fixed_sums(context_, rows, term, own.cells() * kStatisticFolds, slot);
    };
    const float* row_weights = targets.rows.weights().data();
    const auto counts = by_slot({});
    const auto weights = targets.rows.weighted() ? by_slot({row_weights}) : counts;

    own.values.assign((own.cells() + 1) * width, 0);
    out_of_fold_.resize(width);
    for (std::vector<float>& values : out_of_fold_) values.resize(rows);
    for (size_t cell = 0; cell < own.cells(); ++cell)
      own.values[cell * width] = static_cast<float>(cell_total(counts.data(), cell));
    const auto count = [&](size_t row) { return own.values[cells[row] * width]; };
    for (size_t row = 0; row < rows; ++row)
      out_of_fold_[0][row] = folds.count_of(counts.data(), cells[row], row, count(row));

    for (size_t k = 0; k + 1 < width; ++k) {
      const auto sums = by_slot(targets.term(k, targets.rows.values().data(), row_weights));
      const CellMeans means = targets.cell_means(k, own.cells(), weights.data(), sums.data());
      for (size_t cell = 0; cell <= own.cells(); ++cell)
        own.values[cell * width + 1 + k] = means.of(cell);
      for (size_t row = 0; row < rows; ++row)
        out_of_fold_[1 + k][row] =
            means.of(cells[row], folds.left_out(cells[row], row, count(row)));
    }
  }

  void bin_out_of_fold(ColumnId first) override {
    for (ColumnId output = 0; output < out_of_fold_.size(); ++output) {
      for (size_t block = 0; block < widened_.blocks(); ++block) {
        const float* values = &out_of_fold_[output][widened_.rows_of(block).begin];
        write_bins(block, first + output, [&](size_t i) { return values[i]; });
      }
    }
  }

  Features finish() override {
    base_ = nullptr, own_base_.reset();
    keys_ = std::vector<uint64_t>(), out_of_fold_.clear();
    return {.binned = &widened_};
  }

 private:
  template <class Kind>
  void bin_transform(const Kind& kind, ColumnId first_column) {
    const auto evaluate = evaluator_of(kind, HostAddress{});
    std::vector<decltype(evaluate(0, 0))> outputs;
    for (size_t block = 0; block < base_->blocks(); ++block) {
      const std::vector<double> first = read_values_of_bins(*base_, block, kind.inputs.first);
      const std::vector<double> second = read_values_of_bins(*base_, block, kind.inputs.second);
      outputs.resize(first.size());
      std::ranges::transform(first, second, outputs.begin(), evaluate);
      for (uint32_t k = 0; k < kind.width(); ++k)
        write_bins(block, first_column + k, [&](size_t i) { return outputs[i][k]; });
    }
  }

  template <class ValueAt>
  void write_bins(size_t block, ColumnId id, const ValueAt& value_at) {
    std::vector<double> values(widened_.rows_of(block).size());
    for (size_t i = 0; i < values.size(); ++i) values[i] = value_at(i);
    std::vector<uint8_t> bins(widened_.block_capacity());
    widened_.binning().columns[id].search.rank(values, bins.data());
    widened_.put(block, id, bins.data());
  }

  Context& context_;
  std::optional<BinTable> own_base_;
  const BinTable* base_;
  BinTable widened_;
  std::vector<uint64_t> keys_;                   // by row
  std::vector<std::vector<float>> out_of_fold_;  // by output and row
};

}  // namespace

std::vector<int64_t> distinct_cell_keys(std::vector<int64_t> keys) {
  radix_sort(keys, [](int64_t key) { return static_cast<uint64_t>(key); });
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  return keys;
}

std::unique_ptr<DerivedBins> make_derived_bins(const EngineInputs& inputs, Features rows,
                                               const Binning& widened,
                                               std::span<const ColumnId> kept, Device* device) {
  if (device) return device->widen(bins_on_device(*device, rows, inputs), widened, kept);
  return std::make_unique<HostDerivedBins>(inputs, rows, widened, kept);
}

}  // namespace sapwood
