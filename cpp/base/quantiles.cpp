#include "base/quantiles.hpp"

#include <bit>
#include <cmath>
#include <numeric>

#include "base/radix_sort.hpp"

namespace sapwood {
namespace {

constexpr size_t kRunItems = 4096;

struct Item {
  uint64_t key;
  int64_t weight;
  uint32_t group;
};

}  // namespace

std::vector<double> quantiles(Context& context, size_t count, size_t groups, double share,
                              double largest_weight,
                              FunctionRef<void(Range, GroupedValue*)> items) {
  const auto all = static_cast<uint64_t>(context.communicator().allreduce_sum(int64_t(count)));
  const double scale = power_of_two(52 - int(std::bit_width(all)) - exponent_above(largest_weight));
  std::vector<std::vector<Item>> runs(ceil_div(count, kRunItems));
  context.for_each_run(count, kRunItems, 4, [&](Range some, size_t) {
    GroupedValue given[kRunItems];
    items(some, given);
    std::vector<Item>& own = runs[some.begin / kRunItems];
    own.reserve(some.size());
    for (const auto& [value, weight, group] : std::span(given, some.size())) {
      if (weight > 0)
        own.push_back({order_key(value), larger<int64_t>(int64_t(weight * scale), 1), group});
    }
  });

  const int bits = groups * 64 <= all && groups <= 4096 ? 8 : 4;
  const size_t digits = size_t{1} << bits, words = groups * digits;
  std::vector<uint64_t> keys(groups);   // the digits found so far
  std::vector<int64_t> wanted(groups);  // weight still to pass, among items with that prefix
  std::vector<int64_t> totals;
  for (int shift = 64 - bits; shift >= 0; shift -= bits) {
    const uint64_t known = ~uint64_t{0} << shift << bits;
    totals.assign(context.threads() * words, 0);
    context.parallel_for(runs.size(), count, [&](size_t index, size_t thread) {
      std::vector<Item>& own = runs[index];
      size_t kept = 0;
      for (const Item item : own) {
        own[kept] = item;
        kept += (item.key & known) == keys[item.group];
      }
      own.resize(kept);
      int64_t* sums = &totals[thread * words];
      for (const Item& item : own)
        sums[item.group * digits + (item.key >> shift) % digits] += item.weight;
    });
    for (size_t i = words; i < totals.size(); i += words) {
      for (size_t word = 0; word < words; ++word) totals[word] += totals[i + word];
    }
    context.communicator().allreduce_sum({totals.data(), words});
    for (size_t group = 0; group < groups; ++group) {
      const int64_t* sums = &totals[group * digits];
      if (known == 0) {
        // The margin keeps rounding error from making 0.3 of 10 into 4.
        const auto whole = static_cast<double>(std::accumulate(sums, sums + digits, int64_t{0}));
        wanted[group] = static_cast<int64_t>(std::ceil(whole * share * (1 - 0x1p-50)));
      }
      uint64_t digit = 0;
      while (sums[digit] < wanted[group]) wanted[group] -= sums[digit++];
      keys[group] |= digit << shift;
    }
  }
  std::vector<double> found(groups);
  for (size_t group = 0; group < groups; ++group) {
    if (wanted[group] > 0) found[group] = from_order_key(keys[group]);
  }
  return found;
}

}  // namespace sapwood
