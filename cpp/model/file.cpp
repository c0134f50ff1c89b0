#include "model/file.hpp"

#include "base/files.hpp"
#include "model/envelope.hpp"
#include "model/fields.hpp"

namespace sapwood {
namespace {

constexpr Envelope kEnvelope{{"SAPWOOD\0", 8}, "model", kFormatVersion};

using sapwood::write;

void write(ByteWriter& out, const Notes& notes) {
  History series;
  for (const auto& [name, values] : notes) series[name] = values.expanded();
  write(out, series);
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

// A scale is saved without its schema, which is the `owner`'s. A transform that the owner has too
// is saved as its place there, plus 1.
void write_scale(ByteWriter& out, const FrozenModel& scale, const Model& owner) {
  out.array<double>(scale ? scale->base_scores : std::vector<double>());
  if (!scale) return;
  out.count(scale->trees.size());
  for (const Tree& tree : scale->trees) write(out, tree);
  out.count(scale->derived.transforms().size());
  const std::span<const Transform> shared = owner.derived.transforms();
  auto next = shared.begin();
  for (const Transform& transform : scale->derived.transforms()) {
    const auto found = std::find(next, shared.end(), transform);
    if (found == shared.end()) {
      out.count(0), write(out, transform);
    } else {
      next = found + 1;
      out.count(next - shared.begin());
    }
  }
}

FrozenModel read_scale(ByteReader& in, uint32_t version, const Model& owner) {
  Model scale;
  scale.base_scores = in.array<double>();
  if (scale.base_scores.empty()) return nullptr;
  scale.schema = owner.schema;
  scale.link = Link::kExponential;
  for (uint32_t left = in.count(); left > 0; --left) scale.trees.push_back(read_tree(in, version));
  const std::span<const Transform> shared = owner.derived.transforms();
  for (uint32_t left = in.count(), last = 0; left > 0; --left) {
    const uint32_t place = in.count();
    // The places ascend, so that a small file cannot ask for many copies of a large transform.
    if (place > 0 && (place <= std::exchange(last, place) || place > shared.size()))
      fail("its calibration names a transform that it lacks.");
    scale.derived.add(place > 0 ? shared[place - 1] : read_transform(in));
  }
  return freeze(std::move(scale));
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
  write(out, model.derived);
  write(out, model.calibration.bands);
  write(out, model.findings);
  write_scale(out, model.calibration.scale, model);
  write(out, model.known_calibration.bands);
  write_scale(out, model.known_calibration.scale, model);
}

FrozenModel read_model(ByteReader& in, uint32_t version, size_t depth) {
  if (depth > kDeepestParts) fail("its parts are nested too deep.");
  Model model;
  model.family = in.string();
  model.settings = read_settings(in);
  if (version <= 4 && depth == 0) model.settings[kFirstFormatSetting] = int64_t{version};
  model.schema = version > 4 ? read_schema(in) : read_unmarked_schema(in);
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
  if (version > 3) model.derived = read_derived_columns(in);
  if (version > 3) model.calibration.bands = read_error_bands(in);
  if (version > 5) {
    model.findings = read_settings(in);
    model.calibration.scale = read_scale(in, version, model);
    model.known_calibration = {read_error_bands(in), read_scale(in, version, model)};
  }
  return freeze(std::move(model));
}

}  // namespace

std::string to_bytes(const Model& model) {
  return kEnvelope.seal([&](ByteWriter& out) { write(out, model); });
}

FrozenModel from_bytes(std::string_view bytes) {
  FrozenModel model;
  kEnvelope.open(bytes,
                 [&](ByteReader& in, uint32_t version) { model = read_model(in, version, 0); });
  return model;
}

std::string trees_to_bytes(std::span<const Tree> trees) {
  ByteWriter out;
  for (const Tree& tree : trees) write(out, tree);
  return std::move(out.bytes());
}

std::vector<Tree> trees_from_bytes(std::string_view bytes) {
  std::vector<Tree> trees;
  for (ByteReader in(bytes); !in.at_end();) trees.push_back(read_tree(in, kFormatVersion));
  return trees;
}

void save(const Model& model, const std::filesystem::path& path) {
  write_file_atomically(path, to_bytes(model));
}

FrozenModel load(const std::filesystem::path& path) { return from_bytes(kEnvelope.bytes_of(path)); }

}  // namespace sapwood
