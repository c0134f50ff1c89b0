#include "learn/queries.hpp"

#include <algorithm>
#include <numeric>

#include "base/maths.hpp"
#include "base/radix_sort.hpp"

namespace sapwood {
namespace {

void sort_numbers(std::vector<int64_t>& numbers) {
  radix_sort(numbers, [](int64_t number) { return static_cast<uint64_t>(number); });
}

}  // namespace

Queries::Queries(Communicator& workers, std::span<const uint32_t> numbers, RowId first_row,
                 std::span<const double> relevance, std::span<const float> weights)
    : first_row_(first_row), relevance_(relevance), weights_(weights), entries_(numbers.size()) {
  std::iota(entries_.begin(), entries_.end(), 0);
  std::vector<uint32_t> of_copies;
  if (workers.size() > 1) of_copies = copy_shared(workers, numbers);
  const auto query_of = [&](Entry entry) -> uint64_t {
    return entry < numbers.size() ? numbers[entry] : of_copies[entry - numbers.size()];
  };
  radix_sort(entries_, query_of);
  for (Entry end = 1; end <= entries_.size(); ++end) {
    if (end == entries_.size() || query_of(entries_[end]) != query_of(entries_[end - 1]))
      starts_.push_back(end);
  }
}

// Replaces the rows of queries that span workers with copies, and returns each copy's query.
std::vector<uint32_t> Queries::copy_shared(Communicator& workers,
                                           std::span<const uint32_t> numbers) {
  std::vector<int64_t> own(numbers.begin(), numbers.end()), fields;
  sort_numbers(own);
  own.erase(std::unique(own.begin(), own.end()), own.end());
  std::vector<int64_t> all = workers.allgather(own);
  sort_numbers(all);
  std::erase_if(entries_, [&](Entry row) {
    if (std::ranges::equal_range(all, numbers[row]).size() == 1) return false;
    const auto [number, relevance, weight] = member(row);
    fields.insert(fields.end(),
                  {numbers[row], number, bits_as<int64_t>(relevance), bits_as<int64_t>(weight)});
    copied_.push_back(row);
    return true;
  });
  fields = workers.allgather(fields);
  std::vector<uint32_t> of_copies;
  for (size_t i = 0; i < fields.size(); i += 4) {
    if (std::ranges::binary_search(own, fields[i]))
      entries_.push_back(static_cast<Entry>(numbers.size() + copies_.size()));
    of_copies.push_back(static_cast<uint32_t>(fields[i]));
    copies_.push_back(
        {RowId(fields[i + 1]), bits_as<double>(fields[i + 2]), bits_as<double>(fields[i + 3])});
  }
  return of_copies;
}

std::vector<double> Queries::copy_scores(Communicator& workers,
                                         std::span<const double> scores) const {
  if (copies_.empty()) return {};
  std::vector<int64_t> own;
  for (const RowId row : copied_) own.push_back(bits_as<int64_t>(scores[row]));
  std::vector<double> all;
  for (const int64_t bits : workers.allgather(own)) all.push_back(bits_as<double>(bits));
  return all;
}

}  // namespace sapwood
