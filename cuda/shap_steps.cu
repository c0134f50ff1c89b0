// Path-dependent TreeSHAP from recorded steps, which a warp takes together.
//
// As in the CPU's kernel for many rows, a row either follows an edge, strays from it, or has
// strayed earlier in that column. An edge's coefficients for those three cases do not depend on the
// row, so a block computes them once, for a tile of steps at a time. That leaves a row with two
// multiplications and two additions for each edge and point, and no division.
//
// The current node's product and sum are in registers. A node above it needs its product while its
// left subtree is walked, and its sum while its right one is, so the stack has one slot a level.
#include "shap_passes.cuh"

namespace sapwood::cuda {
namespace {

constexpr uint32_t kTileSteps = 32;
constexpr size_t kSharedBytes = 64 << 10;
constexpr size_t kMostSharedSumBytes = kSharedBytes / 2;

// The root's product is 1 and its sum is not needed, so edges from this depth on have a slot.
constexpr uint32_t kFirstStackDepth = 2;

enum Case : uint32_t { kStrayed, kStrays, kFollows, kCases };

template <size_t kPoints>
struct Tile {
  ShapStep steps[kTileSteps];
  PointValues<kPoints> factors[kTileSteps][kCases], changes[kTileSteps][kCases];

  __device__ void fill(const ShapStep* from, uint32_t count, const QuadraturePoints* rules) {
    for (uint32_t item = threadIdx.x; item < count * kPoints; item += kShapThreads) {
      const uint32_t i = item / kPoints, q = item % kPoints;
      const ShapStep& step = from[i];
      const QuadraturePoints& points = rules[step.points];
      const Quadrature<double> rule{points.at[q], points.rest[q], points.weight[q]};
      const double b = step.before * step.share;
      const double value = step.kind == ShapStep::kVisit ? step.value : 1;
      const ColumnState<double> above = rule.state(1, step.before), strayed = rule.state(0, 1);
      factors[i][kStrayed].at[q] = rule.factor(strayed, 0, step.share) * value;
      factors[i][kStrays].at[q] = rule.factor(above, 0, b) * value;
      factors[i][kFollows].at[q] = rule.factor(above, 1, b) * value;
      changes[i][kStrayed].at[q] = 0;
      changes[i][kStrays].at[q] = rule.change(above, strayed);
      changes[i][kFollows].at[q] = rule.change(above, rule.state(1, b));
    }
    constexpr uint32_t kPieces = sizeof(ShapStep) / sizeof(uint4);
    for (uint32_t i = threadIdx.x; i < count * kPieces; i += kShapThreads) {
      reinterpret_cast<uint4*>(steps)[i] = reinterpret_cast<const uint4*>(from)[i];
    }
  }
};

// Shared memory holds the tile, then the sums if there are few, and then as many of the stack's
// slots as fit. The deeper slots are in global memory.
struct Placement {
  uint32_t shared_sums;  // all the columns, or 0
  uint32_t shared_slots, global_slots;
  std::byte* global_stacks;
};

template <size_t kPoints>
class StepWalker {
 public:
  using Points = PointValues<kPoints>;
  using Slot = LaneSlot<Points>;

  __device__ StepWalker(const ShapTasks& tasks, const Placement& placement, const ShapRun& run,
                        RowId row)
      : tasks_(tasks),
        placement_(placement),
        row_(row),
        global_sums_(tasks.sums_of(run) + row),
        value_(tasks.table.at(run.first_input, row)) {
    assume_global(global_sums_);
  }

  __device__ static Tile<kPoints>& tile() { return *shared<Tile<kPoints>>(); }

  __device__ void load_sums() const {
    for (uint32_t i = 0; i < placement_.shared_sums; ++i) shared_sum(i) = global_sum(i);
  }
  __device__ void store_sums() const {
    for (uint32_t i = 0; i < placement_.shared_sums; ++i) global_sum(i) = shared_sum(i);
  }

  __device__ void take(uint32_t index) {
    const ShapStep step = tile().steps[index];
    const uint32_t own = case_at(step);
    const bool is_left = step.branch == ShapStep::kLeftOfBoth;
    const bool is_right = step.branch == ShapStep::kRightOfBoth;
    if (step.kind == ShapStep::kVisit) {
      const Points leaf = product_ * tile().factors[index][own];
      credit(step.column, own, leaf * tile().changes[index][own]);
      sum_ = is_right ? sum_ + leaf : leaf;
    } else if (step.kind == ShapStep::kEnter) {
      if (step.depth >= kFirstStackDepth && is_left) slot(step.depth) = product_;
      if (step.depth >= kFirstStackDepth && is_right) slot(step.depth) = sum_;
      product_ = product_ * tile().factors[index][own];
    } else {
      credit(step.column, own, sum_ * tile().changes[index][own]);
      if (step.depth < kFirstStackDepth) {
        product_ = Points::flat(1);
      } else if (is_left) {
        product_ = slot(step.depth);
      } else if (is_right) {
        sum_ = slot(step.depth) + sum_;
      }
    }
  }

