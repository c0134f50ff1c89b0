// Training on several workers, which here are threads joined by the C API's exchange function.
#include <array>
#include <cstring>
#include <sapwood/sapwood.hpp>

#include "support/harness.hpp"
#include "support/machine.hpp"
#include "support/rng.hpp"

namespace sapwood::test {
namespace {

namespace api = sapwood::v1;

constexpr size_t kRows = 600;
constexpr int64_t kHuge = int64_t{1} << 60;

// Where each worker's rows start, and then where the last one's end.
using Division = std::vector<size_t>;
const Division kDivisions[] = {
    {0, kRows}, {0, 37, kRows}, {0, 20, 411, kRows}, {0, 0, 250, kRows}, {0, kRows, kRows}};

template <class T>
std::span<const T> part(const std::vector<T>& all, Range rows) {
  return std::span(all).subspan(rows.begin, rows.size());
}

// The first rows have one class and one town, and some categories come only late.
struct Shop {
  Shop() {
    Rng rng(1);
    for (size_t row = 0; row < kRows; ++row) {
      const size_t town = rng.below(1 + row / 140), id = rng.below(2 + row / 200);
      const double size = rng.bell(), worth = size + double(town % 2 + id % 2) + rng.bell() / 2;
      sizes.push_back(row < 20 || rng.chance(0.1) ? kNaN : size);
      towns.push_back(std::array<const char*, 5>{"Oslo", "北京", nullptr, "Bergen", ""}[town]);
      ids.push_back(std::array<int64_t, 4>{kHuge + 1, 10, kHuge, -9}[id]);
      stamps.push_back(kHuge + rng.between(0, 50) + int64_t(10 * worth));
      grades.push_back(std::clamp(std::floor(worth), 0.0, 2.0));
      labels.push_back(std::array{"low", "fair", "high"}[row < 40 ? 0 : size_t(grades.back())]);
      weights.push_back(rng.chance(0.1) ? 0 : 3 * rng.uniform());
      queries.push_back(rng.chance(0.2) ? rng.between(-3, 3) : 1000 - 7 * int64_t(row / 12));
    }
    towns[500] = "Nowhere", labels[500] = "unheard of", weights[500] = 0;
  }

  api::Table columns(Range rows) const {
    api::Table table(rows.size());
    const auto add = [&](const char* name, const auto& values) { table.add_numbers(name, values); };
    add("size", part(sizes, rows));
    table.add_text("town", part(towns, rows));
    add("id", part(ids, rows));
    table.set_kind(2, SAPWOOD_NUMBER_CATEGORY);
    add("stamp", part(stamps, rows));
    return table;
  }

  api::Table labelled(Range rows) const {
    api::Table table = columns(rows);
    table.add_labels(part(labels, rows));
    return table;
  }

  api::Table graded(Range rows) const {
    api::Table table = columns(rows);
    table.add_target(part(grades, rows));
    return table;
  }

