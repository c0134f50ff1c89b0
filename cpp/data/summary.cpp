#include "data/summary.hpp"

#include <algorithm>
#include <functional>

#include "base/radix_sort.hpp"
#include "base/random.hpp"

namespace sapwood {

void ValueSummary::add(std::span<const uint64_t> keys, const uint8_t* present,
                       std::span<const uint32_t> sampled) {
  uint64_t least = least_, greatest = greatest_;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!present[i]) {
      has_missing_ = true;
      continue;
    }
    least = std::min(least, keys[i]);
    greatest = std::max(greatest, keys[i]);
    const uint64_t hash = mix(keys[i]);
    if (hash > largest_hash_) continue;
    count(keys[i], hash, 1);
    while (4 * distinct_ > slots_.size()) make_room();
  }
  least_ = least;
  greatest_ = greatest;
  for (const uint32_t i : sampled) {
    if (present[i]) row_sample_.push_back(keys[i]);
  }
}

void ValueSummary::add_repeated(uint64_t key, uint64_t rows, uint64_t sampled) {
  if (rows == 0) return;
  least_ = std::min(least_, key);
  greatest_ = std::max(greatest_, key);
  repeated_ = {key, repeated_.count + sampled};
  if (mix(key) <= largest_hash_) count(key, mix(key), rows);
  while (4 * distinct_ > slots_.size()) make_room();
}

inline void ValueSummary::count(uint64_t key, uint64_t hash, uint64_t times) {
  const size_t mask = slots_.size() - 1;
  size_t slot = hash & mask;
  while (slots_[slot].key != key && slots_[slot].count != 0) slot = (slot + 1) & mask;
  distinct_ += slots_[slot].count == 0;
  slots_[slot] = {key, slots_[slot].count + times};
}

void ValueSummary::make_room() {
  const size_t slots = std::min(4 * slots_.size(), 4 * kMaxDistinct);
  if (slots == slots_.size()) largest_hash_ /= 2;
  rehash(slots);
}

void ValueSummary::rehash(size_t slots) {
  distinct_ = 0;
  for (const KeyCount& old : std::exchange(slots_, std::vector<KeyCount>(slots))) {
    if (old.count != 0 && mix(old.key) <= largest_hash_) count(old.key, mix(old.key), old.count);
  }
}

void ValueSummary::write(ByteWriter& out) const {
  out.fixed(least_), out.fixed(greatest_), out.fixed(has_missing_), out.fixed(repeated_);
  out.array<uint64_t>(row_sample_);
  out.fixed(largest_hash_), out.count(distinct_);
  for (const KeyCount& slot : slots_) {
    if (slot.count != 0) out.fixed(slot);
  }
}

void ValueSummary::merge(ByteReader& in) {
  least_ = std::min(least_, in.fixed<uint64_t>());
  greatest_ = std::max(greatest_, in.fixed<uint64_t>());
  has_missing_ |= in.fixed<bool>();
  if (const auto more = in.fixed<KeyCount>(); more.count > 0)
    repeated_ = {more.key, repeated_.count + more.count};
  std::ranges::copy(in.array<uint64_t>(), std::back_inserter(row_sample_));
  largest_hash_ = std::min(largest_hash_, in.fixed<uint64_t>());
  rehash(slots_.size());
  for (const auto [key, times] : in.array<KeyCount>()) {
    if (mix(key) <= largest_hash_) count(key, mix(key), times);
    while (4 * distinct_ > slots_.size()) make_room();
  }
}

ValueSample ValueSummary::finish() {
  std::erase_if(slots_, [](const KeyCount& slot) { return slot.count == 0; });
  return {
      std::move(row_sample_), std::move(slots_), largest_hash_ == ~uint64_t{0}, least_, greatest_,
      has_missing_,           repeated_};
}

std::vector<KeyCount> count_keys(ValueSample sample) {
  if (sample.complete) {
    radix_sort(sample.distinct, [](const KeyCount& value) { return value.key; });
    return std::move(sample.distinct);
  }
  std::vector<uint64_t> keys = std::move(sample.rows);
  keys.insert(keys.end(), {sample.least, sample.greatest});
  for (const KeyCount& value : sample.distinct) keys.push_back(value.key);
  if (sample.repeated.count > 0) keys.push_back(sample.repeated.key);
  radix_sort(keys, std::identity());
  std::vector<KeyCount> counted;
  counted.reserve(keys.size());
  for (const uint64_t key : keys) {
    if (counted.empty() || counted.back().key != key) counted.push_back({key, 0});
    ++counted.back().count;
  }
  if (sample.repeated.count > 0) {
    std::ranges::find(counted, sample.repeated.key, &KeyCount::key)->count +=
        sample.repeated.count - 1;
  }
  return counted;
}

}  // namespace sapwood
