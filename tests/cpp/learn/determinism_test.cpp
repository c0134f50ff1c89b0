#include "model/file.hpp"
#include "support/harness.hpp"
#include "support/machine.hpp"
#include "support/training.hpp"

namespace sapwood::test {
namespace {

struct Job {
  const char* name;
  size_t classes;
  bool weighted;
  Parameters parameters;
};

std::vector<Job> tasks(int64_t rounds) {
  std::vector<Job> all{{"regression", 0, false, {{"metrics", "loss,r2"}}},
                       {"weighted regression", 0, true, {{"subsample", 0.7}, {"max_depth", 4}}},
                       {"two classes",
                        2,
                        false,
                        {{"metrics", "roc_auc,loss,average_precision"}, {"max_features", 0.6}}},
                       {"three classes",
                        3,
                        true,
                        {{"subsample", 0.5}, {"max_features", 0.8}, {"max_leaf_nodes", 9}}}};
  for (Job& task : all) task.parameters.insert({{"n_estimators", rounds}, {"random_state", 7}});
  return all;
}

std::string saved(Context::Options options, const Problem& problem, const Job& task,
                  const Share& share) {
  Context context(std::move(options));
  const Model model = train(context, problem, task.parameters, share);
  CHECK_LT(6, model.trees.back().nodes().size());
  return to_bytes(model);
}

// The training rows hold more than 2^20 bins, so that narrow cells are used.
const TableShape kLarge{36'000, 33, {5, 40, 400}};
const Share kLargeShare{.training = Range{0, 34'000}, .validation = Range{34'000, 36'000}};

TEST(threads_instruction_sets_and_batches_change_no_byte) {
  for (const Job& task : tasks(3)) {
    const Note note(task.name);
    const Problem problem = random_problem(kLarge, task.classes, task.weighted, 1);
    const std::string expected = saved({1, widest_isa()}, problem, task, kLargeShare);
    Share share = kLargeShare;
    share.batch_rows = 333;
    CHECK(saved({5, widest_isa()}, problem, task, share) == expected);
    for_each_isa([&](Isa isa) {
      share.batch_rows = isa == Isa::kPortable ? 10'001 : kOneBatch;
      CHECK(saved({2, isa}, problem, task, share) == expected);
    });
  }
}

// Worker r takes the rows from edge r to edge r + 1.
void check_workers(const Problem& problem, const Job& task, const std::vector<size_t>& training,
                   const std::vector<size_t>& validation) {
  const Note note(task.name);
  const std::string expected = saved({}, problem, task,
                                     {kOneBatch, Range{training.front(), training.back()},
                                      Range{validation.front(), validation.back()}});
  on_workers(training.size() - 1, [&](Communicator& workers) {
    const Note on(task.name);
    const size_t r = workers.rank();
    const Share share{kOneBatch, Range{training[r], training[r + 1]},
                      Range{validation[r], validation[r + 1]}};
    CHECK(saved({.threads = 1 + r, .communicator = &workers}, problem, task, share) == expected);
  });
}

TEST(workers_with_uneven_shares_give_the_bytes_of_one_process) {
  for (const Job& task : tasks(5)) {
    const Problem problem = random_problem({500, 4, {5, 40}}, task.classes, task.weighted, 2);
    check_workers(problem, task, {0, 0, 100, 400}, {400, 470, 470, 500});
  }
}

TEST(workers_agree_on_narrow_cells_that_their_own_rows_would_not_need) {
  const Job task = tasks(2).back();
  const Problem problem = random_problem(kLarge, task.classes, task.weighted, 3);
  check_workers(problem, task, {0, 1001, 34'000}, {34'000, 35'999, 36'000});
}

const TableShape kMixed{1200, 4, {5, 40}, 60};
const Share kMixedShare{.training = Range{0, 1000}, .validation = Range{1000, 1200}};

Model trained(Context::Options options, Variant variant, int64_t rounds,
              const Share& share = kMixedShare) {
  Context context(std::move(options));
  variant.parameters["n_estimators"] = rounds;
  const Model model = train(context, variant.problem, variant.parameters, share);
  CHECK_EQ(uses_pairs(model), variant.parameters.contains("category_statistics"));
  return model;
}

TEST(no_kind_of_fit_depends_on_threads_instruction_sets_or_shortcuts) {
  for (const Variant& variant : variants(kMixed)) {
    const Note note(variant.name);
    const std::string expected = to_bytes(trained({}, variant, 4));
    for_each_isa([&](Isa isa) {
      CHECK(to_bytes(trained(
                {.threads = 3, .isa = isa, .shortcuts = {.bundling = false, .block_rows = 256}},
                variant, 4)) == expected);
    });
    CHECK(to_bytes(trained({.shortcuts = {.prefetch = false, .sparsity = false}}, variant, 4)) ==
          expected);
  }
}

TEST(every_kind_of_fit_resumes_to_the_bytes_of_one_long_run) {
  for (Variant& variant : variants(kMixed)) {
    for (const bool stops_early : {false, true}) {
      const Note note(variant.name, stops_early ? ", stopping early" : "");
      variant.parameters["early_stopping"] = stops_early;
      const FrozenModel earlier = from_bytes(to_bytes(trained({}, variant, 3)));
      Share share = kMixedShare;
      share.earlier = earlier.get();
      CHECK(to_bytes(trained({}, variant, 7, share)) == to_bytes(trained({}, variant, 7)));
    }
  }
}

TEST(every_kind_of_fit_on_bins_gives_the_same_bytes_on_several_workers) {
  const size_t training[] = {0, 0, 320, 1000}, validation[] = {1000, 1140, 1140, 1200};
  for (const Variant& variant : variants(kMixed)) {
    const std::string expected = to_bytes(trained({}, variant, 3));
    on_workers(3, [&](Communicator& workers) {
      const Note note(variant.name);
      const size_t r = workers.rank();
      const Share share{kOneBatch, Range{training[r], training[r + 1]},
                        Range{validation[r], validation[r + 1]}};
      const auto run = [&] {
        return to_bytes(trained({.threads = 1 + r, .communicator = &workers}, variant, 3, share));
      };
      if (variant.uses_bins) return CHECK(run() == expected);
      CHECK_THROWS(InvalidInput, "several workers", run());
    });
  }
}

TEST(another_seed_gives_another_sample) {
  const Problem problem = random_problem({500, 8}, 0, false, 4);
  Context context({});
  for (const char* sampling : {"subsample", "max_features"}) {
    const auto scores = [&](int64_t seed) {
      const Parameters given{{"n_estimators", 3}, {sampling, 0.5}, {"random_state", seed}};
      return raw_scores(train(context, problem, given), problem.table.view());
    };
    CHECK(scores(1) != scores(2));
  }
}

}  // namespace
}  // namespace sapwood::test
