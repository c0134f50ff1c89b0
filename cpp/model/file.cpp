#include "model/file.hpp"

#include <array>

#include "base/files.hpp"
#include "model/bytes.hpp"

namespace sapwood {
namespace {

constexpr std::string_view kMagic{"SAPWOOD\0", 8};
constexpr size_t kLengthAt = kMagic.size() + sizeof(uint32_t);
constexpr size_t kHeaderBytes = kLengthAt + sizeof(uint64_t);
constexpr size_t kChecksumBytes = sizeof(uint32_t);

// The CRC-32 of zlib and PNG.
uint32_t checksum(std::string_view bytes) {
  static constexpr auto kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t crc = byte;
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
      table[byte] = crc;
    }
    return table;
  }();
  uint32_t crc = ~uint32_t{0};
  for (const char byte : bytes) crc = crc >> 8 ^ kTable[(crc ^ static_cast<uint8_t>(byte)) & 0xff];
  return ~crc;
}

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

void write(ByteWriter& out, const History& history) {
  out.count(history.size());
  for (const auto& [name, values] : history) {
    out.string(name);
    out.array<double>(values);
  }
}

void write(ByteWriter& out, const Notes& notes) {
  History series;
  for (const auto& [name, figures] : notes) series[name] = figures.expanded();
  write(out, series);
}

// A model's history, or a tree's notes.
template <class Series>
Series read_series(ByteReader& in) {
  Series series;
  for (uint32_t left = in.count(); left > 0; --left) {
    auto& values = series[in.string()];
    values = typename Series::mapped_type(in.array<double>());
  }
  return series;
}

void write_values(ByteWriter& out, const Tree& tree, NodeId id) {
  if (tree.width() == 1) return out.fixed(tree.value(id));
  size_t count = 0;
  tree.for_each_value(id, [&](uint32_t, double) { ++count; });
  out.count(count);
  tree.for_each_value(id, [&](uint32_t output, double value) {
    out.count(output);
    out.fixed(value);
  });
}

std::vector<NodeValue> read_listed_values(ByteReader& in) {
  std::vector<NodeValue> values;
  for (uint32_t left = in.count(); left > 0; --left) {
    values.push_back({in.count(), in.fixed<double>()});
  }
  return values;
}

// Adding 2 wraps the two special values of `unplaced` round to the shortest counts.
constexpr uint32_t kUnplacedShift = 2;

void write(ByteWriter& out, const Tree& tree) {
  out.count(tree.first_output());
  out.count(tree.width());
  out.count(tree.nodes().size());
  for (NodeId id = 0; id < tree.nodes().size(); ++id) {
    const Node& node = tree.nodes()[id];
    out.count(node.children);
    out.count(node.facts.rows);
    out.fixed(node.facts.weight);
    if (!node.is_leaf()) out.fixed(node.facts.gain);
    write_values(out, tree, id);
    if (node.is_leaf()) continue;
    out.count(node.unplaced + kUnplacedShift);
    out.count(node.rule_count);
    for (const Rule& rule : tree.rules(node)) {
      out.count(rule.feature);
      out.fixed(rule.kind);
      uses_thresholds(rule.kind) ? out.array(tree.thresholds(rule))
                                 : out.array(tree.level_words(rule));
    }
  }
  write(out, tree.node_notes);
  write(out, tree.rule_notes);
}

Tree read_tree(ByteReader& in, uint32_t version) {
  Tree tree{in.count(), in.count()};
  for (uint32_t nodes = in.count(); nodes > 0; --nodes) {
    const uint32_t children = in.count();
    const NodeFacts facts{in.count(), in.fixed<double>(), children > 0 ? in.fixed<double>() : 0};
    version == 1 || tree.width() == 1 ? tree.add_node(facts, in.array<double>(tree.width()))
                                      : tree.add_node(facts, read_listed_values(in));
    if (children == 0) continue;
    tree.branch(children, in.count() - kUnplacedShift);
    for (uint32_t rules = in.count(); rules > 0; --rules) {
      const FeatureId feature = in.count();
      const RuleKind kind = in.choice(kLastRuleKind);
      uses_thresholds(kind) ? tree.add_rule(feature, kind, in.array<double>())
                            : tree.add_rule(feature, kind, in.array<uint32_t>());
    }
  }
  if (version > 1) {
    tree.node_notes = read_series<Notes>(in);
    tree.rule_notes = read_series<Notes>(in);
  }
  tree.shrink_to_fit();
  return tree;
}

