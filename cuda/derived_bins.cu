#include <algorithm>
#include <bit>

#include "base/fixed_sum.hpp"
#include "bin_copies.cuh"
#include "derived_bins.cuh"
#include "features.cuh"
#include "key_set.cuh"

namespace sapwood::cuda {
namespace {

// Up to this many slots are summed in shared memory, where a common level's atomics cost less.
constexpr size_t kMaxSharedSlots = 2048;

// An input of a transform. All its values are missing if it has no bins.
struct InputColumn {
  ColumnBins bins;
  const double* by_bin;

  __device__ double operator[](RowId row) const { return bins.first ? by_bin[bins[row]] : kNaN; }
};

struct Inputs {
  InputColumn first, second;

  __device__ uint64_t key(RowId row) const { return cell_key(first[row], second[row]); }
};

// Each of these two gives a row's outputs, to be subscripted.
template <class Evaluator>
struct Evaluated {
  Evaluator evaluate;
  Inputs inputs;

  __device__ auto operator()(RowId row) const {
    return evaluate(inputs.first[row], inputs.second[row]);
  }
};

struct Stored {
  const float* values;
  size_t width;

  __device__ const float* operator()(RowId row) const { return values + row * width; }
};

struct OutputColumn {
  ColumnBins bins;
  const double* cuts;
  uint32_t cut_count;
};

template <class OutputsOf>
__global__ void bin_outputs(RowPass pass, OutputsOf outputs_of, const OutputColumn* columns,
                            uint32_t width) {
  pass.for_each([&](RowId row) {
    const auto outputs = outputs_of(row);
    for (uint32_t k = 0; k < width; ++k)
      columns[k].bins.set(row, bin_of_number(outputs[k], columns[k].cuts, columns[k].cut_count));
  });
}

__global__ void list_keys(RowPass pass, Inputs inputs, KeySet set, int64_t* keys, uint32_t* count) {
  pass.for_each([&](RowId row) {
    const uint64_t key = inputs.key(row);
    const auto list = [&] { keys[atomicAdd(count, 1u)] = static_cast<int64_t>(key); };
    set.insert(key, mix(key), list, [] { return false; });
  });
}

__global__ void assign_cells(RowPass pass, Inputs inputs, TargetStatistics::Evaluator lookup,
                             uint32_t* cells) {
  pass.for_each([&](RowId row) { cells[row] = cell_with_key(lookup, inputs.key(row)); });
}

// `halves` has a high and a low sum for each slot.
__global__ void add_terms(RowPass pass, const uint32_t* cells, StatisticFolds folds, RowTerm term,
                          FixedPoint fixed, uint32_t shared_halves, int64_t* halves) {
  const SharedTotals own(shared_halves);
  const auto add = [&](size_t index, int64_t half) {
    if (half == 0) return;
    shared_halves > 0 ? own.add(uint32_t(index), half) : atomic_add(&halves[index], half);
  };
  pass.for_each([&](RowId row) {
    const size_t slot = folds.slot(cells[row], row);
    const FixedPoint::Halves parts = fixed.split(term(row));
    add(2 * slot, parts.high);
    add(2 * slot + 1, parts.low);
  });
  __syncthreads();
  for (uint32_t i = threadIdx.x; i < shared_halves; i += blockDim.x) atomic_add(&halves[i], own[i]);
}

// A pass over the cells.
__global__ void join_halves(RowPass pass, FixedPoint fixed, const int64_t* halves, double* sums) {
  pass.for_each([&](size_t cell) {
    for (size_t slot = cell * kStatisticFolds; slot < (cell + 1) * kStatisticFolds; ++slot)
      sums[slot] = fixed.join({halves[2 * slot], halves[2 * slot + 1]});
  });
}

// These two write output k + 1, and for the first target also the counts. The first is a pass over
// the cells, with the unseen one.
__global__ void value_cells(RowPass pass, const double* counts, CellMeans means, size_t k,
                            size_t width, float* values) {
  pass.for_each([&](size_t cell) {
    float* own = values + cell * width;
    if (k == 0) own[0] = cell == means.cells ? 0 : static_cast<float>(cell_total(counts, cell));
    own[1 + k] = means.of(cell);
  });
}

__global__ void value_rows(RowPass pass, const uint32_t* cells, StatisticFolds folds,
                           const double* counts, const float* cell_values, CellMeans means,
                           size_t k, size_t width, float* values) {
  pass.for_each([&](RowId row) {
    const size_t cell = cells[row];
    const float count = cell_values[cell * width];
    float* own = values + row * width;
    if (k == 0) own[0] = folds.count_of(counts, cell, row, count);
    own[1 + k] = means.of(cell, folds.left_out(cell, row, count));
  });
}

class DeviceDerivedBins final : public DerivedBins {
 public:
  DeviceDerivedBins(std::unique_ptr<DeviceBins> base, const Binning& widened,
                    std::span<const ColumnId> kept)
      : base_(std::move(base)),
        widened_(std::make_unique<Bins>(widened, this->base().rows())),
        rows_(this->base().rows()) {
    std::vector<ColumnBins> from, to;
    for (ColumnId id = 0; id < kept.size(); ++id)
      from.push_back(this->base().column(kept[id])), to.push_back(this->widened().column(id));
    copy_bins(rows_.rows, from, to);
  }

