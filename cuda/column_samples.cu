#include <algorithm>
#include <bit>

#include "base/random.hpp"
#include "column_samples.cuh"
#include "key_set.cuh"
#include "table.cuh"

namespace sapwood::cuda {
namespace {

constexpr uint32_t kMaxDistinct = ValueSummary::kMaxDistinct;
constexpr uint32_t kSetCapacity = 4 * kMaxDistinct, kSetSlots = kSetCapacity + 1;

// Blocks take turns among copies of the counts, since atomics on one address are serial.
constexpr uint32_t kCountCopies = 16;

constexpr uint32_t kRowsPerThread = 128;
constexpr uint32_t kMaxSharedCounts = 512;

// One attempt to collect a column's distinct values that hash to at most `largest_hash`.
struct Attempt {
  uint32_t column;
  uint64_t largest_hash;
  uint32_t distinct = 0;
  uint32_t listed = 0;
  uint32_t has_missing = 0;
  Word least = ~Word{0};
  Word greatest = 0;
};

// Each attempt's set, and the counts of its keys by copy and slot.
struct Sets {
  Word* keys;
  uint32_t* counts;

  __device__ KeySet of(size_t attempt) const { return {keys + attempt * kSetSlots, kSetCapacity}; }
  __device__ uint32_t* counts_of(size_t attempt, uint32_t copy) const {
    return counts + (attempt * kCountCopies + copy) * kSetSlots;
  }
};

template <class T>
__device__ T latest(const T& shared_value) {
  return *static_cast<const volatile T*>(&shared_value);
}

// A thread keeps to one column. A layer has `across` columns, which neighbouring threads take, so
// that a warp reads a row-major table in whole lines. An attempt that overflows is abandoned.
__global__ void collect_distinct(RowPass pass, uint32_t across, const ColumnView* columns,
                                 Attempt* attempts, uint32_t attempt_count, Sets sets) {
  const uint32_t index = pass.layer() * across + threadIdx.x % across;
  if (index >= attempt_count) return;
  Attempt& attempt = attempts[index];
  const auto overflowed = [&] { return latest(attempt.distinct) > kMaxDistinct; };
  if (overflowed()) return;
  const ColumnView column = columns[attempt.column];
  const uint64_t largest_hash = attempt.largest_hash;
  const KeySet set = sets.of(index);
  uint32_t* counts = sets.counts_of(index, blockIdx.x / pass.layers % kCountCopies);

  Word least = ~Word{0}, greatest = 0;
  bool has_missing = false;
  const RowId end = smaller(pass.first() + pass.run_rows, pass.rows), step = blockDim.x / across;
  for (RowId row = pass.first() + threadIdx.x / across; row < end; row += step) {
    const Key found = key_at(column, row);
    has_missing |= !found.present;
    if (!found.present) continue;
    least = smaller<Word>(least, found.key);
    greatest = larger<Word>(greatest, found.key);
    const uint64_t hash = mix(found.key);
    if (hash > largest_hash) continue;
    const size_t slot =
        set.insert(found.key, hash, [&] { atomicAdd(&attempt.distinct, 1u); }, overflowed);
    if (slot == KeySet::kNoSlot) return;
    atomicAdd(counts + slot, 1u);
  }
  if (least < latest(attempt.least)) atomicMin(&attempt.least, least);
  if (greatest > latest(attempt.greatest)) atomicMax(&attempt.greatest, greatest);
  if (has_missing) attempt.has_missing = 1;
}

// A pass over the slots. `lists` has room for kMaxDistinct keys of each column.
__global__ void list_distinct(RowPass pass, Attempt* attempts, Sets sets, KeyCount* lists) {
  Attempt& attempt = attempts[pass.layer()];
  if (attempt.distinct > kMaxDistinct) return;
  const KeySet set = sets.of(pass.layer());
  pass.for_each([&](uint32_t slot) {
    if (!set.holds(slot)) return;
    uint64_t count = 0;
    for (uint32_t copy = 0; copy < kCountCopies; ++copy)
      count += sets.counts_of(pass.layer(), copy)[slot];
    const size_t place = size_t{attempt.column} * kMaxDistinct + atomicAdd(&attempt.listed, 1u);
    lists[place] = {set.key(slot), count};
  });
}

// Counts go through shared memory if they fit, to avoid contention on a few global addresses.
__global__ void count_levels(RowPass pass, const ColumnView* column, LevelId levels,
                             uint32_t shared_counts, uint64_t* counts) {
  const SharedTotals own(shared_counts);
  pass.for_each([&](RowId row) {
    const LevelId place = smaller(level_of(value_at(*column, row, 0), levels), levels);
    shared_counts > 0 ? own.add(place, 1) : atomic_add(&counts[place], 1);
  });
  __syncthreads();
  for (uint32_t i = threadIdx.x; i < shared_counts; i += blockDim.x) atomic_add(&counts[i], own[i]);
}

__global__ void gather_values(RowPass pass, const ColumnView* columns, const RowId* rows,
                              const size_t* offsets, char* out) {
  const ColumnView column = columns[pass.layer()];
  with_type(column.type, [&](auto type) {
    using T = decltype(type);
    T* own = reinterpret_cast<T*>(out + offsets[pass.layer()]);
    pass.for_each([&](uint32_t i) { own[i] = stored_at<T>(column, rows[i]); });
  });
}

// Halves each column's range of hashes until its values fit. An attempt fails after half as many
// rows as the next one does, so all the failures together cost about two passes.
void sample_distinct(const TableView& table, const ColumnView* columns,
                     std::vector<Attempt> pending, std::vector<ColumnSample>& samples) {
  if (pending.empty()) return;
  const ColumnView& first = table.columns[pending[0].column];
  const bool is_row_major = std::abs(first.values.stride) > ptrdiff_t{sizeof(double)};
  DeviceArray<Word> keys;
  DeviceArray<uint32_t> counts;
  const DeviceArray<KeyCount> lists(samples.size() * kMaxDistinct);
  while (!pending.empty()) {
    const auto count = static_cast<uint32_t>(pending.size());
    const uint32_t across = is_row_major ? std::min(std::bit_ceil(count), kWarp) : 1;
    const RowPass pass(table.rows, ceil_div(count, across),
                       RowPass::kThreads / across * kRowsPerThread);
    const RowPass slots(kSetSlots, count, 4 * RowPass::kThreads);
    const Sets sets{keys.zeroed(size_t{count} * kSetSlots),
                    counts.zeroed(size_t{count} * kCountCopies * kSetSlots)};
    Attempt* attempts = stage(pending);
    launch(collect_distinct, pass.grid(), pass, across, columns, attempts, count, sets);
    launch(list_distinct, slots.grid(), slots, attempts, sets, lists.data());
    pending.clear();
    for (const Attempt& attempt : fetch(attempts, count)) {
      if (attempt.distinct > kMaxDistinct) {
        pending.push_back({attempt.column, attempt.largest_hash / 2});
        continue;
      }
      samples[attempt.column].values = {{},
                                        std::vector<KeyCount>(attempt.distinct),
                                        attempt.largest_hash == ~uint64_t{0},
                                        attempt.least,
                                        attempt.greatest,
                                        attempt.has_missing != 0};
    }
  }
  const std::vector<KeyCount> listed = lists.read();
  for (size_t column = 0; column < samples.size(); ++column) {
    std::vector<KeyCount>& distinct = samples[column].values.distinct;
    std::copy_n(&listed[column * kMaxDistinct], distinct.size(), distinct.begin());
  }
}

}  // namespace

std::vector<ColumnSample> summarize_columns(const TableView& table,
                                            std::span<const Feature> features) {
  const DeviceArray<ColumnView> columns = upload_views(table);
  std::vector<ColumnSample> samples(features.size());
  std::vector<Attempt> numeric;
  DeviceArray<uint64_t> counts;
  for (uint32_t column = 0; column < features.size(); ++column) {
    if (!features[column].splits_by_subset()) {
      numeric.push_back({column, ~uint64_t{0}});
      continue;
    }
    const RowPass pass(table.rows);
    const auto levels = static_cast<LevelId>(features[column].levels.size());
    const uint32_t shared_counts = levels < kMaxSharedCounts ? levels + 1 : 0;
    launch(count_levels, pass.grid(SharedTotals::bytes_for(shared_counts)), pass,
           columns.data() + column, levels, shared_counts, counts.zeroed(levels + 1));
    counts.read(samples[column].level_counts);
  }
  sample_distinct(table, columns.data(), std::move(numeric), samples);
  return samples;
}

void copy_rows(const TableView& table, std::span<const RowId> rows, std::span<const size_t> offsets,
               std::span<char> out) {
  require_readable(table);
  const DeviceArray<RowId> listed(rows);
  const DeviceArray<char> values(out.size());
  const RowPass pass(rows.size(), table.columns.size(), 4 * RowPass::kThreads);
  launch(gather_values, pass.grid(), pass, stage(table.columns.to_vector()), listed.data(),
         stage(offsets), values.data());
  detail::copy(out.data(), values.data(), out.size(), cudaMemcpyDeviceToHost);
  wait();
}

}  // namespace sapwood::cuda
