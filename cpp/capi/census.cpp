#include "capi/census.hpp"

#include <algorithm>

namespace sapwood::capi {
namespace {

// What some workers have found in one column.
struct Facts {
  ColumnKind kind;
  size_t witness;  // the first of them on which it has values, or kNone
  std::vector<Level> levels;

  void write(ByteWriter& out) const {
    out.fixed(kind);
    out.count(witness);
    out.count(levels.size());
    for (const Level& level : levels)
      out.fixed(level.nearest), out.fixed(level.excess), out.string(level.name);
  }

  void merge(ByteReader& in) {
    const ColumnKind their_kind = in.choice(kLastColumnKind);
    const size_t their_witness = in.count();
    if (their_witness <= witness) kind = their_kind, witness = their_witness;
    for (uint32_t left = in.count(); left > 0; --left)
      levels.push_back({in.fixed<double>(), in.fixed<int64_t>(), in.string()});
  }
};

void merge_workers(Communicator& workers, std::vector<Facts>& facts) {
  if (workers.size() == 1) return;
  ByteWriter out;
  for (const Facts& own : facts) own.write(out);
  const std::vector<Message> all = workers.allgather_messages(std::move(out.bytes()));
  // From the last to the first, so that worker 0 gives the kind of a column that has no values.
  for (size_t rank = all.size(); rank-- > 0;) {
    ByteReader in(all[rank]);
    for (Facts& column : facts) column.merge(in);
  }
}

constexpr int64_t bit(ValueType type) { return int64_t{1} << static_cast<int>(type); }

// As NumPy joins types: the integers stay exact if one type holds them all.
ValueType common_form(int64_t types) {
  using enum ValueType;
  constexpr int64_t kNarrowSigned = bit(kInt8) | bit(kInt16) | bit(kInt32);
  if (types & bit(kTicks)) return kTicks;
  if (types & (bit(kFloat32) | bit(kFloat64))) return kFloat64;
  if (types & bit(kUInt64)) return types & (kNarrowSigned | bit(kInt64)) ? kFloat64 : kUInt64;
  return types & bit(kInt64) ? kInt64 : kFloat64;
}

}  // namespace

std::vector<Feature> census(Communicator& workers, std::span<const Column> columns, size_t rows) {
  std::vector<Facts> facts;
  std::vector<uint8_t> is_filled;
  for (const Column& column : columns) {
    const bool has_levels = is_categorical(column.kind);
    std::vector<Level> levels = has_levels ? levels_seen(column, rows) : std::vector<Level>();
    is_filled.push_back(has_levels ? !levels.empty() : has_values(column.cells.view, rows));
    facts.push_back({column.kind, is_filled.back() ? workers.rank() : kNone, std::move(levels)});
  }
  merge_workers(workers, facts);

  std::vector<Feature> features;
  for (size_t i = 0; i < columns.size(); ++i) {
    auto& [kind, witness, levels] = facts[i];
    Feature feature{columns[i].name.value_or(plain_name(i)), kind};
    if (is_filled[i] && columns[i].kind != kind) {
      fail("column '", feature.name, "' holds ", phrase(columns[i].kind), " here, but ",
           phrase(kind), " on worker ", witness, ". Give it one kind throughout.");
    }
    std::ranges::sort(levels);
    for (Level& level : levels) {
      if (feature.levels.empty() || feature.levels.back() != level.name)
        feature.levels.push_back(std::move(level.name));
    }
    features.push_back(std::move(feature));
  }
  return features;
}

std::vector<ValueType> common_forms(Communicator& workers, const TableView& table) {
  std::vector<int64_t> types;
  for (const ColumnView& view : table.columns)
    types.push_back(has_values(view, table.rows) ? bit(view.type) : 0);
  const std::vector<int64_t> all = workers.allgather(types);
  for (size_t i = 0; i < all.size(); ++i) types[i % types.size()] |= all[i];
  std::vector<ValueType> forms(types.size());
  std::ranges::transform(types, forms.begin(), common_form);
  return forms;
}

}  // namespace sapwood::capi
