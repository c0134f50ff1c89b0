#include "train/widened_table.hpp"

#include <numeric>

namespace sapwood::train {
namespace {

constexpr size_t kRunRows = 256;
constexpr size_t kCellsAtOnce = 1 << 20, kLeastRowsAtOnce = 1 << 12;

// Each pass that wants any output of a text must cut the text into terms again.
constexpr size_t kColumnsPerTextPass = 128;

struct Transforms {
  DerivedColumns derived;
  std::map<size_t, OutOfFold> out_of_fold;
};

// The outputs of one transform that a pass wants.
struct Wanted {
  size_t transform;
  Range outputs;
};

// Where one run of rows gets those outputs.
struct Destination {
  double* first;
  size_t stride;  // from one output to the next
  Range outputs;

  void write(size_t row, const auto& values) const {
    for (size_t k = 0; k < outputs.size(); ++k)
      first[k * stride + row] = values[static_cast<uint32_t>(outputs.begin + k)];
  }
};

// `kind_of(i)` is the transform for the i-th of the rows. `inputs` has one or two columns.
template <class Kind>
void evaluate(std::span<const ColumnView> inputs, Range rows, const auto& kind_of, Destination to) {
  if constexpr (ReadsText<Kind>) {
    std::string_view texts[kRunRows];
    read_texts(inputs[0], rows, texts);
    std::vector<double> outputs(kind_of(0).width());
    for (size_t i = 0; i < rows.size(); ++i) {
      kind_of(i).evaluate(texts[i].data() ? std::optional(texts[i]) : std::nullopt, outputs.data());
      to.write(i, outputs);
    }
  } else {
    double values[2][kRunRows];
    std::ranges::fill(values[1], kNaN);
    for (size_t k = 0; k < inputs.size(); ++k) read_values(inputs[k], rows, 0, values[k]);
    for (size_t i = 0; i < rows.size(); ++i)
      to.write(i, kind_of(i).evaluator(HostAddress{})(values[0][i], values[1][i]));
  }
}

class WidenedSource final : public TableSource {
 public:
  WidenedSource(Context& context, std::unique_ptr<TableSource> inputs, size_t input_count,
                std::shared_ptr<const Transforms> transforms, const RowMask& rows)
      : context_(context),
        inputs_(std::move(inputs)),
        input_count_(input_count),
        transforms_(std::move(transforms)) {
    require_on_host(inputs_->on_device());
    for (const auto& [index, own] : transforms_->out_of_fold)
      folds_[index] = select(own.folds, rows);
  }

  size_t rows() const override { return inputs_->rows(); }

  size_t columns_per_pass() const override {
    if (const size_t given = inputs_->columns_per_pass()) return given;
    const auto reads_text = [](const Transform& x) {
      return std::holds_alternative<TextFeatures>(x);
    };
    return std::ranges::any_of(transforms_->derived.transforms(), reads_text) ? kColumnsPerTextPass
                                                                              : 0;
  }

  void scan(Range columns, FunctionRef<void(const TableView&)> visit) override {
    if (columns.end <= input_count_) return inputs_->scan(columns, visit);
    const Range passed{std::min(columns.begin, input_count_), input_count_};
    const std::vector<Wanted> wanted = outputs_in(columns);
    const Range read = columns_to_read(passed, wanted);
    const size_t width = columns.size() - passed.size();
    std::vector<double> values;
    scan_checked(*inputs_, read, [&](const TableView& batch, size_t first_row) {
      // The readers of a sparse column's stored values cannot start from a later row.
      const size_t length = std::ranges::any_of(batch.columns, &ColumnView::sparse)
                                ? batch.rows
                                : std::max(kCellsAtOnce / width, kLeastRowsAtOnce);
      for (size_t begin = 0; begin < batch.rows; begin += length) {
        TableView some{std::min(length, batch.rows - begin), {}}, widened{some.rows, {}};
        for (const ColumnView& column : batch.columns) some.columns.push_back(column.from(begin));
        values.resize(width * some.rows);
        compute(some, read.begin, first_row + begin, wanted, values);
        for (size_t id = passed.begin; id < passed.end; ++id)
          widened.columns.push_back(some.columns[id - read.begin]);
        for (size_t k = 0; k < width; ++k) {
          widened.columns.push_back(
              {.values = {reinterpret_cast<const char*>(&values[k * some.rows]), sizeof(double)}});
        }
        visit(widened);
      }
    });
  }

 private:
  const Transform& transform(const Wanted& each) const {
    return transforms_->derived.transforms()[each.transform];
  }

  std::vector<Wanted> outputs_in(Range columns) const {
    std::vector<Wanted> wanted;
    size_t index = 0, first = input_count_;
    for (const Transform& each : transforms_->derived.transforms()) {
      const size_t begin = std::max(first, columns.begin);
      const size_t end = std::min(first + width_of(each), columns.end);
      if (begin < end) wanted.push_back({index, {begin - first, end - first}});
      ++index, first += width_of(each);
    }
    return wanted;
  }

  Range columns_to_read(Range passed, std::span<const Wanted> wanted) const {
    Range read{passed.begin, passed.size() > 0 ? passed.end : 0};
    for (const Wanted& each : wanted) {
      for (const size_t id : inputs_of(transform(each)).list())
        read = {std::min(read.begin, id), std::max(read.end, id + 1)};
    }
    return read;
  }

