#include "learn/dataset.hpp"

#include <numeric>

#include "base/random.hpp"
#include "learn/boost_settings.hpp"
#include "model/envelope.hpp"
#include "model/fields.hpp"

namespace sapwood {
namespace {

constexpr Envelope kEnvelope{{"SAPDATA\0", 8}, "dataset", kDatasetVersion};

// Those that may follow a target.
constexpr std::string_view kLaterVectors[] = {"sample_weight", "offset", "qid", "groups", "time"};

void require(bool holds, const char* what) {
  if (!holds) fail(what, " out of range or out of order.");
}

template <class Items>
bool ascends(const Items& items) {
  return std::ranges::adjacent_find(items, [](auto a, auto b) { return !(a < b); }) == items.end();
}

void write_bins(ByteWriter& out, const BinTable& table, ColumnId id) {
  const BinnedColumn& column = table.binning().columns[id];
  if (!column.is_sparse) {
    std::vector<uint8_t> scratch;
    for (size_t block = 0; block < table.blocks(); ++block) {
      out.bytes().append(reinterpret_cast<const char*>(table.bins(block, id, scratch)),
                         table.rows_of(block).size() * column.bin_bytes());
    }
    return;
  }
  out.count(table.sparse_entries(id).size());
  RowId next = 0;
  for (const auto [row, bin] : table.sparse_entries(id))
    out.count(row - std::exchange(next, row + 1)), out.count(bin);
}

void read_bins(ByteReader& in, BinTable& table, ColumnId id) {
  const BinnedColumn& column = table.binning().columns[id];
  if (column.is_sparse) {
    for (size_t left = in.count(), next = 0; left > 0; --left) {
      const size_t row = next + in.count(), bin = in.count();
      require(row < table.rows() && bin < column.bins() && bin != column.default_bin,
              "a column's rows are");
      table.sparse_entries(id).push_back({static_cast<RowId>(row), static_cast<BinId>(bin)});
      next = row + 1;
    }
    return;
  }
  for (size_t block = 0; block < table.blocks(); ++block) {
    const size_t rows = table.rows_of(block).size();
    std::vector<uint8_t> taken = in.array<uint8_t>(rows * column.bin_bytes());
    uint8_t* bins = taken.data();
    const size_t top = column.wide()
                           ? std::ranges::max(std::span(reinterpret_cast<BinId*>(bins), rows))
                           : std::ranges::max(std::span(bins, rows));
    require(top < column.bins(), "a column's bins are");
    table.put(block, id, bins);
  }
}

Binning read_binning(ByteReader& in, Schema schema) {
  Binning binning{std::move(schema), {}};
  for (size_t left = in.count(), least = 0; left > 0; --left) {
    BinnedColumn& column = binning.columns.emplace_back();
    column.feature = in.count();
    require(least <= column.feature && column.feature < binning.schema.features.size(),
            "the columns are");
    least = column.feature + size_t{1};
    const Feature& feature = binning.schema.features[column.feature];
    column.categorical = feature.splits_by_subset();
    if (column.categorical) {
      column.levels = in.array<LevelId>();
      require(ascends(column.levels) &&
                  (column.levels.empty() || column.levels.back() < feature.levels.size()),
              "a column's levels are");
    } else {
      column.cuts = in.array<double>();
      column.default_bin = in.count() - 1;
      column.is_sparse = in.choice(true);
      require(ascends(column.cuts) && (column.cuts.empty() || column.cuts.back() < kInfinity) &&
                  (column.default_bin == kNone ? !column.is_sparse
                                               : column.default_bin < column.bins()),
              "a column's cuts are");
    }
    require(column.bins() <= kMaxBins, "a column's bins are");
    index_column(column, feature);
  }
  return binning;
}

}  // namespace

std::string to_bytes(const Dataset& dataset) {
  if (dataset.table->on_disk()) {
    fail(
        "a Dataset from batches lives in its cache, and cannot be saved or pickled. Make it again "
        "from its source.");
  }
  return kEnvelope.seal([&](ByteWriter& out) {
    write(out, dataset.settings);
    out.count(dataset.table->rows());
    out.count(dataset.vectors.size());
    for (const auto& [name, labels, values] : dataset.vectors) {
      out.string(name), out.strings(labels.labels), out.string(labels.type);
      for (const double value : values) out.fixed(value);
    }
    write(out, dataset.named_columns);
    write(out, without_derived(dataset.binning->schema));
    write(out, dataset.transform_settings), write(out, dataset.derived);
    out.count(dataset.binning->columns.size());
    for (const BinnedColumn& column : dataset.binning->columns) {
      out.count(column.feature);
      column.categorical ? out.array<LevelId>(column.levels) : out.array<double>(column.cuts);
      if (!column.categorical)
        out.count(column.default_bin + 1), out.fixed<uint8_t>(column.is_sparse);
    }
    for (ColumnId id = 0; id < dataset.binning->columns.size(); ++id)
      write_bins(out, *dataset.table, id);
  });
}

Dataset dataset_from_bytes(Context& context, std::string_view bytes) {
  Dataset dataset;
  kEnvelope.open(bytes, [&](ByteReader& in, uint32_t version) {
    ParameterReader settings(read_settings(in));
    read_bin_options(settings);
    dataset.settings = settings.finish();
    const size_t rows = in.count();
    for (size_t left = in.count(); left > 0; --left) {
      dataset.vectors.push_back({in.string(), {in.strings(), in.string()}, in.array<double>(rows)});
      const std::string& name = dataset.vectors.back().name;
      require(
          name == "y" || (dataset.vectors.size() > 1 && std::ranges::count(kLaterVectors, name)),
          "the vectors are");
      const auto labels = static_cast<double>(dataset.vectors.back().labels.labels.size());
      const auto is_label = [&](double x) { return x >= 0 && x < labels; };
      require(labels == 0 || std::ranges::all_of(dataset.vectors.back().values, is_label),
              "some labels are");
    }
    require(rows > 0 && rows <= kMaxRows && !dataset.vectors.empty(), "the rows are");
    if (version > 2) dataset.named_columns = read_settings(in);
    Schema schema = version > 1 ? read_schema(in) : read_unmarked_schema(in);
    check_schema(schema);
    if (version > 2) {
      dataset.transform_settings = read_settings(in);
      dataset.derived = read_derived_columns(in);
      dataset.derived.check(schema);
      require(std::ranges::all_of(dataset.derived.transforms(), is_input_transform),
              "the transforms are");
      schema = dataset.derived.widen(std::move(schema));
    }
    dataset.binning = std::make_shared<Binning>(read_binning(in, std::move(schema)));
    // The bins must be in the file before they are given memory.
    ByteReader ahead = in;
    for (const BinnedColumn& column : dataset.binning->columns)
      ahead.take(column.is_sparse ? 0 : rows * column.bin_bytes());
    const auto table = std::make_shared<BinTable>(context, rows, *dataset.binning);
    for (ColumnId id = 0; id < dataset.binning->columns.size(); ++id) read_bins(in, *table, id);
    dataset.table = table;
  });
  return dataset;
}

Dataset load_dataset(Context& context, const std::filesystem::path& path) {
  return dataset_from_bytes(context, kEnvelope.bytes_of(path));
}

BinTable gather_table(Context& context, const BinTable& own) {
  const Binning& binning = own.binning();
  ByteWriter out;
  out.count(own.rows());
  for (ColumnId id = 0; id < binning.columns.size(); ++id) write_bins(out, own, id);
  std::deque<BinTable> tables;
  size_t most_rows = 0;
  for (const Message& message : context.communicator().allgather_messages(std::move(out.bytes()))) {
    ByteReader in(message);
    BinTable& table = tables.emplace_back(context, in.count(), binning);
    for (ColumnId id = 0; id < binning.columns.size(); ++id) read_bins(in, table, id);
    most_rows = std::max(most_rows, table.rows());
  }
  std::vector<RowId> rows(most_rows);
  std::iota(rows.begin(), rows.end(), 0);
  std::vector<BinTable::Selection> parts;
  for (const BinTable& table : tables) parts.push_back({&table, {rows.data(), table.rows()}});
  return {context, parts};
}

std::vector<uint64_t> row_hashes(const BinTable& table) {
  std::vector<uint8_t> scratch;
  std::vector<uint64_t> hashes(table.rows());
  for (ColumnId id = 0; id < table.binning().columns.size(); ++id) {
    const BinnedColumn& column = table.binning().columns[id];
    const auto add = [&](size_t row, BinId bin) {
      hashes[row] += mix((id + uint64_t{1}) << 16 | bin);
    };
    for (const auto [row, bin] : table.sparse_entries(id)) add(row, bin);
    for (size_t block = 0; block < table.blocks() && !column.is_sparse; ++block) {
      const uint8_t* bins = table.bins(block, id, scratch);
      const Range rows = table.rows_of(block);
      for (size_t i = 0; i < rows.size(); ++i) add(rows.begin + i, bin_at(bins, i, column.wide()));
    }
  }
  return hashes;
}

}  // namespace sapwood
