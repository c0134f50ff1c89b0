#include "classic/sorter.hpp"

#include <bit>
#include <utility>

namespace sapwood {
namespace {

constexpr size_t kMaxForInsertion = 16;
constexpr size_t kWidestDigit = 13;

void insertion_sort(std::span<Entry> entries) {
  for (size_t i = 1; i < entries.size(); ++i) {
    const Entry next = entries[i];
    size_t gap = i;
    for (; gap > 0 && entries[gap - 1].rank > next.rank; --gap) entries[gap] = entries[gap - 1];
    entries[gap] = next;
  }
}

// Writes an entry for each case that a sparse column stores, and returns how many. It intersects
// the two sorted lists by binary search for each item of the shorter one.
size_t gather_sparse(Entries list, std::span<const Case> cases, Entry* out) {
  size_t count = 0;
  auto stored = list.begin();
  auto each = cases.begin();
  const bool few_cases = cases.size() < list.size();
  for (; stored != list.end() && each != cases.end(); few_cases ? void(++each) : void(++stored)) {
    if (few_cases) {
      stored = std::ranges::lower_bound(stored, list.end(), each->row, {}, &Entry::position);
    } else {
      each = std::ranges::lower_bound(each, cases.end(), stored->position, {}, &Case::row);
    }
    if (stored == list.end() || each == cases.end()) break;
    if (stored->position == each->row)
      out[count++] = {stored->rank, uint32_t(each - cases.begin())};
  }
  return count;
}

}  // namespace

Entries Sorter::sort(const RankedColumn& column, std::span<const Case> cases) {
  size_t count = cases.size();
  if (entries_.size() < count) entries_.resize(count), spare_.resize(count);
  Entry *from = entries_.data(), *to = spare_.data();
  Rank least = kNone, greatest = 0;
  const auto note = [&](Rank rank) {
    least = std::min(least, rank);
    greatest = std::max(greatest, rank);
  };
  if (column.sparse) {
    count = gather_sparse(column.list, cases, from);
    for (const Entry entry : Entries(from, count)) note(entry.rank);
  } else {
    std::visit(
        [&](const auto& codes) {
          for (uint32_t position = 0; position < count; ++position) {
            from[position] = {codes[cases[position].row], position};
            note(from[position].rank);
          }
        },
        column.codes);
  }
  if (least >= greatest) return {from, count};
  if (count <= kMaxForInsertion) {
    insertion_sort({from, count});
    return {from, count};
  }

  // LSD radix sort, with digits narrow enough that the buckets do not far outnumber the cases.
  const size_t bits = std::bit_width(greatest - least);
  const size_t passes = ceil_div(bits, std::min<size_t>(std::bit_width(count) + 1, kWidestDigit));
  const size_t digit_bits = ceil_div(bits, passes);
  const Rank mask = (Rank{1} << digit_bits) - 1;
  for (size_t shift = 0; shift < bits; shift += digit_bits, std::swap(from, to)) {
    const auto digit = [=](Entry entry) { return (entry.rank - least) >> shift & mask; };
    starts_.assign(std::min(mask, (greatest - least) >> shift) + 1, 0);
    uint32_t* starts = starts_.data();
    for (size_t i = 0; i < count; ++i) ++starts[digit(from[i])];
    uint32_t start = 0;
    for (uint32_t& counted : starts_) start += std::exchange(counted, start);
    for (size_t i = 0; i < count; ++i) to[starts[digit(from[i])]++] = from[i];
  }
  return {from, count};
}

}  // namespace sapwood
