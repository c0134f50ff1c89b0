// Sapwood for C++17 and later: RAII wrappers for the handles of sapwood.h, which documents each
// call. A call that fails throws sapwood::Error.
#pragma once

#include <sapwood/sapwood.h>

#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

// The inner namespace keeps these names apart from the static library's own.
namespace sapwood {
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  Error(sapwood_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  sapwood_status status() const noexcept { return status_; }

 private:
  sapwood_status status_;
};

inline void check(sapwood_status status) {
  if (status != SAPWOOD_OK) throw Error(status, sapwood_last_error());
}

namespace detail {

template <class Handle>
using Owner = std::unique_ptr<Handle, void (*)(Handle*)>;

template <class Handle, class Make, class... Arguments>
Owner<Handle> make(void (*free)(Handle*), Make function, Arguments... arguments) {
  Handle* handle = nullptr;
  check(function(arguments..., &handle));
  return {handle, free};
}

template <class T>
constexpr sapwood_type type_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "a column holds plain numbers");
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? SAPWOOD_FLOAT32 : SAPWOOD_FLOAT64;
  const sapwood_type narrowest = std::is_signed_v<T> ? SAPWOOD_INT8 : SAPWOOD_UINT8;
  return narrowest + (sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4);
}

// Pointers and lengths from a container of strings, views or pointers. Null data means missing.
struct Texts {
  template <class Range>
  explicit Texts(const Range& range) {
    using Item = decltype(*std::begin(range));
    static_assert(std::is_lvalue_reference_v<Item> || std::is_pointer_v<Item> ||
                      std::is_same_v<std::decay_t<Item>, std::string_view>,
                  "strings that are made on the fly would be gone before they are read");
    for (const auto& each : range) add(each);
  }

  void add(const char* text) { add(text ? std::string_view(text) : std::string_view()); }
  void add(std::string_view text) {
    starts.push_back(text.data());
    lengths.push_back(text.size());
  }

  std::vector<const char*> starts;
  std::vector<size_t> lengths;
};

}  // namespace detail

// Arrays are any contiguous containers. add_numbers and add_matrix borrow theirs.
class Table {
 public:
  explicit Table(size_t rows)
      : handle_(detail::make(sapwood_table_free, sapwood_table_new, rows)), rows_(rows) {}

  sapwood_table* get() { return handle_.get(); }
  const sapwood_table* get() const { return handle_.get(); }
  size_t rows() const { return rows_; }

  template <class Array>
  void add_numbers(const char* name, const Array& values) {
    check(sapwood_table_add_numbers(get(), name, type_in(values), by_row(values), 0));
  }
  template <class Array>
  void add_numbers(const char* name, const Array&& values) = delete;  // a temporary would dangle

  template <class Array>
  void add_matrix(size_t columns, const Array& values, sapwood_layout layout = SAPWOOD_BY_ROW) {
    check(
        sapwood_table_add_matrix(get(), columns, layout, type_in(values), by_row(values, columns)));
  }
  template <class Array>
  void add_matrix(size_t, const Array&& values, sapwood_layout = SAPWOOD_BY_ROW) = delete;

  template <class Range>
  void add_text(const char* name, const Range& values) {
    const detail::Texts texts(values);
    check(sapwood_table_add_text(get(), name, by_row(texts.starts), texts.lengths.data()));
  }

  void set_name(size_t column, const char* name) {
    check(sapwood_table_set_name(get(), column, name));
  }
  void set_kind(size_t column, sapwood_kind kind) {
    check(sapwood_table_set_kind(get(), column, kind));
  }
  template <class Transitions, class Offsets>
  void set_time_zone(size_t column, const Transitions& transitions, const Offsets& offsets) {
    if (std::size(offsets) != std::size(transitions) + 1)
      throw Error(SAPWOOD_INVALID_INPUT,
                  "a time zone needs one more offset than it has transitions.");
    check(sapwood_table_set_time_zone(get(), column, std::data(transitions), std::data(offsets),
                                      std::size(transitions)));
  }

  template <class Array>
  void add_target(const Array& values) {
    check(sapwood_table_add_target(get(), by_row(values)));
  }

  // The labels are int64_t or text.
  template <class Range>
  void add_labels(const Range& labels) {
    if constexpr (std::is_integral_v<std::decay_t<decltype(*std::begin(labels))>>) {
      check(sapwood_table_add_labels(get(), by_row(labels)));
    } else {
      const detail::Texts texts(labels);
      check(sapwood_table_add_text_labels(get(), by_row(texts.starts), texts.lengths.data()));
    }
  }

