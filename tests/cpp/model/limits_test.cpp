// Small files that would ask for memory or work out of all proportion.
#include <sys/resource.h>

#include <cmath>
#include <numeric>

#include "learn/dataset.hpp"
#include "model/envelope.hpp"
#include "model/fields.hpp"
#include "model/file.hpp"
#include "serve/parts.hpp"
#include "support/harness.hpp"
#include "support/machine.hpp"
#include "support/tables.hpp"

namespace sapwood::test {
namespace {

Model bare_model(Feature feature, size_t outputs) {
  Model model;
  model.schema.features = {std::move(feature)};
  model.base_scores.resize(outputs);
  return model;
}

std::vector<double> scores_of(const Model& model, const std::vector<double>& values) {
  Context context({});
  std::vector<double> scores(values.size() * model.outputs());
  Predictor(freeze(model))
      .predict(context, {values.size(), {{.values = strided(values)}}}, Output::kRawScores, scores);
  return scores;
}

TEST(a_dataset_that_lacks_its_bins_is_refused_before_they_get_memory) {
  constexpr size_t kRows = 1 << 19, kColumns = 1 << 19;  // 275 GB
  const std::string bytes =
      Envelope{{"SAPDATA\0", 8}, "", kDatasetVersion}.seal([](ByteWriter& out) {
        write(out, Parameters{});
        out.count(kRows), out.count(1), out.string("y"), out.strings({}), out.string("");
        out.bytes().append(8 * kRows, '\0');
        write(out, Parameters{});
        Schema schema;
        for (size_t id = 0; id < kColumns; ++id) schema.features.push_back({"", ColumnKind::kText});
        write(out, schema);
        write(out, Parameters{}), write(out, DerivedColumns{});
        out.count(kColumns);
        for (size_t id = 0; id < kColumns; ++id) out.count(id), out.count(0);
      });
  Context context({});
  CHECK_THROWS(InvalidInput, "ends too soon", dataset_from_bytes(context, bytes));
}

#ifdef __linux__
TEST(a_long_name_is_not_copied_for_each_of_its_derived_columns) {
  Model model = bare_model({std::string(1 << 16, 'x'), ColumnKind::kText}, 1);
  model.derived.add(TargetStatistics{{0}, {0}, {}, std::vector<float>(1 << 14)});  // 1 GB of names
  const auto peak_kilobytes = [] {
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  };
  CHECK(succeeds_in_child([&] {
    const long before = peak_kilobytes();
    from_bytes(to_bytes(model));
    CHECK_LT(peak_kilobytes() - before, 200'000);
  }));
}
#endif

TEST(windows_within_windows_are_refused) {
  const auto over = [](const Model& part, Windows windows) {
    Model whole = bare_model({"x"}, 1);
    whole.parts = {{freeze(part), {0}, std::move(windows)}};
    return whole;
  };
  const Windows two{{0, 0}, {0, 0}};
  const Model scanner = over(bare_model({"x"}, 1), two);
  CHECK_EQ(from_bytes(to_bytes(over(scanner, {})))->parts.size(), 1);
  CHECK_THROWS(InvalidInput, "do not fit", from_bytes(to_bytes(over(scanner, two))));
}

TEST(pools_times_outputs_that_nothing_reads_are_refused) {
  constexpr uint32_t kCount = 10'000;  // 800 MB for each row
  Windows windows{std::vector<uint32_t>(kCount), std::vector<uint32_t>(kCount)};
  std::iota(windows.pools.begin(), windows.pools.end(), 0);
  Model whole = bare_model({"x"}, 1);
  whole.parts = {{freeze(bare_model({"x"}, kCount)), {0}, windows},
                 {freeze(bare_model({"x"}, 1)), {1}}};
  whole.averaged_parts = 1;
  CHECK_THROWS(InvalidInput, "far more outputs", from_bytes(to_bytes(whole)));
}

TEST(a_part_gets_no_table_of_levels_that_it_lacks) {
  Feature shared{"x", ColumnKind::kText};
  for (int level = 0; level < 1000; ++level) shared.levels.push_back(text(level));
  const Model whole = bare_model(shared, 1);
  const Part part{freeze(bare_model({"x", ColumnKind::kText, 0, {"new", "700"}}, 1)), {0}};
  const LevelMap ids = recoded_levels(whole, part).at(0);
  CHECK_EQ(ids.size(), 1);
  CHECK(recoded(ids, 700) == 1 && std::isnan(recoded(ids, 0)) && std::isnan(recoded(ids, kNaN)));
}

TEST(trees_of_very_many_outputs_get_no_table_of_them_all) {
  constexpr uint32_t kOutputs = 1000;
  Model model = bare_model({"x"}, kOutputs);
  const std::vector<double> values{0, 1, kNaN, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1};
  model.trees.emplace_back(0, kOutputs).add_node({}, std::vector<NodeValue>{{7, 0.5}});
  CHECK_EQ(scores_of(model, values)[kOutputs + 7], 0.5);

  Tree& stump = model.trees.emplace_back(0, kOutputs);
  stump.add_node({}, std::vector<NodeValue>{});
  stump.branch(2, 1);
  stump.add_rule(0, RuleKind::kThresholds, std::vector{0.5});
  for (const uint32_t output : {3u, 999u}) stump.add_node({}, std::vector<NodeValue>{{output, 2}});
  std::vector<double> wanted(values.size() * kOutputs);
  for (size_t row = 0; row < values.size(); ++row) {
    wanted[row * kOutputs + 7] = 0.5;
    wanted[row * kOutputs + (values[row] == 0 ? 3 : 999)] = 2;
  }
  CHECK_ITEMS(scores_of(model, values), wanted);
  for (const CompiledTree& tree : compile(model).trees) CHECK(tree.value_of_slot.empty());
}

TEST(many_subsets_of_many_levels_get_no_table_of_them_all) {
  Model model = bare_model({"x", ColumnKind::kText}, 1);
  for (int level = 0; level < 1 << 17; ++level)
    model.schema.features.edit(0).levels.push_back(text(level));
  Tree stump(0, 1);
  stump.add_node({}, std::vector{0.0});
  stump.branch(2, 0);
  stump.add_rule(0, RuleKind::kRightSubset, std::vector<uint32_t>{0b10});
  for (const double value : {0.0, 1.0}) stump.add_node({}, std::vector{value});
  model.trees.assign(1 << 14, stump);
  CHECK(compile(model).features[0].lookups.empty());
  const std::vector<double> scores = scores_of(model, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  CHECK(scores[0] == 0 && scores[1] == 1 << 14 && scores[2] == 0);
}

}  // namespace
}  // namespace sapwood::test
