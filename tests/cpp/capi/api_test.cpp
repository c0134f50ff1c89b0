// The C API and its wrapper, for the sanitizers' sake. tests/capi compares them with Python.
#include <array>
#include <cmath>
#include <mutex>
#include <sapwood/sapwood.hpp>

#include "support/harness.hpp"
#include "support/machine.hpp"

namespace sapwood::test {
namespace {

namespace api = sapwood::v1;

constexpr size_t kRows = 200;
constexpr const char* kFamilies[] = {"gradient_boosting", "c45",         "cart",    "chaid",
                                     "random_forest",     "extra_trees", "bagging", "adaboost"};

struct Shop {
  Shop() {
    for (size_t row = 0; row < kRows; ++row) {
      sizes.push_back(row % 11 == 0 ? kNaN : double(row * 7 % 13));
      towns.push_back(std::array<std::string_view, 4>{"Oslo", "北京", {"a\0b", 3}, {}}[row % 4]);
      ids.push_back(std::array<int64_t, 3>{-3, 5'000'000, 17}[row % 3]);
      labels.push_back((sizes.back() > 6) + (row % 4 == 1) + (row % 3 == 2) > 1 ? "yes" : "no");
    }
    table.add_numbers("size", sizes);
    table.add_text("town", towns);
    table.add_numbers("id", ids);
    table.set_kind(2, SAPWOOD_NUMBER_CATEGORY);
    table.add_labels(labels);
  }

  api::Model train(const char* family) const {
    api::Settings settings(family);
    if (std::string_view(family).size() > 5) settings.set("n_estimators", 5);
    return api::train(settings.set("n_jobs", 2), table);
  }

  void fill(api::Row& row, size_t i) const {
    row.set(0, sizes[i]);
    row.set(1, towns[i]);
    row.set(2, ids[i]);
  }