void write(ByteWriter& out, const Model& model) {
  out.string(model.family);
  write(out, model.settings);
  write(out, model.schema);
  out.count(model.classes.size());
  for (const Classes& target : model.classes) {
    out.strings(target.labels);
    out.string(target.type);
  }
  out.fixed(model.link);
  out.array<double>(model.base_scores);
  out.count(model.trees.size());
  for (const Tree& tree : model.trees) write(out, tree);
  write(out, model.history);
  out.fixed(model.blend);
  out.array<double>(model.tree_weights);
  out.array<double>(model.slopes);
  out.count(model.parts.size());
  for (const Part& part : model.parts) {
    write(out, *part.model);
    out.array<uint32_t>(part.inputs);
    out.array<uint32_t>(part.windows.offsets);
    out.array<uint32_t>(part.windows.pools);
  }
  out.count(model.averaged_parts);
}

FrozenModel read_model(ByteReader& in, uint32_t version, size_t depth) {
  if (depth > kDeepestParts) fail("its parts are nested too deep.");
  Model model;
  model.family = in.string();
  model.settings = read_settings(in);
  model.schema = read_schema(in);
  for (uint32_t left = version == 1 ? 1 : in.count(); left > 0; --left) {
    model.classes.push_back({in.strings(), in.string()});
  }
  if (version == 1 && model.classes[0].labels.empty()) model.classes.clear();
  model.link = in.choice(kLastLink);
  model.base_scores = in.array<double>();
  for (uint32_t left = in.count(); left > 0; --left) model.trees.push_back(read_tree(in, version));
  model.history = read_series<History>(in);
  if (version > 1) {
    model.blend = in.choice(kLastBlend);
    model.tree_weights = in.array<double>();
    model.slopes = in.array<double>();
    for (uint32_t left = in.count(); left > 0; --left) {
      model.parts.push_back({read_model(in, version, depth + 1),
                             in.array<uint32_t>(),
                             {in.array<uint32_t>(), in.array<uint32_t>()}});
    }
    model.averaged_parts = in.count();
  }
  return freeze(std::move(model));
}

// Checks what the first bytes of a file of `size` bytes say about it. Returns its version.
uint32_t check_header(std::string_view header, uint64_t size) {
  if (size == 0 || !kMagic.starts_with(header.substr(0, kMagic.size()))) {
    fail("this is not a Sapwood model file.");
  }
  if (size < kHeaderBytes + kChecksumBytes) fail("the model file is damaged: it is cut short.");
  ByteReader in(header.substr(kMagic.size()));
  const auto version = in.fixed<uint32_t>();
  if (version == 0 || version > kFormatVersion) {
    fail("the model file has format version ", version, ", and this Sapwood reads up to ",
         kFormatVersion, ". Upgrade Sapwood; if it is the newest, the file is damaged.");
  }
  if (const auto length = in.fixed<uint64_t>(); length != size) {
    fail("the model file is damaged: it should have ", length, " bytes, and has ", size, ".");
  }
  return version;
}

}  // namespace

std::string to_bytes(const Model& model) {
  ByteWriter out;
  out.bytes() = kMagic;
  out.fixed(kFormatVersion);
  out.fixed<uint64_t>(0);  // the length, once it is known
  write(out, model);
  const uint64_t length = out.bytes().size() + kChecksumBytes;
  std::memcpy(&out.bytes()[kLengthAt], &length, sizeof length);
  out.fixed(checksum(out.bytes()));
  return std::move(out.bytes());
}

FrozenModel from_bytes(std::string_view bytes) {
  const uint32_t version = check_header(bytes, bytes.size());
  const std::string_view summed = bytes.substr(0, bytes.size() - kChecksumBytes);
  try {
    if (checksum(summed) != ByteReader(bytes.substr(summed.size())).fixed<uint32_t>()) {
      fail("its checksum does not match.");
    }
    ByteReader in(summed.substr(kHeaderBytes));
    FrozenModel model = read_model(in, version, 0);
    if (!in.at_end()) fail("it has bytes to spare.");
    return model;
  } catch (const InvalidInput& fault) {
    fail("the model file is damaged: ", fault.what());
  }
}

void save(const Model& model, const std::filesystem::path& path) {
  write_file_atomically(path, to_bytes(model));
}

FrozenModel load(const std::filesystem::path& path) {
  const std::string header = read_file(path, kHeaderBytes);
  const uint64_t size = std::filesystem::file_size(path);
  check_header(header, size);  // a large file of another kind is refused unread
  return from_bytes(read_file(path, size));
}

}  // namespace sapwood