 private:
  __device__ uint32_t case_at(const ShapStep& step) {
    const uint32_t followed = follows_ >> step.earlier & 1, last = follows_ >> step.depth & 1;
    if (step.kind == ShapStep::kLeave) return followed + last;
    uint32_t passes = !last;  // for a right edge, `last` is about the left one
    if (step.branch != ShapStep::kRightOfBoth) {
      passes = tasks_.branch_for(step.rule, value_) == (step.branch == ShapStep::kOnlyRight);
      value_ = tasks_.table.at(step.next_input, row_);
    }
    const uint32_t follows = followed & passes;
    follows_ ^= uint64_t{last ^ follows} << step.depth;
    return followed + follows;
  }

  __device__ void credit(uint32_t column, uint32_t own, const Points& terms) const {
    const double total = terms.sum();
    if (placement_.shared_sums > 0) {
      shared_sum(column) += total;
    } else if (own != kStrayed) {
      // No other thread adds here, so the order is kept. An atomic does not wait for a load.
      atomicAdd(&global_sum(column), total);
    }
  }

  __device__ static double* after_tile() { return reinterpret_cast<double*>(&tile() + 1); }
  __device__ static double& shared_sum(uint32_t column) {
    return after_tile()[column * kShapThreads + threadIdx.x];
  }
  __device__ double& global_sum(uint32_t column) const {
    return global_sums_[size_t{column} * tasks_.table.rows];
  }

  __device__ Slot& slot(uint32_t depth) const {
    const uint32_t level = depth - kFirstStackDepth, warp = threadIdx.x / kWarp;
    if (level < placement_.shared_slots) {
      double* const first = after_tile() + placement_.shared_sums * kShapThreads;
      return reinterpret_cast<Slot*>(first)[level * kShapWarps + warp];
    }
    const size_t place =
        size_t{blockIdx.x} * placement_.global_slots + (level - placement_.shared_slots);
    return reinterpret_cast<Slot*>(placement_.global_stacks)[place * kShapWarps + warp];
  }

  const ShapTasks tasks_;
  const Placement placement_;
  const RowId row_;
  double* const global_sums_;
  double value_;          // that the next split tests
  uint64_t follows_ = 1;  // by depth: whether the row follows that edge's column down to there
  Points product_ = Points::flat(1), sum_ = Points::flat(0);
};

template <size_t kPoints>
__global__ void __launch_bounds__(kShapThreads)
    take_steps(ShapTasks tasks, const ShapStep* steps, Placement placement) {
  for (size_t task = blockIdx.x; task < tasks.count(); task += gridDim.x) {
    const ShapRun run = tasks.run(task);
    const RowId row = tasks.row(task);
    const bool has_row = row < tasks.table.rows;  // the other threads still help to fill the tile
    StepWalker<kPoints> walker(tasks, placement, run, has_row ? row : 0);
    if (has_row) walker.load_sums();
    for (size_t first = run.items.begin; first < run.items.end; first += kTileSteps) {
      const auto count = static_cast<uint32_t>(smaller<size_t>(kTileSteps, run.items.end - first));
      walker.tile().fill(steps + first, count, tasks.points);
      __syncthreads();
      for (uint32_t i = 0; has_row && i < count; ++i) walker.take(i);
      __syncthreads();
    }
    if (has_row) walker.store_sums();
  }
}

template <size_t kPoints>
void launch_steps(const ShapPass& pass, const ShapTasks& tasks, const ShapStep* steps,
                  ShapStacks& stacks) {
  constexpr size_t kSumBytes = kShapThreads * sizeof(double), kSlotBytes = kPoints * kSumBytes;
  const uint32_t shared_sums = tasks.columns * kSumBytes <= kMostSharedSumBytes ? tasks.columns : 0;
  const size_t before_stack = sizeof(Tile<kPoints>) + shared_sums * kSumBytes;
  // The deepest edges lead to leaves, which need no slot.
  const size_t slots = larger<size_t>(pass.most_depth, kFirstStackDepth) - kFirstStackDepth;
  const size_t shared_slots = smaller(slots, (kSharedBytes - before_stack) / kSlotBytes);
  const size_t global_slots = slots - shared_slots;
  const auto [blocks, memory] = stacks.reserve(tasks.count(), global_slots * kSlotBytes);
  launch(take_steps<kPoints>, {blocks, kShapThreads, before_stack + shared_slots * kSlotBytes},
         tasks, steps,
         {shared_sums, static_cast<uint32_t>(shared_slots), static_cast<uint32_t>(global_slots),
          memory});
}

}  // namespace

void add_steps(const ShapPass& pass, const ShapTasks& tasks, const ShapStep* steps,
               ShapStacks& stacks) {
  const auto launcher = pass.most_points <= 3   ? launch_steps<3>
                        : pass.most_points <= 4 ? launch_steps<4>
                        : pass.most_points <= 6 ? launch_steps<6>
                                                : launch_steps<QuadraturePoints::kMost>;
  launcher(pass, tasks, steps, stacks);
}

}  // namespace sapwood::cuda
