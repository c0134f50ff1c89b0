#include "row_partitioner.cuh"

namespace sapwood::cuda {
namespace {

constexpr unsigned kThreads = 256;
constexpr uint32_t kRowsPerThread = 8;  // so that their loads overlap
constexpr uint32_t kBlockRows = kThreads * kRowsPerThread;

__global__ void fill_root(RowPass pass, RowSample sample, PartitionId* partitions,
                          uint32_t* count) {
  uint32_t kept = 0;
  pass.for_each([&](RowId row) {
    const bool keeps = sample.keeps(row);
    partitions[row] = keeps ? 0 : kNone;
    kept += keeps;
  });
  kept = warp_sum(kept);
  if (lane() == 0) atomicAdd(count, kept);
}

struct Lists {
  const uint32_t* of_partition;  // kNone if it is not wanted
  const RowList* lists;
  uint32_t* filled;
  uint32_t count;
};

// A row takes its place in a list from the block's counter, and the block then reserves its range
// of each list with one global atomic.
__global__ void __launch_bounds__(kThreads)
    partition_rows(uint32_t rows, PartitionId* partitions, DeviceRoutes routes, Lists lists) {
  uint32_t* counts = shared<uint32_t>();
  for (uint32_t i = threadIdx.x; i < lists.count; i += kThreads) counts[i] = 0;
  __syncthreads();

  const auto row_at = [](uint32_t step) {
    return blockIdx.x * kBlockRows + step * kThreads + threadIdx.x;
  };
  PartitionId own[kRowsPerThread] = {};
  uint32_t bins[kRowsPerThread], list[kRowsPerThread], place[kRowsPerThread];
  const auto route_at = [&](uint32_t step) {
    return own[step] == kNone ? PackedRoute{} : routes[own[step]];
  };
#pragma unroll
  for (uint32_t step = 0; step < kRowsPerThread; ++step)
    own[step] = row_at(step) < rows ? partitions[row_at(step)] : kNone;
#pragma unroll
  for (uint32_t step = 0; step < kRowsPerThread; ++step) {
    const PackedRoute route = route_at(step);
    bins[step] = route.left == kNone ? 0 : routes.bin_of(route, row_at(step));
  }
#pragma unroll
  for (uint32_t step = 0; step < kRowsPerThread; ++step) {
    if (const PackedRoute route = route_at(step); route.left != kNone)
      partitions[row_at(step)] = own[step] = routes.child(route, bins[step]);
    list[step] = own[step] == kNone ? kNone : __ldg(lists.of_partition + own[step]);
    place[step] = list[step] == kNone ? 0 : atomicAdd(counts + list[step], 1u);
  }
  __syncthreads();

  for (uint32_t i = threadIdx.x; i < lists.count; i += kThreads) {
    if (counts[i] == 0) continue;
    const auto first = static_cast<uint32_t>(lists.lists[i].rows - lists.lists[0].rows);
    counts[i] = first + atomicAdd(lists.filled + i, counts[i]);
  }
  __syncthreads();
#pragma unroll
  for (uint32_t step = 0; step < kRowsPerThread; ++step) {
    if (list[step] != kNone) lists.lists[0].rows[counts[list[step]] + place[step]] = row_at(step);
  }
}

}  // namespace

size_t RowPartitioner::reset(RowSample sample) {
  parents_ = {kNone};
  pending_.reset();
  if (sample.keeps_all()) return partitions_.zeroed(bins_.rows()), bins_.rows();
  const RowPass rows(bins_.rows());
  uint32_t* count = stage_zeros<uint32_t>(1);
  launch(fill_root, rows.grid(), rows, sample, partitions_.data(), count);
  return fetch(count, 1)[0];
}

void RowPartitioner::apply_splits(std::span<const NodeSplit> node_splits) {
  if (node_splits.empty()) return;
  if (pending_) pass(std::vector(parents_.size(), kNone), {});
  parents_.resize(node_splits.back().left + 2, kNone);
  pending_.emplace(bins_, parents_.size());
  for (const auto& [partition, left, split] : node_splits) {
    pending_->set(partition, *split, left);
    parents_[left] = parents_[left + 1] = partition;
  }
}

std::vector<RowList> RowPartitioner::list(std::span<const NodeSearch> searches) {
  const auto rows = static_cast<uint32_t>(bins_.rows());
  if (searches[0].rows == rows) return {{nullptr, rows}};
  std::vector<uint32_t> list_of_partition(parents_.size(), kNone);
  std::vector<RowList> lists;
  RowId* next = lists_.data();
  for (const NodeSearch& search : searches) {
    list_of_partition[search.partition] = static_cast<uint32_t>(lists.size());
    lists.push_back({std::exchange(next, next + search.rows), static_cast<uint32_t>(search.rows)});
  }
  pass(list_of_partition, lists);
  return lists;
}

void RowPartitioner::pass(std::span<const uint32_t> list_of_partition,
                          std::span<const RowList> lists) {
  if (!pending_) pending_.emplace(bins_, parents_.size());
  const Lists wanted{stage(list_of_partition), stage(lists), stage_zeros<uint32_t>(lists.size()),
                     static_cast<uint32_t>(lists.size())};
  launch(partition_rows,
         {ceil_div(bins_.rows(), kBlockRows), kThreads, lists.size() * sizeof(uint32_t)},
         static_cast<uint32_t>(bins_.rows()), partitions_.data(), pending_->staged(), wanted);
  pending_.reset();
}

// A partition that the tree lacks lies below one of its leaves.
RowNodes RowPartitioner::nodes_in(const GrownTree& tree) {
  std::vector<NodeId> nodes(parents_.size(), kNone);
  for (NodeId id = 0; id < tree.size(); ++id) {
    if (tree[id].partition != kNone) nodes[tree[id].partition] = id;
  }
  for (PartitionId partition = 1; partition < nodes.size(); ++partition) {
    if (nodes[partition] == kNone && parents_[partition] != kNone)
      nodes[partition] = nodes[parents_[partition]];
  }
  return {partitions_.data(), stage(nodes)};
}

}  // namespace sapwood::cuda
