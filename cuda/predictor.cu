#include "block.cuh"
#include "features.cuh"
#include "model/link.hpp"
#include "predictor.cuh"

namespace sapwood::cuda {
namespace {

struct FlatNode {
  double number;  // a leaf's value, or a threshold
  NodeId left;    // within the tree; 0 for a leaf
  FeatureId feature;
  uint32_t first_word;  // of a subset
  uint32_t words;
  RuleKind kind;
  uint8_t unplaced;
};

struct FlatTree {
  size_t first_node;
  size_t first_word;
  uint32_t output;
};

// What a kernel needs to take a row through a tree.
struct Walker {
  FeatureReader features;
  const FlatTree* trees;
  uint32_t tree_count;
  const FlatNode* nodes;
  const uint32_t* words;

  __device__ uint32_t branch(const FlatTree& tree, const FlatNode& node, RowId row) const {
    const double value = features.value_of(node.feature, row);
    if (node.kind == RuleKind::kThresholds)
      return value == value ? node.number < value : node.unplaced;
    const LevelId level = level_of(value, size_t{node.words} * 32);
    const bool listed =
        level != kNone && (words[tree.first_word + node.first_word + level / 32] >> level % 32 & 1);
    return listed ? node.kind == RuleKind::kRightSubset : node.unplaced;
  }

  __device__ NodeId leaf(const FlatTree& tree, RowId row) const {
    const FlatNode* own = nodes + tree.first_node;
    NodeId id = 0;
    while (own[id].left != 0) id = own[id].left + branch(tree, own[id], row);
    return id;
  }
};

__global__ void sum_trees(RowPass pass, Walker walker, const double* base_scores, size_t width,
                          double* out) {
  pass.for_each([&](RowId row) {
    double score = base_scores[pass.layer()];
    for (uint32_t index = 0; index < walker.tree_count; ++index) {
      const FlatTree tree = walker.trees[index];
      if (tree.output != pass.layer()) continue;
      score += walker.nodes[tree.first_node + walker.leaf(tree, row)].number;
    }
    out[row * width + pass.layer()] = score;
  });
}

__global__ void link_scores(RowPass pass, Link link, size_t width, double* out) {
  pass.for_each([&](RowId row) { apply_link(link, out + row * width, width); });
}

__global__ void find_leaves(RowPass pass, Walker walker, NodeId* out) {
  const FlatTree tree = walker.trees[pass.layer()];
  pass.for_each(
      [&](RowId row) { out[size_t{row} * pass.layers + pass.layer()] = walker.leaf(tree, row); });
}

class UploadedModel {
 public:
  UploadedModel(const Model& model, const TableView& table) : features_(model) {
    require_columns(table.columns.size(), model.schema);
    if (model.blend != Blend::kSum || !model.slopes.empty() || !model.parts.empty()) {
      fail("a GPU predicts only with a sum of trees, as in boosting. Copy the table to the host.");
    }
    std::vector<FlatTree> trees;
    std::vector<FlatNode> nodes;
    std::vector<uint32_t> words;
    for (const Tree& tree : model.trees) {
      trees.push_back({nodes.size(), words.size(), tree.first_output()});
      flatten(tree, nodes, words);
    }
    walker_ = {features_.reader(table), trees_.assign(trees), static_cast<uint32_t>(trees.size()),
               nodes_.assign(nodes), words_.assign(words)};
  }

  Walker walker() const { return walker_; }

 private:
  static void flatten(const Tree& tree, std::vector<FlatNode>& nodes,
                      std::vector<uint32_t>& words) {
    if (!tree.is_plain_binary() || tree.width() != 1) {
      fail(
          "a GPU cannot predict with multiway splits, surrogate splits, shared-out rows or vector "
          "leaves. Copy the table to the host.");
    }
    const size_t first_word = words.size();
    for (NodeId id = 0; id < tree.nodes().size(); ++id) {
      const Node& node = tree.nodes()[id];
      if (node.is_leaf()) {
        nodes.push_back({tree.value(id), 0, 0, 0, 0, RuleKind::kThresholds, 0});
        continue;
      }
      const Rule& rule = tree.rules(node)[0];
      const bool numeric = uses_thresholds(rule.kind);
      nodes.push_back({numeric ? tree.thresholds(rule)[0] : 0, node.first_child, rule.feature,
                       static_cast<uint32_t>(words.size() - first_word), rule.count, rule.kind,
                       static_cast<uint8_t>(node.unplaced)});
      if (numeric) continue;
      words.insert(words.end(), tree.level_words(rule).begin(), tree.level_words(rule).end());
    }
  }

  DeviceFeatures features_;
  DeviceArray<FlatTree> trees_;
  DeviceArray<FlatNode> nodes_;
  DeviceArray<uint32_t> words_;
  Walker walker_{};
};

template <class T>
void check_output(std::span<T> out, size_t size) {
  if (out.size() != size) fail("the output has the wrong size.");
  if (size > 0) require_reachable(out.data());
}

}  // namespace

void predict(const Model& model, const TableView& table, bool linked, std::span<double> out) {
  const Link link = linked ? model.link : Link::kIdentity;
  const size_t width = linked_width(link, model.outputs());
  check_output(out, table.rows * width);
  const UploadedModel uploaded(model, table);
  const DeviceArray<double> base_scores(model.base_scores);
  // One row is enough work for a thread, and a row per thread lets a modest batch fill the GPU.
  const RowPass outputs(table.rows, model.outputs(), RowPass::kThreads), rows(table.rows);
  launch(sum_trees, outputs.grid(), outputs, uploaded.walker(), base_scores.data(), width,
         out.data());
  if (link != Link::kIdentity) launch(link_scores, rows.grid(), rows, link, width, out.data());
  wait();
}

void apply(const Model& model, const TableView& table, std::span<NodeId> out) {
  check_output(out, table.rows * model.trees.size());
  const UploadedModel uploaded(model, table);
  const RowPass pass(table.rows, model.trees.size());
  launch(find_leaves, pass.grid(), pass, uploaded.walker(), out.data());
  wait();
}

}  // namespace sapwood::cuda