  // The batch starts at input column `first_column` and at `first_row`. `values` is by column.
  void compute(const TableView& batch, size_t first_column, size_t first_row,
               std::span<const Wanted> wanted, std::span<double> values) const {
    context_.for_each_run(batch.rows, kRunRows, 50 * wanted.size(), [&](Range rows, size_t) {
      double* next = &values[rows.begin];
      for (const Wanted& each : wanted) {
        const auto folds = folds_.find(each.transform);
        const auto write = [&]<class Kind>(const Kind& kind) {
          const auto kind_of = [&](size_t i) -> const Kind& {
            if (folds == folds_.end()) return kind;
            const auto& by_fold = transforms_->out_of_fold.at(each.transform).by_fold;
            const size_t fold = folds->second[first_row + rows.begin + i];
            return fold < by_fold.size() ? std::get<Kind>(by_fold[fold]) : kind;
          };
          std::vector<ColumnView> inputs;
          for (const FeatureId id : kind.inputs.list())
            inputs.push_back(batch.columns[id - first_column]);
          evaluate<Kind>(inputs, rows, kind_of, {next, batch.rows, each.outputs});
        };
        std::visit(write, transform(each));
        next += each.outputs.size() * batch.rows;
      }
    });
  }

  Context& context_;
  const std::unique_ptr<TableSource> inputs_;
  const size_t input_count_;
  const std::shared_ptr<const Transforms> transforms_;
  std::map<size_t, SharedArray<uint8_t>> folds_;  // as in OutOfFold, for these rows
};

class WidenedTable final : public Table {
 public:
  WidenedTable(Context& context, std::shared_ptr<Table> inputs, Transforms transforms)
      : context_(context),
        inputs_(std::move(inputs)),
        transforms_(std::make_shared<const Transforms>(std::move(transforms))) {}

  Schema columns() override { return inputs_->columns(); }

  void summarize(const RowMask& rows, SchemaBuilder& builder) override {
    inputs_->summarize(rows, builder);
  }

  Schema widen(Schema inputs) const override {
    return transforms_->derived.widen(std::move(inputs));
  }

  // A schema of the input columns alone gets only those.
  std::unique_ptr<TableSource> read(const RowMask& rows, const Schema& schema,
                                    const std::vector<bool>& any_kind) override {
    if (schema.derived.empty()) return inputs_->read(rows, schema, any_kind);
    const size_t count = schema.input_count();
    std::vector<bool> of_inputs = any_kind;
    of_inputs.resize(any_kind.empty() ? 0 : count);
    return std::make_unique<WidenedSource>(context_,
                                           inputs_->read(rows, without_derived(schema), of_inputs),
                                           count, transforms_, rows);
  }

  std::optional<TimeZone> time_zone(FeatureId id) override { return inputs_->time_zone(id); }

 private:
  Context& context_;
  const std::shared_ptr<Table> inputs_;
  const std::shared_ptr<const Transforms> transforms_;
};

// Each feature's number once only the transforms in `derived` are left, or kNone. It is empty
// unless the bins have them all, in that order.
std::vector<FeatureId> numbers_among(const Dataset& bins, const DerivedColumns& derived) {
  std::vector<FeatureId> numbers(bins.binning->schema.input_count());
  std::iota(numbers.begin(), numbers.end(), 0);
  auto next = static_cast<FeatureId>(numbers.size());
  std::span<const Transform> left = derived.transforms();
  for (const Transform& own : bins.derived.transforms()) {
    const bool is_kept = !left.empty() && left[0] == own;
    if (is_kept) left = left.subspan(1);
    for (uint32_t k = 0; k < width_of(own); ++k) numbers.push_back(is_kept ? next++ : kNone);
  }
  return left.empty() ? numbers : std::vector<FeatureId>();
}

}  // namespace

std::shared_ptr<Table> widened_table(Context& context, std::shared_ptr<Table> inputs,
                                     DerivedColumns derived,
                                     std::map<size_t, OutOfFold> out_of_fold) {
  if (derived.empty()) return inputs;
  return std::make_shared<WidenedTable>(context, std::move(inputs),
                                        Transforms{std::move(derived), std::move(out_of_fold)});
}

std::shared_ptr<const Dataset> with_transforms(std::shared_ptr<const Dataset> bins,
                                               const DerivedColumns& derived) {
  if (bins->derived == derived) return bins;
  const std::vector<FeatureId> numbers = numbers_among(*bins, derived);
  if (numbers.empty()) return nullptr;
  const Binning& all = *bins->binning;
  const auto binning = std::make_shared<Binning>();
  binning->schema = derived.widen(without_derived(all.schema));
  std::vector<ColumnId> kept;
  for (ColumnId id = 0; id < all.columns.size(); ++id) {
    const FeatureId number = numbers[all.columns[id].feature];
    if (number == kNone) continue;
    binning->columns.emplace_back(all.columns[id]).feature = number;
    kept.push_back(id);
  }
  const auto table = std::make_shared<BinTable>(*bins->table, *binning);
  table->copy_columns(*bins->table, kept);
  const auto fewer = std::make_shared<Dataset>(*bins);
  fewer->binning = binning, fewer->table = table, fewer->derived = derived;
  return fewer;
}

}  // namespace sapwood::train