  template <class Array>
  void set_weights(const Array& weights) {
    check(sapwood_table_set_weights(get(), by_row(weights)));
  }
  template <class Array>
  void set_queries(const Array& queries) {
    check(sapwood_table_set_queries(get(), by_row(queries)));
  }

  // The groups are int64_t or text.
  template <class Range>
  void set_groups(const Range& groups) {
    if constexpr (std::is_integral_v<std::decay_t<decltype(*std::begin(groups))>>) {
      check(sapwood_table_set_groups(get(), by_row(groups)));
    } else {
      const detail::Texts texts(groups);
      check(sapwood_table_set_text_groups(get(), by_row(texts.starts), texts.lengths.data()));
    }
  }
  template <class Array>
  void set_time(const Array& time) {
    check(sapwood_table_set_time(get(), by_row(time)));
  }

  template <class Array>
  void set_offsets(const Array& offsets, size_t count = 1) {
    check(sapwood_table_set_offsets(get(), by_row(offsets, count), count));
  }

 private:
  template <class Array>
  static sapwood_type type_in(const Array& values) {
    return detail::type_of<std::decay_t<decltype(*std::data(values))>>();
  }

  // Checks an array's length, which the C API cannot do.
  template <class Array>
  auto by_row(const Array& values, size_t each = 1) const -> decltype(std::data(values)) {
    if (each > 0 && (std::size(values) / each != rows_ || std::size(values) % each != 0)) {
      throw Error(SAPWOOD_INVALID_INPUT, "an array has " + std::to_string(std::size(values)) +
                                             " values, but it must have " + std::to_string(each) +
                                             " for each of " + std::to_string(rows_) + " rows.");
    }
    return std::data(values);
  }

  detail::Owner<sapwood_table> handle_;
  size_t rows_;
};

// Copies are cheap, and share one immutable model.
class Model {
 public:
  // Takes over one of the handle's references.
  explicit Model(const sapwood_model* handle) noexcept : handle_(handle, sapwood_model_free) {}
  Model(const Model& other) noexcept : Model(sapwood_model_retain(other.get())) {}
  Model(Model&&) noexcept = default;
  Model& operator=(Model other) noexcept {
    handle_.swap(other.handle_);
    return *this;
  }

  static Model load(const std::string& path) {
    return Model(detail::make(sapwood_model_free, sapwood_model_load, path.c_str()).release());
  }
  static Model from_bytes(std::string_view bytes) {
    return Model(
        detail::make(sapwood_model_free, sapwood_model_from_bytes, bytes.data(), bytes.size())
            .release());
  }

  void save(const std::string& path) const { check(sapwood_model_save(get(), path.c_str())); }
  std::string to_bytes() const {
    void* bytes = nullptr;
    size_t length = 0;
    check(sapwood_model_to_bytes(get(), &bytes, &length));
    const detail::Owner<void> owner(bytes, sapwood_bytes_free);
    return {static_cast<const char*>(bytes), length};
  }

  const sapwood_model* get() const noexcept { return handle_.get(); }

  std::string_view family() const { return get() ? sapwood_model_family(get()) : ""; }
  size_t tree_count() const { return sapwood_model_tree_count(get()); }
  size_t width(sapwood_output output = SAPWOOD_PREDICTIONS) const {
    return sapwood_model_width(get(), output);
  }

  size_t column_count() const { return sapwood_model_column_count(get()); }
  std::string_view column_name(size_t column) const {
    return text(sapwood_model_column_name, column);
  }
  sapwood_kind column_kind(size_t column) const { return sapwood_model_column_kind(get(), column); }
  size_t find_column(std::string_view name) const {
    size_t column = 0;
    check(sapwood_model_find_column(get(), name.data(), name.size(), &column));
    return column;
  }

  std::vector<std::string_view> levels(size_t column) const {
    return texts(sapwood_model_level, column, sapwood_model_level_count(get(), column));
  }
  std::vector<std::string_view> classes(size_t target = 0) const {
    return texts(sapwood_model_class, target, sapwood_model_class_count(get(), target));
  }

  std::vector<double> predict(const Table& table, sapwood_output output = SAPWOOD_PREDICTIONS,
                              size_t threads = 0) const {
    std::vector<double> out(table.rows() * width(output));
    check(sapwood_predict(get(), table.get(), output, threads, out.data(), out.size()));
    return out;
  }

