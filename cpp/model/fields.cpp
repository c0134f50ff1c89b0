#include "model/fields.hpp"

namespace sapwood {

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
  for (const Feature& feature : schema.features) {
    out.string(feature.name);
    out.fixed(feature.kind);
    out.fixed(feature.origin);
    out.strings(feature.levels);
  }
}

Schema read_schema(ByteReader& in) {
  Schema schema;
  schema.named = in.choice(true);
  for (uint32_t left = in.count(); left > 0; --left) {
    schema.features.push_back(
        {in.string(), in.choice(kLastColumnKind), in.fixed<double>(), in.strings()});
  }
  return schema;
}

}  // namespace sapwood