  void bin_transforms(std::span<const Transform> transforms, ColumnId first) override {
    const auto bin = [&]<class Kind>(const Kind& kind) {
      DeviceAddress arrays;
      using Outputs = Evaluated<EvaluatorOf<Kind>>;
      write_bins(Outputs{evaluator_of(kind, arrays), read(kind.inputs)}, first, kind.width());
      first += kind.width();
    };
    for (const Transform& transform : transforms) std::visit(bin, transform);
  }

  std::vector<int64_t> find_cells(InputColumns inputs) override {
    const auto bins = [&](FeatureId feature) {
      const ColumnId id = base_column(feature);
      return id == kNone ? 1 : base().binning().columns[id].bins();
    };
    const size_t most = std::min<size_t>(rows_.rows, bins(inputs.first) * bins(inputs.second));
    const size_t capacity = std::bit_ceil(2 * most);
    DeviceArray<Word> slots;
    const KeySet set{slots.zeroed(capacity + 1), capacity};
    const DeviceArray<int64_t> keys(most);
    uint32_t* count = stage_zeros<uint32_t>(1);
    launch(list_keys, rows_.grid(), rows_, read(inputs), set, keys.data(), count);
    std::vector<int64_t> found;
    keys.read({0, fetch(count, 1)[0]}, found);
    return found;
  }

  void fit_cells(TargetStatistics& own, const StatisticTargets& targets) override {
    if (!work_) work_ = std::make_unique<Workspace>(targets);
    Workspace& work = *work_;
    const size_t cells = own.cells(), width = targets.width();
    DeviceAddress arrays;
    launch(assign_cells, rows_.grid(), rows_, read(own.inputs), own.evaluator(arrays),
           work.cells.data());
    const StatisticFolds folds = targets.folds(work.related_folds.data());
    const auto by_slot = [&](RowTerm term, double largest, DeviceArray<double>& sums) {
      sum_by_slot(cells, folds, term, FixedPoint(largest), sums);
      return sums.data();
    };
    const float* row_weights = work.row_weights.data();
    const double* counts = by_slot({}, 1, work.counts);
    const double* weights =
        row_weights ? by_slot({row_weights}, targets.rows.largest_weight(), work.weights) : counts;

    const RowPass each_cell(cells + 1);
    work.values.resize((cells + 1) * width);
    for (size_t k = 0; k + 1 < width; ++k) {
      const double* sums = by_slot(targets.term(k, work.targets.data(), row_weights),
                                   targets.largest_terms[k], work.sums);
      const CellMeans means = targets.cell_means(k, cells, weights, sums);
      launch(value_cells, each_cell.grid(), each_cell, counts, means, k, width, work.values.data());
      launch(value_rows, rows_.grid(), rows_, work.cells.data(), folds, counts, work.values.data(),
             means, k, width, work.out_of_fold.data());
    }
    work.values.read(own.values);
  }