  std::vector<double> explain(const Table& table, const Table* background = nullptr,
                              size_t threads = 0) const {
    std::vector<double> out(table.rows() * column_count() * width(SAPWOOD_RAW_SCORES));
    check(sapwood_explain(get(), table.get(), background ? background->get() : nullptr, threads,
                          out.data(), out.size()));
    return out;
  }

  std::vector<double> expected_values(const Table* background = nullptr, size_t threads = 0) const {
    std::vector<double> out(width(SAPWOOD_RAW_SCORES));
    check(sapwood_expected_values(get(), background ? background->get() : nullptr, threads,
                                  out.data(), out.size()));
    return out;
  }

 private:
  template <class Function, class... Places>
  std::string_view text(Function function, Places... places) const {
    size_t length = 0;
    const char* start = function(get(), places..., &length);
    return {start, length};
  }

  template <class Function>
  std::vector<std::string_view> texts(Function function, size_t place, size_t count) const {
    std::vector<std::string_view> all;
    for (size_t index = 0; index < count; ++index) all.push_back(text(function, place, index));
    return all;
  }

  detail::Owner<const sapwood_model> handle_;
};

// For one thread at a time. It keeps its model alive.
class Row {
 public:
  explicit Row(const Model& model)
      : handle_(detail::make(sapwood_row_free, sapwood_row_new, model.get())),
        answer_(model.width()) {}

  sapwood_row* get() { return handle_.get(); }

  void clear() { sapwood_row_clear(get()); }

  void set(size_t column, std::string_view value) {
    check(sapwood_row_set_text(get(), column, value.data(), value.size()));
  }
  void set(size_t column, const char* value) {
    check(sapwood_row_set_text(get(), column, value, SAPWOOD_UNTIL_NUL));
  }
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  void set(size_t column, T value) {
    if constexpr (std::is_integral_v<T> && (std::is_signed_v<T> || sizeof(T) < 8)) {
      check(sapwood_row_set_integer(get(), column, value));
    } else if constexpr (std::is_integral_v<T>) {
      check(sapwood_row_set_unsigned(get(), column, value));
    } else {
      check(sapwood_row_set_number(get(), column, static_cast<double>(value)));
    }
  }

  void set_all(const double* values, size_t count) {
    check(sapwood_row_set_doubles(get(), values, count));
  }
  void set_all(const float* values, size_t count) {
    check(sapwood_row_set_floats(get(), values, count));
  }
  void set_offsets(const double* offsets, size_t count) {
    check(sapwood_row_set_offsets(get(), offsets, count));
  }

  // The result is valid until the next prediction.
  const std::vector<double>& predict() {
    predict(SAPWOOD_PREDICTIONS, answer_.data(), answer_.size());
    return answer_;
  }
  void predict(sapwood_output output, double* out, size_t size) {
    check(sapwood_row_predict(get(), output, out, size));
  }

 private:
  detail::Owner<sapwood_row> handle_;
  std::vector<double> answer_;
};

class Settings {
 public:
  explicit Settings(const char* family)
      : handle_(detail::make(sapwood_settings_free, sapwood_settings_new, family)) {}

  sapwood_settings* get() { return handle_.get(); }
  const sapwood_settings* get() const { return handle_.get(); }

  Settings& set(const char* name, const char* value) {
    check(sapwood_settings_set(get(), name, value));
    return *this;
  }
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Settings& set(const char* name, T value) {
    if constexpr (std::is_same_v<T, bool>) {
      set(name, value ? "True" : "False");
    } else if constexpr (std::is_integral_v<T>) {
      check(sapwood_settings_set_integer(get(), name, static_cast<int64_t>(value)));
    } else {
      check(sapwood_settings_set_real(get(), name, static_cast<double>(value)));
    }
    return *this;
  }

  Settings& set_warm_start(const Model& model) {
    check(sapwood_settings_set_warm_start(get(), model.get()));
    return *this;
  }

  Settings& set_workers(size_t rank, size_t size, sapwood_exchange exchange, void* user = nullptr) {
    check(sapwood_settings_set_workers(get(), rank, size, exchange, user));
    return *this;
  }

 private:
  detail::Owner<sapwood_settings> handle_;
};

inline Model train(const Settings& settings, const Table& training,
                   const Table* validation = nullptr) {
  return Model(detail::make(sapwood_model_free, sapwood_train, settings.get(), training.get(),
                            validation ? validation->get() : nullptr)
                   .release());
}

}  // namespace v1
}  // namespace sapwood