  std::vector<double> sizes, grades, weights;
  std::vector<const char*> towns, labels;
  std::vector<int64_t> ids, stamps, queries;
};

int exchange(void* user, const void* send, const size_t* send_sizes, void* receive,
             const size_t* receive_sizes) {
  auto& workers = *static_cast<Communicator*>(user);
  std::vector<Message> messages;
  for (size_t other = 0, start = 0; other < workers.size(); start += send_sizes[other++])
    messages.emplace_back(static_cast<const char*>(send) + start, send_sizes[other]);
  messages = workers.exchange(std::move(messages));  // which throws if a worker has left
  for (size_t other = 0, start = 0; other < workers.size(); start += receive_sizes[other++]) {
    if (messages[other].size() != receive_sizes[other]) return 1;
    std::memcpy(static_cast<char*>(receive) + start, messages[other].data(), receive_sizes[other]);
  }
  return 0;
}

using Choices = std::map<std::string, std::string>;

api::Settings booster(const Choices& choices = {}, const char* family = "gradient_boosting") {
  api::Settings settings(family);
  settings.set("n_estimators", 6).set("min_samples_leaf", 5).set("n_jobs", 1);
  for (const auto& [name, value] : choices) settings.set(name.c_str(), value.c_str());
  return settings;
}

api::Settings joined(api::Settings settings, Communicator& workers) {
  settings.set_workers(workers.rank(), workers.size(), exchange, &workers);
  return settings;
}

using Tables = std::function<api::Table(Range)>;

void check_as_one_process(const Choices& choices, const Tables& training,
                          const Tables& validation = {}) {
  const auto train = [&](const api::Settings& settings, Range rows, Range held_rows) {
    std::optional<api::Table> held;
    if (validation) held = validation(held_rows);
    return api::train(settings, training(rows), held ? &*held : nullptr).to_bytes();
  };
  const std::string wanted = train(booster(choices), {0, kRows}, {0, kRows});
  for (const Division& starts : kDivisions) {
    on_workers(starts.size() - 1, [&](Communicator& workers) {
      const size_t rank = workers.rank();
      const Note note("worker ", rank, " of ", workers.size(), ", the first with ", starts[1]);
      api::Settings settings = joined(booster(choices), workers);
      // The first worker's share of the validation rows is the last one's of the training rows.
      const size_t mirror = workers.size() - rank;
      CHECK(train(settings.set("n_jobs", 1 + rank % 2), {starts[rank], starts[rank + 1]},
                  {kRows - starts[mirror], kRows - starts[mirror - 1]}) == wanted);
    });
  }
}

TEST(workers_agree_on_categories_and_classes_that_only_some_have) {
  const Shop shop;
  const Tables tables = [&](Range rows) { return shop.labelled(rows); };
  check_as_one_process({}, tables);
  check_as_one_process({{"category_statistics", "True"}}, tables);
}

// Only late rows settle the order, have summer time, or lie beyond the range of nanoseconds.
TEST(workers_read_dates_in_text_as_one_process_does) {
  const Shop shop;
  std::vector<std::string> times;
  for (size_t row = 0; row < kRows; ++row) {
    const bool is_late = row > 450;
    times.push_back(text(1 + row % (is_late ? 28 : 12), is_late ? "/7/" : "/1/", 2020 + row % 3,
                         " ", 5 * int(shop.grades[row]) + row % 7, is_late ? ":00+02" : ":00+01"));
  }
  times[599] = "31/12/9999 0:00+01";
  check_as_one_process({}, [&](Range rows) {
    api::Table table = shop.graded(rows);
    table.add_text("time", part(times, rows));
    return table;
  });
}

TEST(workers_sample_the_rows_that_one_process_does) {
  const Shop shop;
  const Tables tables = [&](Range rows) { return shop.graded(rows); };
  check_as_one_process({{"subsample", "0.5"}, {"random_state", "3"}}, tables);
  check_as_one_process({{"subsample", "0.5"}, {"sampling", "mvs"}}, tables);
}

TEST(workers_balance_classes_and_hold_out_rows_as_one_process_does) {
  const Shop shop;
  const Tables tables = [&](Range rows) {
    api::Table table = shop.labelled(rows);
    table.set_weights(part(shop.weights, rows));
    return table;
  };
  check_as_one_process({{"class_weight", "balanced"}}, tables);
  check_as_one_process({{"class_weight", "balanced"}, {"early_stopping", "True"}}, tables);
  check_as_one_process({{"class_weight", "balanced"}, {"early_stopping", "True"}}, tables, tables);
}

TEST(workers_tune_as_one_process_does) {
  const Shop shop;
  const Tables tables = [&](Range rows) { return shop.graded(rows); };
  const Choices tuned{{"n_estimators", "auto"}, {"learning_rate", "0.9"}, {"max_depth", "2"}};
  check_as_one_process(tuned, tables);
  check_as_one_process(tuned, tables, tables);
}

TEST(a_worker_may_have_no_weights_or_only_weights_of_zero) {
  const Shop shop;
  for (const double first : {0.0, 1.0}) {
    std::vector<double> weights = shop.weights;
    std::fill_n(weights.begin(), 40, first);
    check_as_one_process({{"early_stopping", "True"}}, [&](Range rows) {
      api::Table table = shop.graded(rows);
      if (first == 0 || rows.end > 40) table.set_weights(part(weights, rows));
      table.set_offsets(part(shop.weights, rows));
      return table;
    });
  }
}

TEST(queries_may_span_workers) {
  const Shop shop;
  const Tables tables = [&](Range rows) {
    api::Table table = shop.graded(rows);
    table.set_queries(part(shop.queries, rows));
    return table;
  };
  check_as_one_process({}, tables);
  check_as_one_process({{"early_stopping", "True"}, {"validation_fraction", "0.3"}}, tables);
  check_as_one_process({}, tables, tables);
}

TEST(groups_and_times_may_span_workers) {
  const Shop shop;
  std::vector<std::string> names;
  for (const int64_t query : shop.queries) names.push_back(text("customer ", query));
  check_as_one_process({{"early_stopping", "True"}}, [&](Range rows) {
    api::Table table = shop.graded(rows);
    table.set_groups(part(shop.queries, rows));
    return table;
  });
  check_as_one_process({{"early_stopping", "True"}}, [&](Range rows) {
    api::Table table = shop.labelled(rows);
    table.set_groups(part(names, rows));
    table.set_time(part(shop.stamps, rows));
    return table;
  });
}

TEST(workers_learn_several_columns_of_labels) {
  const Shop shop;
  std::vector<int64_t> late, good;
  for (size_t row = 0; row < kRows; ++row)
    late.push_back(row > 450), good.push_back(shop.grades[row] > 0);
  check_as_one_process({{"early_stopping", "True"}}, [&](Range rows) {
    api::Table table = shop.columns(rows);
    for (const auto* labels : {&late, &good}) table.add_labels(part(*labels, rows));
    return table;
  });
}

TEST(a_column_may_have_another_type_on_each_worker) {
  const Shop shop;
  const std::vector<int64_t> wide(shop.grades.begin(), shop.grades.end());
  const std::vector<int8_t> narrow(shop.grades.begin(), shop.grades.end());
  const std::vector<const char*> no_text(kRows);
  std::vector<int64_t> stamps = shop.stamps;
  std::ranges::copy_n(wide.begin(), 40, stamps.begin());
  std::vector<uint8_t> gaps(kRows);
  std::fill_n(gaps.begin(), 40, 1);
  const Tables tables = [&](Range rows) {
    api::Table table = shop.graded(rows);
    const auto add = [&](const char* name, const auto& values) { table.add_numbers(name, values); };
    const bool is_early = rows.end <= 40;
    for (const char* name : {"real", "category"})
      is_early ? add(name, part(wide, rows)) : add(name, part(shop.grades, rows));
    table.set_kind(5, SAPWOOD_NUMBER_CATEGORY);
    is_early ? add("whole", part(narrow, rows)) : add("whole", part(stamps, rows));
    if (is_early) {
      table.add_text("time", part(no_text, rows));
    } else {
      add("time", part(shop.stamps, rows));
      table.set_kind(7, SAPWOOD_TIMESTAMP);
      api::check(sapwood_table_set_missing(table.get(), 7, gaps.data() + rows.begin));
    }
    return table;
  };
  check_as_one_process({{"max_features", "0.3"}}, tables, tables);
}

TEST(a_column_may_be_sparse_on_some_workers) {
  const Shop shop;
  std::vector<double> dense(kRows);
  for (size_t row = 45; row < kRows; row += 7) dense[row] = shop.grades[row];
  check_as_one_process({{"early_stopping", "True"}}, [&](Range rows) {
    api::Table table(rows.size());
    std::vector<double> values;
    std::vector<int32_t> stored;
    for (size_t row = rows.begin; row < rows.end; ++row) {
      if (dense[row] != 0)
        values.push_back(dense[row]), stored.push_back(int32_t(row - rows.begin));
    }
    const int32_t starts[] = {0, int32_t(stored.size())};
    api::check(rows.begin > 200
                   ? sapwood_table_add_matrix(table.get(), 1, SAPWOOD_BY_ROW, SAPWOOD_FLOAT64,
                                              dense.data() + rows.begin)
                   : sapwood_table_add_sparse(table.get(), 1, SAPWOOD_BY_COLUMN, SAPWOOD_FLOAT64,
                                              values.data(), SAPWOOD_INT32, stored.data(), starts));
    table.add_target(part(shop.grades, rows));
    return table;
  });
}

// Runs train(workers) on three workers, and checks that each gets this error.
void check_all_fail(sapwood_status status, const std::string& message,
                    FunctionRef<void(Communicator&)> train) {
  on_workers(3, [&](Communicator& workers) {
    const Note note("worker ", workers.rank());
    try {
      train(workers);
    } catch (const api::Error& error) {
      CHECK_EQ(std::string(error.what()).substr(0, message.size()), message);
      CHECK_EQ(error.status(), status);
      return;
    }
    CHECK(false);
  });
}

Range third(const Communicator& workers) { return piece({0, kRows}, workers.rank(), 3); }

TEST(a_worker_that_differs_or_has_bad_input_is_named_on_all) {
  const Shop shop;
  const auto check = [&](const char* message,
                         FunctionRef<void(api::Settings&, api::Table&)> spoil) {
    check_all_fail(SAPWOOD_INVALID_INPUT, text("worker 1: ", message), [&](Communicator& workers) {
      api::Settings settings = booster();
      api::Table table = shop.graded(third(workers));
      if (workers.rank() == 1) spoil(settings, table);
      api::train(joined(std::move(settings), workers), table);
    });
  };
  const Range rows{200, 400};
  check("n_estimators is 7 here, but 6 on worker 0",
        [](auto& settings, auto&) { settings.set("n_estimators", 7); });
  check("min_samples_leaf is not set here, but 5",
        [](auto& settings, auto&) { settings = api::Settings("gradient_boosting"); });
  check("n_jobs", [](auto& settings, auto&) { settings.set("n_jobs", "many"); });
  check("the family is cart here, but gradient_boosting",
        [](auto& settings, auto&) { settings = booster({}, "cart"); });
  check("the name of column 1 is 'city' here, but 'town'",
        [](auto&, auto& table) { table.set_name(1, "city"); });
  check("the count of columns is 5 here, but 4",
        [&](auto&, auto& table) { table.add_text("more", part(shop.towns, rows)); });
  check("the list of queries is given here",
        [&](auto&, auto& table) { table.set_queries(part(shop.queries, rows)); });
  check("the list of groups is given here",
        [&](auto&, auto& table) { table.set_groups(part(shop.queries, rows)); });
  check("the count of columns of labels is 1",
        [&](auto&, auto& table) { table = shop.labelled(rows); });
  check("the count of targets is 0 here", [&](auto&, auto& table) { table = shop.columns(rows); });
}

TEST(faults_in_one_worker_s_validation_rows_or_arguments_reach_all) {
  const Shop shop;
  check_all_fail(SAPWOOD_INVALID_INPUT,
                 "worker 2: label column 0 of the validation table holds 'unheard of' in row 100",
                 [&](Communicator& workers) {
                   const api::Table held = shop.labelled(third(workers));
                   api::train(joined(booster(), workers), shop.labelled({0, 300}), &held);
                 });
  check_all_fail(SAPWOOD_INVALID_INPUT, "worker 1: a validation table is not given here",
                 [&](Communicator& workers) {
                   const api::Table table = shop.graded(third(workers));
                   api::train(joined(booster(), workers), table, workers.rank() ? nullptr : &table);
                 });
  check_all_fail(SAPWOOD_INVALID_INPUT,
                 "worker 1: the count of columns of labels in the validation table is 1",
                 [&](Communicator& workers) {
                   const api::Table table = shop.graded(third(workers)),
                                    other = shop.labelled({0, 9});
                   api::train(joined(booster(), workers), table, workers.rank() ? &other : &table);
                 });
  check_all_fail(SAPWOOD_INVALID_INPUT, "worker 2: the place for the result is NULL",
                 [&](Communicator& workers) {
                   const sapwood_model* model = nullptr;
                   api::check(sapwood_train(joined(booster(), workers).get(),
                                            shop.graded(third(workers)).get(), nullptr,
                                            workers.rank() == 2 ? nullptr : &model));
                 });
}

TEST(what_no_worker_can_do_is_refused_on_all) {
  const Shop shop;
  check_all_fail(
      SAPWOOD_INVALID_INPUT, "worker 0: the training table has no rows",
      [&](Communicator& workers) { api::train(joined(booster(), workers), shop.graded({0, 0})); });
  check_all_fail(SAPWOOD_INVALID_INPUT, "worker 0: cart cannot train across several workers",
                 [&](Communicator& workers) {
                   api::train(joined(api::Settings("cart"), workers), shop.graded(third(workers)));
                 });
  check_all_fail(SAPWOOD_INVALID_INPUT,
                 "worker 0: column 'id' holds numbers on worker 1, but column 'id' holds numbered "
                 "categories on worker 0",
                 [&](Communicator& workers) {
                   api::Table table = shop.graded(third(workers));
                   if (workers.rank() == 1) table.set_kind(2, SAPWOOD_NUMBER);
                   api::train(joined(booster(), workers), table);
                 });
  check_all_fail(SAPWOOD_INVALID_INPUT, "worker 0: split_method='exact' cannot train across",
                 [&](Communicator& workers) {
                   api::train(joined(booster({{"split_method", "exact"}}), workers),
                              shop.graded(third(workers)));
                 });
}

TEST(one_worker_can_cancel_all_even_after_the_last_round) {
  const Shop shop;
  const auto hear = [](void* user, size_t done, size_t) {
    return int{done >= *static_cast<size_t*>(user)};
  };
  for (size_t stop_at : {0u, 3u, 6u}) {
    check_all_fail(SAPWOOD_CANCELLED, "worker 2: the progress function cancelled",
                   [&](Communicator& workers) {
                     api::Settings settings = joined(booster(), workers);
                     if (workers.rank() == 2)
                       api::check(sapwood_settings_set_progress(settings.get(), hear, &stop_at));
                     api::train(settings, shop.graded(third(workers)));
                   });
  }
}

TEST(an_exchange_function_that_fails_is_not_called_again) {
  struct Line {
    Communicator& workers;
    size_t calls_left;
  };
  const auto fragile = [](void* user, const void* send, const size_t* send_sizes, void* receive,
                          const size_t* receive_sizes) {
    Line& line = *static_cast<Line*>(user);
    if (--line.calls_left == 0) return 42;
    return exchange(&line.workers, send, send_sizes, receive, receive_sizes);
  };
  const Shop shop;
  for (const size_t calls : {1u, 2u, 41u, 42u}) {
    on_workers(3, [&](Communicator& workers) {
      Line line{workers, calls};
      api::Settings settings = booster();
      settings.set_workers(workers.rank(), 3, fragile, &line);
      const sapwood_model* model = nullptr;
      CHECK_EQ(sapwood_train(settings.get(), shop.graded(third(workers)).get(), nullptr, &model),
               SAPWOOD_EXCHANGE_ERROR);
      CHECK(std::strstr(sapwood_last_error(), "the exchange function returned 42"));
      CHECK(model == nullptr && line.calls_left == 0);
    });
  }
}

TEST(a_worker_s_place_is_checked_and_one_alone_may_train_any_family) {
  api::Settings settings("cart");
  CHECK_THROWS(api::Error, "size is 0", settings.set_workers(0, 0, exchange));
  CHECK_THROWS(api::Error, "must be from 1 to", settings.set_workers(0, SIZE_MAX, exchange));
  CHECK_THROWS(api::Error, "rank is 2", settings.set_workers(2, 2, exchange));
  CHECK_THROWS(api::Error, "exchange is NULL", settings.set_workers(0, 2, nullptr));
  const Shop shop;
  CHECK_EQ(api::train(settings.set_workers(0, 1, nullptr), shop.graded({0, kRows})).family(),
           "cart");
}

}  // namespace
}  // namespace sapwood::test
