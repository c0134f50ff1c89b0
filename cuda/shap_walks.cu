// TreeSHAP by the CPU's walkers for one row, with their frames in global memory. They serve where
// steps cannot be recorded: with a background or interactions, and in a tree that is very deep or
// has joint columns, surrogates, multiway splits or divided rows.
#include "model/shap_row_walkers.hpp"
#include "shap_passes.cuh"

namespace sapwood::cuda {
namespace {

// A row that is routed through a split when a walker asks.
template <size_t kPoints>
struct DeviceRow {
  using Points = PointValues<kPoints>;
  template <class T>
  using Slot = LaneSlot<T>;

  const ShapTasks& tasks;
  const ShapWalks& walks;
  const EdgeRoute* routes;  // of the tree
  RowId index;
  RowId background_row;

  __device__ double known(const ShapWalk& job, uint32_t edge) const {
    return share_of(job, edge, tasks.table, index);
  }

  __device__ double unknown(const ShapWalk& job, uint32_t edge) const {
    if (walks.background.rows == 0) return job.edges[edge].share;
    return share_of(job, edge, walks.background, background_row);
  }

  __device__ bool has_hybrids(const ShapWalk&) const { return walks.background.rows > 0; }

  __device__ double hybrid(const ShapWalk& job, uint32_t edge, bool keeps_second) const {
    const auto value = [&](uint32_t column, bool keeps) {
      return keeps ? tasks.table.at(column, index) : walks.background.at(column, background_row);
    };
    const ShapRule& rule = walks.rules[routes[edge].first_rule];
    const FlatDerivedColumn& column =
        walks.features.derived[walks.inputs[rule.input] - walks.features.first_derived];
    const double derived =
        evaluate(column.evaluator, value(job.edges[edge].column, !keeps_second),
                 value(job.joint_tests[edge].partner, keeps_second), column.output);
    return tasks.branch_for(rule, derived) == routes[edge].branch;
  }

  __device__ double share_of(const ShapWalk& job, uint32_t edge, ShapValues table,
                             RowId row) const {
    const EdgeRoute route = routes[edge];
    uint32_t branch = ShapRule::kNextRule;
    for (const ShapRule* rule = walks.rules + route.first_rule; branch == ShapRule::kNextRule;
         ++rule) {
      branch = tasks.branch_for(*rule, table.at(rule->input, row));
    }
    return branch == kShareOut ? job.edges[edge].share : branch == route.branch;
  }
};

// Without the bound of one block, the compiler spills registers in order to fit more.
template <class Walker>
__global__ void __launch_bounds__(kShapThreads, 1)
    walk_rows(ShapTasks tasks, ShapWalks walks, std::byte* stacks, size_t frames) {
  const size_t warp = size_t{blockIdx.x} * kShapWarps + threadIdx.x / kWarp;
  ShapWalk job{};
  job.scratch = reinterpret_cast<typename Walker::Frame*>(stacks) + warp * frames;
  job.stride = tasks.table.rows;
  for (size_t task = blockIdx.x; task < tasks.count(); task += gridDim.x) {
    const ShapRun run = tasks.run(task);
    const RowId row = tasks.row(task);
    if (row >= tasks.table.rows) continue;
    job.singles = tasks.sums_of(run);
    job.interactions = job.singles + tasks.columns * job.stride;
    // All of a tree's walks are done for one background row, and then all for the next.
    for (size_t first = run.items.begin, end = first; first < run.items.end; first = end) {
      const size_t first_edge = walks.walks[first].first_edge;
      while (end < run.items.end && walks.walks[end].first_edge == first_edge) ++end;
      job.edges = walks.edges + first_edge;
      job.joint_tests = walks.joint_tests ? walks.joint_tests + first_edge : nullptr;
      for (RowId other = 0; other < larger(walks.background.rows, 1u); ++other) {
        for (size_t i = first; i < end; ++i) {
          const FlatWalk walk = walks.walks[i];
          job.leaves = walks.leaves + walk.leaves.begin;
          job.leaves_end = walks.leaves + walk.leaves.end;
          job.points = tasks.points + walk.points;
          walk_leaves(job, Walker(job, {tasks, walks, walks.routes + first_edge, row, other}));
        }
      }
    }
  }
}

template <class Walker>
void launch_walks(const ShapPass& pass, const ShapTasks& tasks, const ShapWalks& walks,
                  ShapStacks& stacks) {
  const size_t frames = pass.most_depth + 1;
  const auto [blocks, memory] =
      stacks.reserve(tasks.count(), kShapWarps * frames * sizeof(typename Walker::Frame));
  launch(walk_rows<Walker>, {blocks, kShapThreads}, tasks, walks, memory, frames);
}

template <size_t kPoints, bool kInteractions>
auto launcher_for(const ShapPass& pass) {
  return pass.kernel == ShapPass::kJointRow
             ? launch_walks<JointRowWalker<DeviceRow<kPoints>, kInteractions>>
             : launch_walks<SingleRowWalker<DeviceRow<kPoints>, kInteractions>>;
}

template <bool kInteractions>
auto launcher_for(const ShapPass& pass) {
  return pass.most_points <= 4 ? launcher_for<4, kInteractions>(pass)
                               : launcher_for<QuadraturePoints::kMost, kInteractions>(pass);
}

}  // namespace

void add_walks(const ShapPass& pass, const ShapTasks& tasks, const ShapWalks& walks,
               bool interactions, ShapStacks& stacks) {
  const auto launcher = interactions ? launcher_for<true>(pass) : launcher_for<false>(pass);
  launcher(pass, tasks, walks, stacks);
}

}  // namespace sapwood::cuda
