#include "model/fields.hpp"

namespace sapwood {
namespace {

// The first byte of a feature. Nothing follows that of a plain one.
enum class Mark : uint8_t { kPlain = 0, kUnordered = 1, kOrdered = 2, kWithDateOrder = 3 };

Mark mark_of(const Feature& feature) {
  if (feature.date_order != DateOrder::kUnknown) return Mark::kWithDateOrder;
  return feature.ordered ? Mark::kOrdered : Mark::kUnordered;
}

Feature read_feature(ByteReader& in, Mark mark) {
  return {in.string(),
          in.choice(kLastColumnKind),
          in.fixed<double>(),
          in.strings(),
          mark == Mark::kOrdered,
          mark == Mark::kWithDateOrder ? in.choice(DateOrder::kYearFirst) : DateOrder::kUnknown};
}

// A transform of any kind but the first starts with this count, which is no column's number, and
// then its kind. Target statistics, the first kind, have been saved with no tag since version 4.
constexpr uint32_t kKindFollows = kNone;

}  // namespace

void write(ByteWriter& out, const Parameters& settings) {
  out.count(settings.size());
  for (const auto& [name, value] : settings) {
    out.string(name);
    out.fixed(static_cast<uint8_t>(value.index()));
    if (const auto* flag = std::get_if<bool>(&value)) out.fixed<uint8_t>(*flag);
    if (const auto* integer = std::get_if<int64_t>(&value)) out.fixed(*integer);
    if (const auto* real = std::get_if<double>(&value)) out.fixed(*real);
    if (const auto* word = std::get_if<std::string>(&value)) out.string(*word);
  }
}

Parameters read_settings(ByteReader& in) {
  Parameters settings;
  for (uint32_t left = in.count(); left > 0; --left) {
    Value& value = settings[in.string()];
    const size_t type = in.choice(std::variant_size_v<Value> - 1);
    if (type == 1) value = in.choice(true);
    if (type == 2) value = in.fixed<int64_t>();
    if (type == 3) value = in.fixed<double>();
    if (type == 4) value = in.string();
  }
  return settings;
}

void write(ByteWriter& out, const Schema& schema) {
  out.fixed<uint8_t>(schema.named);
  out.count(schema.features.size());
  for (size_t id = 0; id < schema.features.size(); ++id) {
    const Feature& feature = schema.features[id];
    const bool is_plain = schema.is_plain(id) && !is_empty_origin(feature.origin);
    out.fixed(is_plain ? Mark::kPlain : mark_of(feature));
    if (is_plain) continue;
    out.string(feature.name);
    out.fixed(feature.kind);
    out.fixed(feature.origin);
    out.strings(feature.levels);
    if (mark_of(feature) == Mark::kWithDateOrder) out.fixed(feature.date_order);
  }
}

Schema read_schema(ByteReader& in) {
  Schema schema;
  schema.named = in.choice(true);
  for (uint32_t left = in.count(); left > 0; --left) {
    const Mark mark = in.choice(Mark::kWithDateOrder);
    if (mark == Mark::kPlain && schema.named) fail("a column lacks its name.");
    mark == Mark::kPlain ? schema.add_plain(1) : schema.features.push_back(read_feature(in, mark));
  }
  return schema;
}

Schema read_unmarked_schema(ByteReader& in) {
  Schema schema;
  schema.named = in.choice(true);
  for (uint32_t left = in.count(); left > 0; --left)
    schema.features.push_back(read_feature(in, Mark::kUnordered));
  return schema;
}

void write(ByteWriter& out, const Transform& transform) {
  if (transform.index() > 0) {
    out.count(kKindFollows);
    out.fixed(static_cast<uint8_t>(transform.index()));
  }
  out.count(inputs_of(transform).first);
  out.count(inputs_of(transform).second + 1);
  const auto write_array = [&]<class T>(const char*, const std::vector<T>& array) {
    static_assert(std::is_arithmetic_v<T>);
    out.array<T>(array);
  };
  std::visit([&](const auto& kind) { kind.for_each_array(kind, write_array); }, transform);
}

Transform read_transform(ByteReader& in) {
  const uint32_t lead = in.count();
  const bool is_tagged = lead == kKindFollows;
  Transform transform = AllTransforms::make(is_tagged ? in.choice(AllTransforms::kLast) : 0);
  const auto read = [&](auto& kind) {
    kind.inputs = {is_tagged ? in.count() : lead, in.count() - 1};
    kind.for_each_array(
        kind, [&]<class T>(const char*, std::vector<T>& array) { array = in.array<T>(); });
  };
  std::visit(read, transform);
  return transform;
}

void write(ByteWriter& out, const DerivedColumns& derived) {
  out.count(derived.transforms().size());
  for (const Transform& transform : derived.transforms()) write(out, transform);
}

DerivedColumns read_derived_columns(ByteReader& in) {
  DerivedColumns derived;
  for (uint32_t left = in.count(); left > 0; --left) derived.add(read_transform(in));
  return derived;
}

void write(ByteWriter& out, const History& history) {
  out.count(history.size());
  for (const auto& [name, values] : history) {
    out.string(name);
    out.array<double>(values);
  }
}

void write(ByteWriter& out, const std::vector<ErrorBand>& bands) {
  out.count(bands.size());
  for (const ErrorBand& band : bands) {
    out.count(band.output);
    out.fixed(band.top);
    out.array<double>(band.errors);
    out.array<double>(band.shares);
  }
}

std::vector<ErrorBand> read_error_bands(ByteReader& in) {
  std::vector<ErrorBand> bands;
  for (uint32_t left = in.count(); left > 0; --left)
    bands.push_back({in.count(), in.fixed<double>(), in.array<double>(), in.array<double>()});
  return bands;
}

}  // namespace sapwood
