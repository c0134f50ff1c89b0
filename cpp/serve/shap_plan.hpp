// A model's trees, laid out for the TreeSHAP kernels.
//
// A node at which rows may stop gets one more child: a leaf with the node's values and no weight.
#pragma once

#include <map>

#include "base/context.hpp"
#include "model/model.hpp"
#include "serve/shap_kernels.hpp"

namespace sapwood {

struct TreePlan {
  // The leaves that share a quadrature rule and an output. Leaves whose value is 0 are left out.
  struct Term {
    size_t output;
    size_t points;
    Range leaves;
  };
  struct OtherSplit {
    NodeId node;
    uint32_t first_edge;
  };

  std::vector<Edge> edges;
  std::vector<LeafValue> leaves;
  std::vector<Term> terms;
  std::vector<PlainSplit> plain_splits;  // they borrow the tree's subsets
  std::vector<OtherSplit> other_splits;
  size_t depth = 0;

  // These are empty unless the tree has joint columns.
  std::vector<JointTest> joint_tests;
  std::vector<FeatureId> joint_features;
  std::vector<PlainSplit> joint_splits;  // copies, whose inputs index `joint_features`
};

struct ShapPlan {
  // The model must outlive it.
  ShapPlan(Context& context, const Model& explained);

  // A sum for each column, and with interactions, one more for each pair.
  size_t sums_per_output(bool interactions) const;

  // How many groups the trees are summed in. It fixes the order of the sums, so it depends only on
  // the model.
  size_t groups(bool interactions) const;

  const Model& model;
  // The players: the input columns that the model depends on, and then any derived columns of two
  // inputs that are players of their own.
  std::vector<FeatureId> features;
  std::vector<FeatureId> inputs;           // the same, and then the other derived columns used
  std::vector<uint32_t> input_of_feature;  // or kNone
  std::vector<double> tree_scales;         // what the blend multiplies each tree by
  std::vector<TreePlan> trees;
  std::map<size_t, std::vector<QuadraturePoints>> quadratures;  // by their number of points
  size_t edges = 0;                                             // in all the trees
  size_t most_edges = 0, most_depth = 0;                        // in any one
};

// Each output's raw score when no column is known, and rows go by the training weights.
std::vector<double> mean_over_leaves(const Model& model);

// For each output: its covariance with the branch taken, summed over the splits on a numeric
// feature. It is positive if higher values of the feature raise the output on the whole.
std::vector<double> trends_of(const Model& model, FeatureId feature);

}  // namespace sapwood
