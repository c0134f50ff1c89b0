#include "base/random.hpp"
#include "support/harness.hpp"
#include "support/machine.hpp"

namespace sapwood::test {
namespace {

// Runs of every width in bytes, and of both signs.
std::vector<int64_t> numbers(size_t count, size_t rank) {
  std::vector<int64_t> all;
  for (size_t i = 0; i < count; ++i)
    all.push_back(i / 32 % 64 == 0 ? 0 : int64_t(mix(i + rank * count)) >> (3 + i / 32 % 61));
  return all;
}

TEST(integers_come_back_whole_and_small_ones_take_few_bytes) {
  std::vector<int64_t> values = numbers(2500, 0), totals(2502);
  values.insert(values.end(), {INT64_MIN, INT64_MAX});
  ByteWriter out, small;
  write_integers(out, values);
  ByteReader in(out.bytes());
  add_integers(in, totals);
  CHECK_ITEMS(totals, values);
  CHECK(in.at_end());
  write_integers(small, std::vector<int64_t>(3200, -100));
  CHECK_EQ(small.bytes().size(), 8 + 100 + 3200);
}

TEST(allreduce_and_allgather_equal_plain_loops) {
  for (const size_t size : {1, 2, 5}) {
    for (const size_t count : {0, 3, 9001}) {
      std::vector<int64_t> sums(count), maxima(count, INT64_MIN), joined;
      for (size_t rank = 0; rank < size; ++rank) {
        for (size_t i = 0; const int64_t value : numbers(count, rank))
          sums[i] += value, maxima[i] = std::max(maxima[i], value), ++i;
        for (const int64_t value : numbers(count * rank, rank)) joined.push_back(value);
      }
      on_workers(size, [&](Communicator& workers) {
        const size_t rank = workers.rank();
        std::vector<int64_t> own = numbers(count, rank), again = own;
        workers.allreduce_sum(own), workers.allreduce_max(again);
        CHECK_ITEMS(own, sums);
        CHECK_ITEMS(again, maxima);
        CHECK_ITEMS(workers.allgather(numbers(count * rank, rank)), joined);
        CHECK_EQ(workers.exclusive_scan(rank + 1).before, rank * (rank + 1) / 2);
      });
    }
  }
}

TEST(an_allreduce_of_unequal_lengths_is_refused) {
  on_workers(2, [](Communicator& workers) {
    std::vector<int64_t> own(3 + workers.rank());
    CHECK_THROWS(InvalidInput, "out of step", workers.allreduce_sum(own));
  });
}

}  // namespace
}  // namespace sapwood::test
