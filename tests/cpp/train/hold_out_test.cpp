#include "train/hold_out.hpp"

#include "base/portions.hpp"
#include "support/harness.hpp"
#include "support/machine.hpp"

namespace sapwood::test {
namespace {

TEST(each_class_holds_out_its_lowest_draws_on_any_workers) {
  constexpr size_t kRows = 3000;
  std::vector<double> classes(kRows);
  for (size_t row = 0; row < kRows; ++row) classes[row] = row < 1000 ? 0 : 2;
  std::vector<uint8_t> expected(kRows);
  for (const Range stratum : {Range{0, 1000}, Range{1000, kRows}}) {
    std::vector<RowId> rows;
    for (size_t row = stratum.begin; row < stratum.end; ++row) rows.push_back(RowId(row));
    keep_portion(rows, {0.3, kRows}, random_key(9, Purpose::kHoldOut));
    for (const RowId row : rows) expected[row] = true;
  }
  for (const size_t size : {1, 4}) {
    on_workers(size, [&](Communicator& workers) {
      const Range own = piece({0, kRows}, workers.rank(), size);
      Context context({.threads = 3, .communicator = &workers});
      CHECK(std::ranges::equal(
          train::choose_hold_out(context, std::span(classes).subspan(own.begin, own.size()), 3, 0.3,
                                 9),
          std::span(expected).subspan(own.begin, own.size())));
    });
  }
}

}  // namespace
}  // namespace sapwood::test