  std::vector<double> sizes;
  std::vector<std::string_view> towns;
  std::vector<int64_t> ids;
  std::vector<std::string> labels;
  api::Table table{kRows};
};

#define CHECK_REFUSED(message, ...) CHECK_THROWS(api::Error, message, api::check(__VA_ARGS__))

TEST(every_family_learns_and_its_rows_get_what_its_tables_do) {
  const Shop shop;
  for (const char* family : kFamilies) {
    const Note note(family);
    const api::Model model = api::Model::from_bytes(shop.train(family).to_bytes());
    CHECK_EQ(model.family(), family);
    const std::vector<double> all = model.predict(shop.table);
    api::Row row(model);
    size_t right = 0;
    for (size_t i = 0; i < kRows; ++i) {
      shop.fill(row, i);
      CHECK_ITEMS(row.predict(), std::span(all).subspan(2 * i, 2));
      right += model.classes()[all[2 * i + 1] > 0.5] == shop.labels[i];
    }
    CHECK_LT(0.75 * kRows, right);
  }
}

TEST(a_model_tells_its_schema_and_has_nothing_at_other_places) {
  const api::Model model = Shop().train("cart");
  CHECK(sapwood_model_has_names(model.get()));
  CHECK_EQ(model.column_count(), 3);
  CHECK_EQ(model.column_name(1), "town");
  CHECK_EQ(model.find_column("id"), 2);
  CHECK_EQ(model.column_kind(1), SAPWOOD_TEXT);
  CHECK_ITEMS(model.levels(1), std::vector<std::string_view>{"Oslo", {"a\0b", 3}, "北京"});
  CHECK_ITEMS(model.levels(2), std::vector<std::string_view>{"-3", "17", "5000000"});
  CHECK_ITEMS(model.classes(), std::vector<std::string_view>{"no", "yes"});
  CHECK(model.levels(0).empty() && model.levels(3).empty() && model.classes(1).empty());
  CHECK(model.column_name(3).data() == nullptr && model.column_kind(3) == -1);
  CHECK(model.width(7) == 0 && sapwood_model_width(nullptr, SAPWOOD_PREDICTIONS) == 0);
  CHECK_THROWS(api::Error, "no column named 'Town'", model.find_column("Town"));
}

TEST(a_booster_keeps_the_history_of_its_validation_rows) {
  const Shop shop;
  api::Settings settings("gradient_boosting");
  const api::Model model = api::train(settings.set("n_estimators", 4), shop.table, &shop.table);
  size_t count = 9;
  CHECK(!sapwood_model_history(model.get(), "absent", &count) && count == 0);
  const double* losses = sapwood_model_history(model.get(), "validation_log_loss", &count);
  CHECK_EQ(count, 4);
  const std::vector<double> shares = model.predict(shop.table);
  double sum = 0;
  for (size_t i = 0; i < kRows; ++i) sum -= std::log(shares[2 * i + (shop.labels[i] == "yes")]);
  CHECK_NEAR(losses[3], sum / kRows, 1e-6);
}

TEST(a_row_outlives_the_handle_of_its_model) {
  const Shop shop;
  api::Row row(shop.train("cart"));
  shop.fill(row, 1);
  CHECK_EQ(row.predict()[1], shop.labels[1] == "yes" ? 1.0 : 0.0);
}

TEST(a_refused_value_leaves_its_column_missing) {
  const Shop shop;
  const api::Model model = shop.train("gradient_boosting");
  api::Row row(model), wanted(model);
  wanted.set(0, 7.0);
  wanted.set(2, 17);
  shop.fill(row, 1);
  CHECK(row.predict() != wanted.predict());
  CHECK_THROWS(api::Error, "'town' held text in training but holds numbers", row.set(1, 2));
  row.set(2, 17.0);
  CHECK_ITEMS(row.predict(), wanted.predict());

  const float values[] = {7, 2, 17};
  row.clear();
  CHECK_THROWS(api::Error, "'town' held text", row.set_all(values, 3));
  CHECK_ITEMS(row.predict(), wanted.predict());
  CHECK_THROWS(api::Error, "'size' held numbers in training but holds text", row.set(0, "7"));
  CHECK_THROWS(api::Error, "there is no column 3", row.set(3, 1.0));
  CHECK_THROWS(api::Error, "has 2 values, and the model needs 3", row.set_all(values, 2));
}

TEST(a_row_takes_offsets_as_a_table_does) {
  Shop shop;
  const std::vector<double> offsets(kRows, 0.5);
  shop.table.set_offsets(offsets);
  const api::Model model = shop.train("gradient_boosting");
  api::Row row(model);
  shop.fill(row, 0);
  CHECK_THROWS(api::Error, "trained with offsets", row.predict());
  CHECK_THROWS(api::Error, "it must have 1", row.set_offsets(offsets.data(), 2));
  CHECK_THROWS(api::Error, "must be finite", row.set_offsets(&kNaN, 1));
  row.set_offsets(offsets.data(), 1);
  CHECK_EQ(row.predict()[1], model.predict(shop.table)[1]);
  CHECK_THROWS(api::Error, "only gradient_boosting", shop.train("cart"));
  CHECK_THROWS(api::Error, "only a model that sums", Shop().train("bagging").predict(shop.table));
}

TEST(threads_share_models_that_are_replaced_as_they_go) {
  const Shop shop;
  const std::string bytes = shop.train("gradient_boosting").to_bytes();
  api::Model current = api::Model::from_bytes(bytes);
  const std::vector<double> shares = current.predict(shop.table),
                            shap = current.explain(shop.table);
  std::mutex mutex;
  on_threads(4, [&](size_t thread) {
    for (size_t turn = 0; turn < 10; ++turn) {
      std::unique_lock lock(mutex);
      if (thread == turn % 4) current = api::Model::from_bytes(bytes);
      const api::Model model = current;
      lock.unlock();
      api::Row row(model);
      shop.fill(row, turn);
      CHECK_EQ(row.predict()[0], shares[2 * turn]);
      CHECK_ITEMS(model.predict(shop.table, SAPWOOD_PREDICTIONS, 2), shares);
      CHECK_ITEMS(model.explain(shop.table, nullptr, 2), shap);
      CHECK_THROWS(api::Error, text("column ", thread + 3, ":"), row.set(thread + 3, 0));
    }
  });
}

TEST(progress_is_heard_and_can_cancel_any_family) {
  struct Heard {
    size_t done = 0, total = 0, stop_at = kNone;
  };
  const auto hear = [](void* user, size_t done, size_t total) {
    Heard& heard = *static_cast<Heard*>(user);
    heard = {done, total, heard.stop_at};
    return int{done >= heard.stop_at};
  };
  const Shop shop;
  for (const char* family : {"gradient_boosting", "cart", "bagging"}) {
    const Note note(family);
    api::Settings settings(family);
    Heard heard;
    api::check(sapwood_settings_set_progress(settings.get(), hear, &heard));
    CHECK_EQ(api::train(settings, shop.table).tree_count(), heard.done);
    CHECK_EQ(heard.done, heard.total);
    heard.stop_at = heard.total / 2;
    const sapwood_model* model = nullptr;
    CHECK_EQ(sapwood_train(settings.get(), shop.table.get(), nullptr, &model), SAPWOOD_CANCELLED);
    CHECK(model == nullptr);
  }
}

TEST(an_exception_from_the_caller_s_own_function_becomes_a_status) {
  api::Settings settings("cart");
  const auto hear = [](void*, size_t, size_t) -> int { throw 7; };
  api::check(sapwood_settings_set_progress(settings.get(), hear, nullptr));
  const sapwood_model* model = nullptr;
  CHECK_EQ(sapwood_train(settings.get(), Shop().table.get(), nullptr, &model),
           SAPWOOD_INTERNAL_ERROR);
}

TEST(files_that_cannot_be_used_have_their_own_statuses) {
  const ScratchFolder folder;
  const api::Model model = Shop().train("cart");
  const std::string path = folder.path() / "model", absent = folder.path() / "absent/model";
  model.save(path);
  CHECK(api::Model::load(path).to_bytes() == model.to_bytes());
  const sapwood_model* handle = model.get();
  CHECK_EQ(sapwood_model_load(absent.c_str(), &handle), SAPWOOD_FILE_ERROR);
  CHECK(handle == nullptr && std::string(sapwood_last_error()).find(absent) != std::string::npos);
  CHECK_EQ(sapwood_model_save(model.get(), absent.c_str()), SAPWOOD_FILE_ERROR);
  CHECK_EQ(sapwood_model_from_bytes(nullptr, 0, &handle), SAPWOOD_INVALID_INPUT);
  CHECK_THROWS(api::Error, "is damaged", api::Model::from_bytes(model.to_bytes().substr(0, 99)));
}

TEST(null_pointers_and_short_arrays_are_refused) {
  Shop shop;
  const api::Model model = shop.train("cart");
  api::Row row(model);
  sapwood_table* const table = shop.table.get();
  double out[2] = {7, 7};
  CHECK_REFUSED("is NULL", sapwood_row_new(model.get(), nullptr));
  CHECK_REFUSED("row is NULL", sapwood_row_predict(nullptr, SAPWOOD_PREDICTIONS, out, 2));
  CHECK_REFUSED("out is NULL", sapwood_row_predict(row.get(), SAPWOOD_PREDICTIONS, nullptr, 2));
  CHECK_REFUSED("room for 1", sapwood_row_predict(row.get(), SAPWOOD_PREDICTIONS, out, 1));
  CHECK_REFUSED("output is 2", sapwood_row_predict(row.get(), 2, out, 2));
  CHECK_REFUSED("model is NULL", sapwood_predict(nullptr, table, SAPWOOD_PREDICTIONS, 1, out, 2));
  CHECK_REFUSED("has 400", sapwood_predict(model.get(), table, SAPWOOD_PREDICTIONS, 1, out, 2));
  CHECK_REFUSED("has 1200", sapwood_explain(model.get(), table, nullptr, 1, out, 2));
  CHECK_REFUSED("threads is 1025", sapwood_expected_values(model.get(), nullptr, 1025, out, 2));
  CHECK_REFUSED("values is NULL", sapwood_table_add_numbers(table, "x", SAPWOOD_INT8, nullptr, 0));
  CHECK_REFUSED("no sapwood_type", sapwood_table_add_numbers(table, "x", 10, out, 0));
  CHECK_REFUSED("layout is 2", sapwood_table_add_matrix(table, 1, 2, SAPWOOD_INT8, out));
  CHECK_REFUSED("no sapwood_kind", sapwood_table_set_kind(table, 0, 7));
  CHECK_REFUSED("text_features", sapwood_table_set_kind(table, 0, SAPWOOD_FREE_TEXT));
  CHECK_REFUSED("cannot hold times", sapwood_table_set_kind(table, 0, SAPWOOD_DURATION));
  CHECK_REFUSED("there is no column 3", sapwood_table_set_name(table, 3, "x"));
  CHECK_THROWS(api::Error, "has 2 values", shop.table.set_weights(out));
  CHECK(out[0] == 7 && shop.train("cart").to_bytes() == model.to_bytes());
}

TEST(sizes_past_the_limits_are_refused_before_anything_is_read) {
  CHECK_THROWS(api::Error, "the limit is 2147483647", api::Table(size_t{1} << 31));
  api::Table table(1);
  const double one = 1;
  const int64_t starts[] = {0, int64_t{1} << 50};
  CHECK_REFUSED("the limit is", sapwood_table_add_matrix(table.get(), size_t{1} << 31, 0, 0, &one));
  CHECK_REFUSED("no memory holds", sapwood_table_add_matrix(table.get(), SIZE_MAX, 0, 0, &one));
  CHECK_REFUSED("no memory holds", sapwood_table_set_offsets(table.get(), &one, SIZE_MAX));
  CHECK_EQ(sapwood_table_add_sparse(table.get(), 1, SAPWOOD_BY_ROW, SAPWOOD_FLOAT64, &one,
                                    SAPWOOD_INT64, starts, starts),
           SAPWOOD_OUT_OF_MEMORY);
}

TEST(a_damaged_sparse_matrix_is_refused) {
  const auto add = [](std::vector<int32_t> indices, std::vector<int32_t> starts) {
    const double values[] = {1, 2};
    return sapwood_table_add_sparse(api::Table(2).get(), 3, SAPWOOD_BY_ROW, SAPWOOD_FLOAT64, values,
                                    SAPWOOD_INT32, indices.data(), starts.data());
  };
  CHECK_EQ(add({2, 0}, {0, 2, 2}), SAPWOOD_OK);
  CHECK_EQ(add({}, {0, 0, 0}), SAPWOOD_OK);
  CHECK_REFUSED("row 1 has the index 3", add({0, 3}, {0, 1, 2}));
  CHECK_REFUSED("row 0 has the index -1", add({-1, 0}, {0, 1, 2}));
  CHECK_REFUSED("starts are out of order", add({0, 0}, {0, 2, 1}));
  CHECK_REFUSED("starts are out of order", add({0, 0}, {-1, 1, 2}));
}

TEST(sparse_columns_may_stand_among_others) {
  std::vector<double> dense(kRows), values;
  std::vector<int32_t> rows;
  for (int32_t row = 1; row < int32_t{kRows}; row += 20) {
    values.push_back(dense[row] = row % 3 + 1);
    rows.push_back(row);
  }
  const int32_t starts[] = {0, int32_t(rows.size())};
  for (const sapwood_kind kind : {SAPWOOD_NUMBER, SAPWOOD_NUMBER_CATEGORY}) {
    Shop plain, mixed;
    plain.table.add_numbers("rare", dense);
    api::check(sapwood_table_add_sparse(mixed.table.get(), 1, SAPWOOD_BY_COLUMN, SAPWOOD_FLOAT64,
                                        values.data(), SAPWOOD_INT32, rows.data(), starts));
    CHECK_THROWS(api::Error, "column 3 has no name", mixed.train("cart"));
    mixed.table.set_name(3, "rare");
    for (Shop* shop : {&plain, &mixed}) shop->table.set_kind(3, kind);
    for (const char* family : kFamilies)
      CHECK(mixed.train(family).to_bytes() == plain.train(family).to_bytes());
  }
}

TEST(text_that_is_not_utf_8_is_refused) {
  for (const char* good : {"", "é", "\xef\xbf\xbf", "\xf4\x8f\xbf\xbf"})
    api::Table(1).add_text(good, std::array{good});
  for (const char* bad : {"Z\xfcrich", "\x80", "\xc3", "\xc3(", "\xc0\xaf", "\xe0\x9f\xbf",
                          "\xed\xa0\x80", "\xf4\x90\x80\x80"}) {
    CHECK_THROWS(api::Error, "row 1 of column 'x' is not UTF-8",
                 api::Table(2).add_text("x", std::array{"good", bad}));
    CHECK_THROWS(api::Error, "name is not UTF-8", api::Table(1).add_text(bad, std::array{""}));
  }
}

TEST(rows_that_cannot_be_learnt_from_are_named) {
  const std::vector<double> numbers{1, 2}, gap{1, kNaN}, negative{1, -5}, zeros{0, 0};
  api::Table table(2), other(2);
  const api::Settings settings("gradient_boosting");
  CHECK_THROWS(api::Error, "no columns", api::train(settings, table));
  for (api::Table* each : {&table, &other}) each->add_numbers("x", numbers);
  CHECK_THROWS(api::Error, "no target", api::train(settings, table));
  CHECK_THROWS(api::Error, "target of row 1 is nan", table.add_target(gap));
  CHECK_THROWS(api::Error, "weight of row 1 is -5", table.set_weights(negative));
  CHECK_THROWS(api::Error, "label of row 1 is NULL",
               table.add_labels(std::array<const char*, 2>{"a", nullptr}));
  table.add_labels(std::vector<int64_t>{3, 4});
  CHECK_THROWS(api::Error, "cannot have a target too", table.add_target(numbers));
  CHECK_THROWS(api::Error, "validation table has no target", api::train(settings, table, &other));
  api::Table graded(2);
  graded.add_numbers("x", numbers);
  graded.add_target(numbers);
  CHECK_THROWS(api::Error, "validation table must have", api::train(settings, table, &graded));
  other.add_labels(std::vector<int64_t>{3, 5});
  CHECK_THROWS(api::Error, "holds 5 in row 1, but the classes in training are [3, 4]",
               api::train(settings, table, &other));
  other.add_numbers("x", numbers);
  CHECK_THROWS(api::Error, "several columns named 'x'", api::train(settings, other));
  other.set_weights(zeros);
  CHECK_THROWS(api::Error, "weight of the training table's rows is zero",
               api::train(settings, other));
}

TEST(a_table_of_no_rows_gets_no_predictions) {
  api::Table table(0);
  api::check(sapwood_table_add_matrix(table.get(), 3, SAPWOOD_BY_ROW, SAPWOOD_FLOAT64, nullptr));
  const api::Model model = Shop().train("random_forest");
  CHECK(model.predict(table).empty() && model.explain(table).empty());
  CHECK_THROWS(api::Error, "background has no rows", model.expected_values(&table));
}

}  // namespace
}  // namespace sapwood::test
