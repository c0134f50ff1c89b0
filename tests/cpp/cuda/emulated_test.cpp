// These need the emulation: they pass ordinary memory as the device's, or make the GPU fail.
#include <algorithm>

#include "serve/flatten.hpp"
#include "serve/predictor.hpp"
#include "support/harness.hpp"
#include "support/machine.hpp"
#include "support/models.hpp"
#include "support/rng.hpp"
#include "support/training.hpp"

namespace sapwood::test {
namespace {

Device& emulated() { return open_device(SAPWOOD_EMULATED_CUDA); }

TableView on_device(TableView table) {
  table.on_device = true;
  return table;
}

void check_same_binning(const TableView& table, const Schema& schema) {
  Context context({});
  MemorySource host(table), device(on_device(table));
  const Binning expected = choose_binning(context, host, schema, {});
  const Binning found = choose_binning(context, device, schema, {}, &emulated());
  CHECK(found.schema == expected.schema);
  CHECK_EQ(found.columns.size(), expected.columns.size());
  for (size_t i = 0; i < found.columns.size(); ++i) {
    const Note note("column ", i);
    CHECK_ITEMS(found.columns[i].cuts, expected.columns[i].cuts);
    CHECK_ITEMS(found.columns[i].levels, expected.columns[i].levels);
  }
}

TEST(a_table_too_long_to_sample_whole_gets_the_hosts_bins) {
  const Table table = random_table({140'000, 3, {6, 700}}, 1);
  check_same_binning(table.view(), table.schema);
}

TEST(columns_on_either_side_of_the_distinct_limit_get_the_hosts_bins) {
  Table table;
  Rng rng(2);
  for (const size_t distinct : {1, 2, 1023, 1024, 1025, 2048, 5000}) {
    std::vector<double> values(6000);
    for (size_t row = 0; row < values.size(); ++row) {
      values[row] = double(row < distinct ? row : rng.below(1 + rng.below(distinct)));
    }
    table.add(values);
  }
  table.add(std::vector(6000, kNaN));
  check_same_binning(table.view(), table.schema);
}

TEST(integers_past_2_to_the_53_get_the_hosts_bins_and_origin) {
  std::vector<int64_t> large, extremes;
  std::vector<uint64_t> from_zero;
  for (int64_t row = 0; row < 3000; ++row) {
    large.push_back((int64_t{1} << 60) + row % 1500);
    extremes.push_back(row % 2 ? std::numeric_limits<int64_t>::min() : row % 7);
    from_zero.push_back(row % 3 ? row % 5 : ~uint64_t{0});
  }
  const TableView table{3000,
                        {{ValueType::kInt64, strided(large)},
                         {ValueType::kInt64, strided(extremes)},
                         {ValueType::kUInt64, strided(from_zero)}}};
  check_same_binning(table, {{{"a"}, {"b"}, {"c"}}});
}

TEST(a_table_on_the_device_trains_as_it_does_on_the_host) {
  const Problem problem = random_problem({5000, 3, {5, 300}}, 0, false, 3);
  const Parameters given{{"n_estimators", 2}, {"max_depth", 5}};
  Context context({});
  MemorySource source(on_device(problem.table.view()));
  Booster booster(
      context, read_boost_settings(given, {}),
      {std::make_shared<Binning>(bin(context, problem.table)), {}, {{&source}, {problem.targets}}},
      &emulated());
  while (!booster.finished()) booster.step();
  CHECK_ITEMS(raw_scores(booster.model(), problem.table.view()),
              raw_scores(train(context, problem, given), problem.table.view()));
}

void check_same_answers(const Model& model) {
  const Predictor host(freeze(model));
  const auto device = emulated().make_predictor(host.frozen(), flatten(host.model()));
  Context context({});
  for (const size_t rows : {0, 1, 257, 4097}) {
    const Table table = random_rows(host.model().schema, rows, rows);
    for (const Output output : {Output::kRawScores, Output::kLinked}) {
      std::vector<double> expected(rows * host.width(output)), found(expected.size());
      host.predict(context, table.view(), output, expected);
      const Link link = output == Output::kLinked ? model.link : Link::kIdentity;
      device->predict(on_device(table.view()), {link, {0, model.trees.size()}, {}, 0, 1}, found);
      CHECK_ITEMS(found, expected);
    }
    std::vector<NodeId> expected(rows * model.trees.size()), found(expected.size());
    host.apply(context, table.view(), expected);
    device->apply(on_device(table.view()), found);
    CHECK_ITEMS(found, expected);
  }
}

TEST(predictions_and_leaves_are_the_hosts_to_the_bit) {
  check_same_answers(random_model({{0}, {5}, {60}, {400}, {20}, {9}}, 4));
  check_same_answers(random_model_with_statistics({{5}, {60}, {400}, {20}}, 4));
}

TEST(trees_that_divide_a_row_give_their_leaves_and_refuse_to_predict) {
  const Predictor host(freeze(random_model({{60, true}, {20, true}}, 5)));
  const auto device = emulated().make_predictor(host.frozen(), flatten(host.model()));
  const Table table = random_rows(host.model().schema, 500, 5);
  Context context({});
  std::vector<NodeId> expected(2 * 500), found(expected.size());
  host.apply(context, table.view(), expected);
  device->apply(on_device(table.view()), found);
  CHECK_ITEMS(found, expected);
  std::vector<double> scores(500 * host.width(Output::kRawScores));
  CHECK_THROWS(
      InvalidInput, "divide a row",
      device->predict(on_device(table.view()), {Link::kIdentity, {0, 2}, {}, 0, 1}, scores));
}

TEST(the_cpu_refuses_a_table_that_is_on_the_device) {
  const Predictor host(freeze(random_model({{3}}, 6)));
  const Table table = random_rows(host.model().schema, 1, 6);
  Context context({});
  MemorySource source(on_device(table.view()));
  std::vector<NodeId> leaves(1);
  CHECK_THROWS(InvalidInput, "on a GPU", host.apply(context, on_device(table.view()), leaves));
  CHECK_THROWS(InvalidInput, "on a GPU", choose_binning(context, source, table.schema, {}));
}

TEST(a_missing_driver_or_gpu_is_named) {
  for (const auto& [setting, message] :
       {std::pair{"no-driver", "driver, and none is installed"},
        {"old-driver", "CUDA 13.0 or later, and this one is for 12.4"},
        {"none", "no GPU is visible"}}) {
    const ScopedVariable machine("SAPWOOD_EMULATED_GPU", setting);
    CHECK_THROWS(std::runtime_error, message, emulated());
  }
  CHECK_THROWS(std::runtime_error, "built without CUDA", open_device("no such library"));
}

TEST(running_out_of_memory_gives_the_size_and_frees_what_was_taken) {
  const ScopedVariable little_memory("SAPWOOD_EMULATED_GPU", "2");
  const Problem large = random_problem({40'000, 2}, 0, false, 7);
  const Problem small = random_problem({10'000, 2}, 0, false, 7);
  const Parameters given{{"n_estimators", 1}, {"max_depth", 1}};
  Context context({});
  CHECK_THROWS(OutOfMemory, "this fit needs 3 MB more",
               train(context, large, given, {.device = &emulated()}));
  CHECK_EQ(train(context, small, given, {.device = &emulated()}).trees.size(), 1);
}

}  // namespace
}  // namespace sapwood::test
