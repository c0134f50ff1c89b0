#include "tree_arrays.hpp"

#include <cmath>

#include "base/error.hpp"
#include "classic/growing_tree.hpp"

namespace sapwood::python {
namespace {

py::dict arrays_of(const Notes& notes) {
  py::dict arrays;
  for (const auto& [name, values] : notes) arrays[name.c_str()] = array_of(values);
  return arrays;
}

// Each node's number in a depth-first walk that visits a parent before its children.
std::vector<NodeId> preorder(Tree::Items<Node> nodes) {
  std::vector<NodeId> numbers(nodes.size()), pending{0};
  for (NodeId next = 0; !pending.empty(); ++next) {
    const Node& node = nodes[pending.back()];
    numbers[pending.back()] = next;
    pending.pop_back();
    for (uint32_t branch = node.children; branch-- > 0;) {
      pending.push_back(node.first_child + branch);
    }
  }
  return numbers;
}

std::vector<uint32_t> depths(Tree::Items<Node> nodes) {
  std::vector<uint32_t> depth(nodes.size());
  for (NodeId id = 0; id < nodes.size(); ++id) {
    std::fill_n(depth.begin() + nodes[id].first_child, nodes[id].children, depth[id] + 1);
  }
  return depth;
}

void add_values(py::dict& arrays, const Tree& tree) {
  std::vector<int64_t> starts{0};
  std::vector<NodeValue> values;
  for (NodeId id = 0; id < tree.nodes().size(); ++id) {
    tree.for_each_value(id, [&](uint32_t k, double value) { values.push_back({k, value}); });
    starts.push_back(std::ssize(values));
  }
  arrays["value_starts"] = array_of(starts);
  arrays["value_outputs"] = array_of(values, &NodeValue::output);
  arrays["values"] = array_of(values, &NodeValue::value);
}

void add_rules(py::dict& arrays, const Tree& tree) {
  const auto rules = tree.rules();
  std::vector<double> thresholds;
  std::vector<uint32_t> words;
  const auto append = [](auto& all, auto some) { all.insert(all.end(), some.begin(), some.end()); };
  for (const Rule& rule : rules) {
    uses_thresholds(rule.kind) ? append(thresholds, tree.thresholds(rule))
                               : append(words, tree.level_words(rule));
  }
  arrays["rule_feature"] = array_of(rules, &Rule::feature);
  arrays["rule_kind"] = array_of(rules, [](const Rule& rule) { return uint8_t(rule.kind); });
  arrays["rule_first"] = array_of(rules, &Rule::first);
  arrays["rule_size"] = array_of(rules, &Rule::count);
  arrays["thresholds"] = array_of(thresholds);
  arrays["level_words"] = array_of(words);
}

template <class T>
std::vector<T> by_node(const py::handle& given, size_t size) {
  const auto array = given.cast<py::array_t<T, py::array::c_style | py::array::forcecast>>();
  if (static_cast<size_t>(array.size()) != size) fail("a tree's arrays differ in length.");
  return {array.data(), array.data() + size};
}

// The nodes that can be reached from node 0.
std::vector<size_t> breadth_first(std::span<const int64_t> left, std::span<const int64_t> right) {
  if (left.empty()) fail("a tree has no nodes.");
  std::vector<size_t> order{0};
  std::vector<bool> reached(left.size());
  for (size_t i = 0; i < order.size(); ++i) {
    const size_t id = order[i];
    if (id >= left.size() || reached[id]) fail("a tree's nodes do not form a tree.");
    reached[id] = true;
    if (left[id] >= 0) order.insert(order.end(), {size_t(left[id]), size_t(right[id])});
  }
  return order;
}

}  // namespace

Tree binary_tree_of(const py::dict& arrays, const Schema& schema) {
  const size_t size = py::len(arrays["left"]), width = arrays["width"].cast<uint32_t>();
  const auto left = by_node<int64_t>(arrays["left"], size);
  const auto right = by_node<int64_t>(arrays["right"], size);
  const auto features = by_node<int64_t>(arrays["feature"], size);
  const auto thresholds = by_node<double>(arrays["threshold"], size);
  const auto missing_left = by_node<uint8_t>(arrays["missing_left"], size);
  const auto rows = by_node<uint32_t>(arrays["rows"], size);
  const auto weights = by_node<double>(arrays["weight"], size);
  const auto gains = by_node<double>(arrays["gain"], size);
  auto values = by_node<double>(arrays["values"], size * width);
  const auto subsets = arrays["subsets"].cast<std::map<size_t, std::vector<uint32_t>>>();
  const std::vector<size_t> order = breadth_first(left, right);

  for (size_t i = order.size(); width == 1 && i-- > 0;) {
    const size_t id = order[i], a = size_t(left[id]), b = size_t(right[id]);
    if (left[id] < 0 || !std::isnan(values[id])) continue;
    const double total = weights[a] + weights[b];
    values[id] = std::lerp(values[a], values[b], total > 0 ? weights[b] / total : 0.5);
  }
  Tree tree(arrays["first_output"].cast<uint32_t>(), static_cast<uint32_t>(width));
  for (const size_t id : order) {
    tree.add_node({rows[id], weights[id], gains[id]}, std::span(values).subspan(id * width, width));
    if (left[id] < 0) continue;
    if (size_t(features[id]) >= schema.features.size())
      fail("a tree splits on a column that the model lacks.");
    const auto feature = static_cast<FeatureId>(features[id]);
    tree.branch(2, missing_left[id] ? 0 : 1);
    if (const auto subset = subsets.find(id); subset != subsets.end()) {
      tree.add_rule(feature, missing_left[id] ? RuleKind::kRightSubset : RuleKind::kLeftSubset,
                    subset->second);
    } else {
      tree.add_rule(feature, RuleKind::kThresholds, std::span(&thresholds[id], 1));
    }
  }
  for (const auto& [name, given] : arrays["node_notes"].cast<py::dict>()) {
    const auto numbers = by_node<double>(given, size);
    NarrowReals& note = tree.node_notes[name.cast<std::string>()];
    for (const size_t id : order) note.push_back(numbers[id]);
  }
  return tree;
}

Contiguous<py::ssize_t> in_preorder(const Model& model, const Contiguous<int32_t>& leaves) {
  Contiguous<py::ssize_t> numbered({leaves.shape(0), leaves.shape(1)});
  const auto in = leaves.unchecked<2>();
  auto out = numbered.mutable_unchecked<2>();
  std::vector<const Tree*> trees;
  for (const Tree& tree : model.trees) trees.push_back(&tree);
  for (const Part& part : model.last_parts()) {
    for (const Tree& tree : part.model->trees) trees.push_back(&tree);
  }
  for (py::ssize_t tree = 0; tree < in.shape(1); ++tree) {
    const std::vector<NodeId> numbers = preorder(trees.at(tree)->nodes());
    for (py::ssize_t row = 0; row < in.shape(0); ++row) out(row, tree) = numbers.at(in(row, tree));
  }
  return numbered;
}

py::tuple preorder_numbers(const Model& model) {
  std::vector<py::ssize_t> numbers, starts;
  for (const Tree& tree : model.trees) {
    starts.push_back(std::ssize(numbers));
    for (const NodeId number : preorder(tree.nodes())) numbers.push_back(number);
  }
  return py::make_tuple(array_of(numbers), array_of(starts));
}

py::dict arrays_of(const Tree& tree) {
  const auto nodes = tree.nodes();
  py::dict arrays;
  arrays["first_output"] = tree.first_output();
  arrays["width"] = tree.width();
  arrays["preorder"] = array_of(preorder(nodes));
  arrays["depth"] = array_of(depths(nodes));
  arrays["first_child"] = array_of(nodes, &Node::first_child);
  arrays["children"] = array_of(nodes, &Node::children);
  arrays["first_rule"] = array_of(nodes, &Node::first_rule);
  arrays["rule_count"] = array_of(nodes, &Node::rule_count);
  arrays["unplaced"] = array_of(nodes, &Node::unplaced);
  arrays["rows"] = array_of(nodes, [](const Node& node) { return node.facts.rows; });
  arrays["weight"] = array_of(nodes, [](const Node& node) { return node.facts.weight; });
  arrays["gain"] = array_of(nodes, [](const Node& node) { return node.facts.gain; });
  add_values(arrays, tree);
  add_rules(arrays, tree);
  arrays["node_notes"] = arrays_of(tree.node_notes);
  if (tree.node_notes.contains(kSawMissingNote)) {
    arrays["node_notes"][kImpurityNote] = array_of(impurities_of(tree));
  }
  arrays["rule_notes"] = arrays_of(tree.rule_notes);
  return arrays;
}

py::dict assembly_of(const Model& model) {
  py::list transforms, parts;
  const auto describe = [&](const auto& kind) {
    py::dict arrays;
    kind.for_each_array(kind, [&](const char* name, const auto& x) { arrays[name] = array_of(x); });
    transforms.append(py::make_tuple(kind.kName, kind.inputs.list(), kind.width(), arrays));
  };
  for (const Transform& transform : model.derived.transforms()) std::visit(describe, transform);
  for (const Part& part : model.parts) {
    parts.append(py::make_tuple(part.inputs, part.windows.offsets, part.windows.pools));
  }
  py::dict fields;
  fields["link"] = static_cast<int>(model.link);
  fields["blend"] = static_cast<int>(model.blend);
  fields["transforms"] = transforms;
  fields["parts"] = parts;
  fields["averaged_parts"] = model.averaged_parts;
  return fields;
}

}  // namespace sapwood::python
