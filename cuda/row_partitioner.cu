#include "row_partitioner.cuh"

namespace sapwood::cuda {
namespace {

constexpr unsigned kThreads = 256;
constexpr uint32_t kRowsPerThread = 8;
constexpr uint32_t kChunkRows = kThreads * kRowsPerThread;

// A count for each side. A warp reserves output positions from its block's counts, and a block from
// the global ones.
struct Sides {
  uint32_t left;
  uint32_t right;
};

// Partitions a chunk's `count` rows, with one global atomic per side for the whole block. If
// `to.right` is null, the rows that go right are dropped.
template <class RowAt, class GoesLeft>
__device__ void send(uint32_t count, const RowAt& row_at, const GoesLeft& goes_left,
                     RowPartitioner::Destination to, uint32_t* counters) {
  Sides& block = *shared<Sides>();
  if (threadIdx.x == 0) block = {0, 0};
  __syncthreads();

  // A warp takes consecutive rows, which keeps neighbours together in the output.
  const uint32_t first = threadIdx.x / kWarp * kWarp * kRowsPerThread;
  const auto place = [&](uint32_t step) { return first + step * kWarp + lane(); };
  RowId rows[kRowsPerThread];
  unsigned left_lanes[kRowsPerThread];
  for (uint32_t step = 0; step < kRowsPerThread; ++step) {
    rows[step] = row_at(smaller(place(step), count - 1));
  }
  for (uint32_t step = 0; step < kRowsPerThread; ++step) left_lanes[step] = goes_left(rows[step]);
  Sides next{0, 0};
  for (uint32_t step = 0; step < kRowsPerThread; ++step) {
    left_lanes[step] = __ballot_sync(kAllLanes, left_lanes[step] && place(step) < count);
    next.left += __popc(left_lanes[step]);
  }
  next.right = smaller(count - smaller(first, count), kWarp * kRowsPerThread) - next.left;

  if (lane() == 0) next = {atomicAdd(&block.left, next.left), atomicAdd(&block.right, next.right)};
  next = from_lane(next, 0);
  __syncthreads();
  if (threadIdx.x == 0)
    block = {atomicAdd(counters, block.left), atomicAdd(counters + 1, block.right)};
  __syncthreads();
  next = {next.left + block.left, next.right + block.right};

  for (uint32_t step = 0; step < kRowsPerThread; ++step) {
    const uint32_t left_before = __popc(left_lanes[step] & ((1u << lane()) - 1));
    if (left_lanes[step] >> lane() & 1) {
      to.left[next.left + left_before] = rows[step];
    } else if (place(step) < count && to.right) {
      to.right[next.right + lane() - left_before] = rows[step];
    }
    next.left += __popc(left_lanes[step]);
    next.right += kWarp - __popc(left_lanes[step]);
  }
}

__global__ void __launch_bounds__(kThreads)
    keep_sampled(RowSample sample, uint32_t rows, RowId* out, uint32_t* counters) {
  const RowId first = blockIdx.x * kChunkRows;
  send(
      smaller(kChunkRows, rows - first), [&](uint32_t i) { return first + i; },
      [&](RowId row) { return sample.keeps(row); }, {out, nullptr}, counters);
}

__global__ void __launch_bounds__(kThreads)
    partition(Chunks chunks, const Route* routes, const RowPartitioner::Destination* destinations,
              uint32_t* counters) {
  const Chunks::Chunk chunk = chunks[blockIdx.x];
  const Route route = routes[chunk.list];
  send(
      chunk.count, [&](uint32_t i) { return chunk.rows[i]; },
      [&](RowId row) { return sends_left(route, row); }, destinations[chunk.list],
      counters + 2 * chunk.list);
}

}  // namespace

size_t list_rows(RowSample sample, size_t rows, RowId* out, DeviceArray<uint32_t>& counters) {
  launch(keep_sampled, {ceil_div(rows, kChunkRows), kThreads, sizeof(Sides)}, sample,
         static_cast<uint32_t>(rows), out, counters.zeroed(2));
  return sample.keeps_all() ? rows : counters.read()[0];
}

Chunks::Chunks(std::span<const RowList> some, uint32_t rows_each, DeviceArray<List>& storage)
    : list_count(static_cast<uint32_t>(some.size())), chunk_rows(rows_each), count(0) {
  std::vector<List> numbered;
  for (const RowList& list : some) {
    numbered.push_back({list, count});
    count += static_cast<uint32_t>(ceil_div(list.count, chunk_rows));
  }
  lists = storage.assign(numbered);
}

size_t RowPartitioner::reset(RowSample sample) {
  const size_t count = list_rows(sample, bins_.rows(), lists_.data(), counters_);
  partitions_ = {{lists_.data(), static_cast<uint32_t>(count)}};
  return count;
}

void RowPartitioner::apply_splits(std::span<const NodeSplit> node_splits) {
  if (node_splits.empty()) return;
  partitions_.resize(node_splits.back().left + 2);
  std::vector<RowList> sources;
  std::vector<const Split*> splits;
  std::vector<Destination> destinations;
  for (const NodeSplit& node_split : node_splits) {
    const RowList whole = partitions_[node_split.partition];
    const auto left_rows = static_cast<uint32_t>(node_split.split->left.rows);
    const auto offset = static_cast<size_t>(whole.rows - lists_.data());
    RowId* other = lists_.data() + (offset + bins_.rows()) % lists_.size();
    partitions_[node_split.left] = {other, left_rows};
    partitions_[node_split.left + 1] = {other + left_rows, whole.count - left_rows};
    sources.push_back(whole);
    splits.push_back(node_split.split);
    destinations.push_back({other, other + left_rows});
  }
  const Chunks chunks(sources, kChunkRows, sources_);
  launch(partition, {chunks.count, kThreads, sizeof(Sides)}, chunks, routes_.assign(splits, bins_),
         destinations_.assign(destinations), counters_.zeroed(2 * node_splits.size()));
}

}  // namespace sapwood::cuda
