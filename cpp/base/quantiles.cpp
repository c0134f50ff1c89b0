#include "base/quantiles.hpp"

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
  const IntegerWeights integer_weight(all, largest_weight);
  std::vector<std::vector<Item>> runs(ceil_div(count, kRunItems));
  context.for_each_run(count, kRunItems, 4, [&](Range some, size_t) {
    GroupedValue given[kRunItems];
    items(some, given);
    std::vector<Item>& own = runs[some.begin / kRunItems];
    own.reserve(some.size());
    for (const auto& [value, weight, group] : std::span(given, some.size())) {
      if (weight > 0) own.push_back({order_key(value), integer_weight(weight), group});
    }
  });

  const int bits = groups * 64 <= all && groups <= 4096 ? 8 : 4;
  const size_t digits = size_t{1} << bits, words = groups * digits;
  std::vector<RadixSelection> selections(groups);
  std::vector<int64_t> totals;
  for (int shift = 64 - bits; shift >= 0; shift -= bits) {
    const KeyDigit digit{shift, bits};
    totals.assign(context.threads() * words, 0);
    context.parallel_for(runs.size(), count, [&, digit](size_t index, size_t thread) {
      std::vector<Item>& own = runs[index];
      size_t kept = 0;
      for (const Item item : own) {
        own[kept] = item;
        kept += selections[item.group].matches(item.key, digit);
      }
      own.resize(kept);
      int64_t* sums = &totals[thread * words];
      for (const Item& item : own) sums[item.group * digits + digit.of(item.key)] += item.weight;
    });
    for (size_t i = words; i < totals.size(); i += words) {
      for (size_t word = 0; word < words; ++word) totals[word] += totals[i + word];
    }
    context.communicator().allreduce_sum({totals.data(), words});
    for (size_t group = 0; group < groups; ++group)
      selections[group].advance(digit, &totals[group * digits], share);
  }
  std::vector<double> found;
  for (const RadixSelection& selection : selections) found.push_back(selection.quantile());
  return found;
}

}  // namespace sapwood
