// Tables on disk, and what workers must agree on before a fit.
#include "model/file.hpp"
#include "support/harness.hpp"
#include "support/machine.hpp"
#include "support/training.hpp"

namespace sapwood::test {
namespace {

const TableShape kMixed{1800, 20, {5, 40}, 12};

std::string trained(Context& context, const Variant& variant, const Share& share) {
  Parameters parameters = variant.parameters;
  parameters["n_estimators"] = int64_t{3};
  return to_bytes(train(context, variant.problem, parameters, share));
}

TEST(every_kind_of_fit_on_bins_gives_the_same_bytes_from_the_disk) {
  const ScratchFolder folder;
  for (const Variant& variant : variants(kMixed)) {
    if (!variant.uses_bins) continue;
    const Note note(variant.name);
    Context context({.threads = 2, .shortcuts = {.block_rows = 256}});
    Share share{333, Range{0, 1500}, Range{1500, 1800}};
    const std::string expected = trained(context, variant, share);
    share.cache = {{folder.path(), folder.path()}, 200'000};
    CHECK(trained(context, variant, share) == expected);
  }
  CHECK_EQ(folder.entries(), 0);
}

TEST(queries_may_have_rows_on_several_workers) {
  const size_t edges[] = {0, 7, 7, 913, 1800};
  for (Variant& variant : variants(kMixed)) {
    if (variant.problem.queries.empty() || !variant.uses_bins) continue;
    for (uint32_t row = 0; row < kMixed.rows; row += 5) variant.problem.queries[row] = row % 3;
    Context alone({});
    const std::string expected = trained(alone, variant, {.validation = Range{0, 1800}});
    on_workers(4, [&](Communicator& workers) {
      Context context({.communicator = &workers});
      const Range own{edges[workers.rank()], edges[workers.rank() + 1]};
      CHECK(trained(context, variant, {kOneBatch, own, own}) == expected);
    });
  }
}

TEST(workers_choose_the_bins_of_one_process) {
  const Table table = random_table({150'000, 3, {5, 400}, 2}, 1);
  const size_t edges[] = {0, 0, 900, 60'000, 150'000};
  Context alone({});
  const Binning expected = bin(alone, table);
  on_workers(4, [&](Communicator& workers) {
    Context context({.threads = 1 + workers.rank(), .communicator = &workers});
    MemorySource own(table.view({edges[workers.rank()], edges[workers.rank() + 1]}), 7000);
    const Binning found = choose_binning(context, own, table.schema, {});
    const auto facts = [](const BinnedColumn& x) {
      return std::tie(x.feature, x.cuts, x.levels, x.default_bin, x.is_sparse);
    };
    CHECK(found.schema == expected.schema);
    CHECK(std::ranges::equal(found.columns, expected.columns, {}, facts, facts));
  });
}

}  // namespace
}  // namespace sapwood::test
