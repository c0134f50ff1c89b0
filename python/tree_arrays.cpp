#include "tree_arrays.hpp"

#include "classic/draft.hpp"

namespace sapwood::python {
namespace {

py::dict arrays_of(const Notes& notes) {
  py::dict arrays;
  for (const auto& [name, figures] : notes) arrays[name.c_str()] = array_of(figures);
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

}  // namespace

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
  py::list statistics, parts;
  for (const Statistics& own : model.statistics) {
    const py::object second = own.is_pair() ? py::cast(own.second) : py::none();
    statistics.append(py::make_tuple(own.first, second, array_of(own.starts),
                                     array_of(own.second_codes), array_of(own.figures)));
  }
  for (const Part& part : model.parts) {
    parts.append(py::make_tuple(part.inputs, part.windows.offsets, part.windows.pools));
  }
  py::dict fields;
  fields["link"] = static_cast<int>(model.link);
  fields["blend"] = static_cast<int>(model.blend);
  fields["statistics"] = statistics;
  fields["parts"] = parts;
  fields["averaged_parts"] = model.averaged_parts;
  return fields;
}

}  // namespace sapwood::python
