// The passes of TreeSHAP, and what their kernels share. A thread takes one row through one run.
#pragma once

#include "block.cuh"
#include "features.cuh"
#include "model/shap_arithmetic.hpp"
#include "model/shap_layout.hpp"

namespace sapwood::cuda {

inline constexpr unsigned kShapThreads = 128, kShapWarps = kShapThreads / kWarp;

// A function of t at the first kCount quadrature points. A rule that has fewer gives the rest no
// weight, which leaves the sums as they are.
template <size_t kCount>
struct alignas(kCount % 2 == 0 ? 16 : 8) PointValues {
  double at[kCount];

  template <class Value>
  SAPWOOD_INLINE static PointValues of(const Value& value) {
    PointValues result;
    for (size_t q = 0; q < kCount; ++q) result.at[q] = value(q);
    return result;
  }
  SAPWOOD_INLINE static PointValues flat(double x) {
    return of([&](size_t) { return x; });
  }
  SAPWOOD_INLINE static PointValues read(const double* x) {
    return of([&](size_t q) { return x[q]; });
  }

  SAPWOOD_INLINE double sum() const { return sum_of<kCount>(at); }

  SAPWOOD_INLINE friend PointValues operator+(const PointValues& x, const PointValues& y) {
    return of([&](size_t q) { return x.at[q] + y.at[q]; });
  }
  SAPWOOD_INLINE friend PointValues operator-(const PointValues& x, const PointValues& y) {
    return of([&](size_t q) { return x.at[q] - y.at[q]; });
  }
  SAPWOOD_INLINE friend PointValues operator*(const PointValues& x, const PointValues& y) {
    return of([&](size_t q) { return x.at[q] * y.at[q]; });
  }
  SAPWOOD_INLINE friend PointValues operator*(const PointValues& x, double y) {
    return x * flat(y);
  }
  SAPWOOD_INLINE friend PointValues reciprocal(const PointValues& x) {
    return of([&](size_t q) { return 1 / x.at[q]; });
  }
};

// A T for each lane of a warp, interleaved word by word so that accesses coalesce. Each lane reads
// and assigns its own.
template <class T>
class LaneSlot {
 public:
  void operator=(const LaneSlot&) = delete;

  __device__ void operator=(const T& value) {
    const auto own = bits_as<Parts>(value);
    for (size_t i = 0; i < kParts; ++i) parts_[i][lane()] = own.at[i];
  }

  __device__ operator T() const {
    Parts own;
    for (size_t i = 0; i < kParts; ++i) own.at[i] = parts_[i][lane()];
    return bits_as<T>(own);
  }

 private:
  using Part = std::conditional_t<sizeof(T) % sizeof(double) == 0, double, T>;
  static constexpr size_t kParts = sizeof(T) / sizeof(Part);
  struct Parts {
    Part at[kParts];
  };

  Part parts_[kParts][kWarp];
};

// Rows' input and derived values, by input and row.
struct ShapValues {
  const double* values;
  uint32_t rows;

  __device__ double at(uint32_t input, RowId row) const {
    return __ldg(values + size_t{input} * rows + row);
  }
};

// One pass over one wave. A task is one run for a block's worth of rows.
struct ShapTasks {
  const ShapRun* runs;
  size_t run_count;
  const QuadraturePoints* points;
  const double* thresholds;
  const uint32_t* words;
  ShapValues table;
  double* sums;  // by group, output, column or pair, and row
  size_t sums_per_output;
  uint32_t columns;

  SAPWOOD_INLINE size_t row_blocks() const { return ceil_div(table.rows, kShapThreads); }
  SAPWOOD_INLINE size_t count() const { return run_count * row_blocks(); }

  // Blocks that run together have the same run, so its trees stay in the cache.
  __device__ ShapRun run(size_t task) const { return runs[task / row_blocks()]; }
  __device__ RowId row(size_t task) const {
    return static_cast<RowId>(task % row_blocks()) * kShapThreads + threadIdx.x;
  }
  __device__ double* sums_of(const ShapRun& own) const {
    return sums + own.sums * sums_per_output * table.rows;
  }

  // The branch that a rule gives this value, or else its `otherwise`.
  __device__ uint32_t branch_for(const ShapRule& rule, double value) const {
    if (rule.has_one_threshold) return value == value ? rule.threshold < value : rule.otherwise;
    const auto [first, count] = rule.items;
    if (rule.kind == RuleKind::kThresholds || rule.kind == RuleKind::kReversedThresholds) {
      if (value != value) return rule.otherwise;
      const uint32_t below = count_below(thresholds + first, count, value);
      return rule.kind == RuleKind::kThresholds ? below : count - below;
    }
    const uint32_t* const own = words + first;
    const LevelId level = level_of(value, kNone);
    if (rule.kind != RuleKind::kListedLevels) {
      const bool is_member = level / 32 < count && (own[level / 32] >> level % 32 & 1);
      return is_member ? rule.kind == RuleKind::kRightSubset : rule.otherwise;
    }
    const uint32_t listed = count / 2, place = count_below(own, listed, level);
    if (place < listed && own[place] == level) return own[listed + place];
    return count % 2 == 1 && level != kNone ? own[count - 1] : rule.otherwise;
  }
};

// Global memory for the blocks' stacks, which do not always fit on the chip.
class ShapStacks {
 public:
  struct Reserved {
    size_t blocks;  // to launch. If there are more tasks, each block takes several
    std::byte* memory;
  };

  explicit ShapStacks(size_t budget) : budget_(budget) {}

  Reserved reserve(size_t tasks, size_t bytes_per_block) {
    const size_t blocks = clamped<size_t>(budget_ / larger<size_t>(bytes_per_block, 1), 1, tasks);
    memory_.resize(blocks * bytes_per_block);
    return {blocks, memory_.data()};
  }

 private:
  size_t budget_;
  DeviceArray<std::byte> memory_;
};

// What the row walkers need besides the tasks.
struct ShapWalks {
  const FlatWalk* walks;
  const LeafValue* leaves;
  const Edge* edges;
  const JointTest* joint_tests;
  const EdgeRoute* routes;
  const ShapRule* rules;
  const FeatureId* inputs;
  FeatureReader features;
  ShapValues background;  // no rows, for path-dependent values
};

void add_steps(const ShapPass& pass, const ShapTasks& tasks, const ShapStep* steps,
               ShapStacks& stacks);
void add_walks(const ShapPass& pass, const ShapTasks& tasks, const ShapWalks& walks,
               bool interactions, ShapStacks& stacks);

}  // namespace sapwood::cuda