  void bin_out_of_fold(ColumnId first) override {
    write_bins(Stored{work_->out_of_fold.data(), work_->width}, first, work_->width);
  }

  Features finish() override {
    wait();
    base_.reset(), work_.reset();
    return {.on_device = &widened_};
  }

 private:
  // What fitting target statistics needs. One serves all the transforms.
  struct Workspace {
    explicit Workspace(const StatisticTargets& given)
        : width(static_cast<uint32_t>(given.width())),
          targets(given.rows.values()),
          row_weights(given.rows.weights()),
          related_folds(std::span(given.rows.related_folds().of_row)),
          cells(given.rows.rows()),
          out_of_fold(given.rows.rows() * width) {}

    uint32_t width;
    DeviceArray<double> targets;
    DeviceArray<float> row_weights;
    DeviceArray<uint8_t> related_folds;
    DeviceArray<uint32_t> cells;     // by row
    DeviceArray<float> out_of_fold;  // by row and output
    DeviceArray<int64_t> halves;
    DeviceArray<double> counts, weights, sums;  // by slot
    DeviceArray<float> values;                  // by cell and output
  };

  const Bins& base() const { return static_cast<const Bins&>(*base_); }
  const Bins& widened() const { return static_cast<const Bins&>(*widened_); }
  ColumnId base_column(FeatureId feature) const { return column_of(base().binning(), feature); }

  // Valid until the next wait().
  Inputs read(InputColumns inputs) const {
    const auto column = [&](FeatureId feature) -> InputColumn {
      const ColumnId id = base_column(feature);
      if (id == kNone) return {{}, nullptr};
      return {base().column(id), stage(base().binning().columns[id].value_in_each_bin())};
    };
    return {column(inputs.first), column(inputs.second)};
  }

  void sum_by_slot(size_t cells, StatisticFolds folds, RowTerm term, FixedPoint fixed,
                   DeviceArray<double>& sums) {
    const size_t slots = cells * kStatisticFolds;
    const auto shared_halves = static_cast<uint32_t>(slots <= kMaxSharedSlots ? 2 * slots : 0);
    int64_t* halves = work_->halves.zeroed(2 * slots);
    launch(add_terms, rows_.grid(SharedTotals::bytes_for(shared_halves)), rows_,
           work_->cells.data(), folds, term, fixed, shared_halves, halves);
    sums.resize(slots);
    const RowPass each_cell(cells);
    launch(join_halves, each_cell.grid(), each_cell, fixed, halves, sums.data());
  }

  // It waits, so the caller may free what `outputs_of` reads.
  template <class OutputsOf>
  void write_bins(const OutputsOf& outputs_of, ColumnId first, uint32_t width) {
    std::vector<OutputColumn> columns;
    for (ColumnId id = first; id < first + width; ++id) {
      const std::vector<double>& cuts = widened().binning().columns[id].cuts;
      columns.push_back({widened().column(id), stage(cuts), static_cast<uint32_t>(cuts.size())});
    }
    launch(bin_outputs<OutputsOf>, rows_.grid(), rows_, outputs_of, stage(columns), width);
    wait();
  }

  std::unique_ptr<DeviceBins> base_, widened_;
  const RowPass rows_;
  std::unique_ptr<Workspace> work_;
};

}  // namespace

std::unique_ptr<DerivedBins> widen(std::unique_ptr<DeviceBins> base, const Binning& widened,
                                   std::span<const ColumnId> kept) {
  return std::make_unique<DeviceDerivedBins>(std::move(base), widened, kept);
}

}  // namespace sapwood::cuda
