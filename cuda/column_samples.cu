#include <algorithm>

#include "column_samples.cuh"
#include "row_partitioner.cuh"
#include "table.cuh"

namespace sapwood::cuda {
namespace {

// A column's set of distinct keys, by open addressing. Key 0 marks a free slot, so a real key 0
// uses an extra slot at the end.
constexpr uint32_t kSetSlots = 4 * ValueSummary::kMaxDistinct;
constexpr uint32_t kSetSize = kSetSlots + 1;

constexpr uint32_t kMaxSharedCounts = 512;

struct Entry {
  Word key;
  Word count;
};

// One attempt to collect a column's distinct values that hash to at most `largest_hash`.
struct Attempt {
  uint32_t column;
  uint64_t largest_hash;
  uint32_t distinct = 0;
  uint32_t has_missing = 0;
  Word least = ~Word{0};
  Word greatest = 0;
};

__device__ bool overflowed(const Attempt& attempt) {
  return *static_cast<const volatile uint32_t*>(&attempt.distinct) > ValueSummary::kMaxDistinct;
}

__device__ void insert(Entry* set, Word key, uint64_t hash, Attempt& attempt) {
  uint32_t slot = key == 0 ? kSetSlots : static_cast<uint32_t>(hash % kSetSlots);
  while (key != 0) {
    const Word held = atomicCAS(&set[slot].key, Word{0}, key);
    if (held == 0 || held == key) break;
    if (overflowed(attempt)) return;  // the set may be full
    slot = (slot + 1) % kSetSlots;
  }
  if (atomicAdd(&set[slot].count, Word{1}) == 0) atomicAdd(&attempt.distinct, 1u);
}

// An attempt that overflows is abandoned at once, so all the failures cost about one more pass.
__global__ void collect_distinct(RowPass pass, const ColumnView* columns, Attempt* attempts,
                                 Entry* sets) {
  Attempt& attempt = attempts[pass.layer()];
  if (__ballot_sync(kAllLanes, overflowed(attempt)) != 0) return;
  const ColumnView column = columns[attempt.column];
  const uint64_t largest_hash = attempt.largest_hash;
  Word least = ~Word{0}, greatest = 0;
  bool has_missing = false;
  pass.for_each([&](RowId row) {
    const Key found = key_at(column, row);
    has_missing |= !found.present;
    if (!found.present) return;
    least = smaller<Word>(least, found.key);
    greatest = larger<Word>(greatest, found.key);
    const uint64_t hash = mix(found.key);
    if (hash <= largest_hash)
      insert(sets + size_t{pass.layer()} * kSetSize, found.key, hash, attempt);
  });
  least = warp_reduce(least, [](Word a, Word b) { return smaller(a, b); });
  greatest = warp_reduce(greatest, [](Word a, Word b) { return larger(a, b); });
  const unsigned missing_lanes = __ballot_sync(kAllLanes, has_missing);
  if (lane() != 0) return;
  atomicMin(&attempt.least, least);
  atomicMax(&attempt.greatest, greatest);
  atomicMax(&attempt.has_missing, uint32_t{missing_lanes != 0});
}

__global__ void gather_keys(RowPass pass, const ColumnView* column, const RowId* rows,
                            uint64_t* keys, uint8_t* present) {
  pass.for_each([&](uint32_t i) {
    const Key found = key_at(*column, rows[i]);
    keys[i] = found.key;
    present[i] = found.present;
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

// Halves each column's range of hashes until its values fit.
void sample_distinct(size_t rows, const ColumnView* columns, std::vector<Attempt> pending,
                     std::vector<ColumnSample>& samples) {
  DeviceArray<Attempt> attempts;
  DeviceArray<Entry> sets;
  while (!pending.empty()) {
    const RowPass pass(rows, pending.size());
    launch(collect_distinct, pass.grid(), pass, columns, attempts.assign(pending),
           sets.zeroed(pending.size() * kSetSize));
    pending.clear();
    std::vector<Entry> entries;
    const std::vector<Attempt> made = attempts.read();
    for (size_t i = 0; i < made.size(); ++i) {
      const Attempt& attempt = made[i];
      if (attempt.distinct > ValueSummary::kMaxDistinct) {
        pending.push_back({attempt.column, attempt.largest_hash / 2});
        continue;
      }
      if (entries.empty()) sets.read(entries);
      ValueSample& values = samples[attempt.column].values;
      values = {{},
                {},
                attempt.largest_hash == ~uint64_t{0},
                attempt.least,
                attempt.greatest,
                attempt.has_missing != 0};
      for (const Entry& entry : std::span(entries).subspan(i * kSetSize, kSetSize)) {
        if (entry.count != 0) values.distinct.push_back({entry.key, entry.count});
      }
    }
  }
}

void sample_rows(size_t rows, const ColumnView* columns, RowSample sample,
                 std::vector<ColumnSample>& samples) {
  const auto complete = [](const ColumnSample& column) { return column.values.complete; };
  if (std::all_of(samples.begin(), samples.end(), complete)) return;
  const DeviceArray<RowId> sampled(rows);
  DeviceArray<uint32_t> counters;
  const RowPass pass(list_rows(sample, rows, sampled.data(), counters));
  const DeviceArray<uint64_t> keys(pass.rows);
  const DeviceArray<uint8_t> present(pass.rows);
  for (size_t column = 0; column < samples.size(); ++column) {
    if (complete(samples[column])) continue;
    launch(gather_keys, pass.grid(), pass, columns + column, sampled.data(), keys.data(),
           present.data());
    std::vector<uint64_t>& kept = samples[column].values.rows;
    keys.read(kept);
    const std::vector<uint8_t> has_value = present.read();
    size_t count = 0;
    for (size_t i = 0; i < kept.size(); count += has_value[i++]) kept[count] = kept[i];
    kept.resize(count);
  }
}

}  // namespace

std::vector<ColumnSample> sample_columns(const TableView& table, std::span<const Feature> features,
                                         RowSample sample) {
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
  sample_distinct(table.rows, columns.data(), std::move(numeric), samples);
  sample_rows(table.rows, columns.data(), sample, samples);
  return samples;
}

}  // namespace sapwood::cuda
