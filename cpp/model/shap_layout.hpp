// A model's trees as flat arrays, for TreeSHAP on a GPU.
//
// Each group of trees has its own sums for each output, and a thread adds to them for one row, in
// the CPU's order. A *run* is a stretch of that work which one kernel can do, and a *pass* is one
// launch, with at most one run for each group and output.
#pragma once

#include <span>
#include <vector>

#include "base/function_ref.hpp"
#include "model/model.hpp"
#include "model/shap_arithmetic.hpp"
#include "table/view.hpp"

namespace sapwood {

// A Rule. A split's rules follow one another.
struct ShapRule {
  static constexpr uint32_t kNextRule = kStopHere;  // a row that stops takes a branch of its own

  struct Items {
    uint32_t first, count;
  };

  union {
    double threshold;  // if has_one_threshold
    Items items;       // in the layout's `thresholds` or `words`
  };
  uint32_t input;
  uint32_t otherwise;  // for a row that it cannot place: a branch, kShareOut or kNextRule
  RuleKind kind;
  bool has_one_threshold;
};

// Which rows take an edge.
struct EdgeRoute {
  uint32_t first_rule, branch;
};

// One call that walk_leaves makes. For path-dependent values, the calls are the same for every row,
// so they are recorded once, if each split of the tree has one rule and sends a row left or right.
struct alignas(16) ShapStep {
  enum Kind : uint8_t { kEnter, kVisit, kLeave };
  // Which edge of its split this is. The walk takes both, or the only one with leaves below it.
  enum Branch : uint8_t { kLeftOfBoth, kRightOfBoth, kOnlyLeft, kOnlyRight };

  static constexpr size_t kMostDepth = 63;  // a row keeps a bit for each edge of its path

  uint32_t column;
  uint32_t next_input;  // that the run's next split tests, so that it can be loaded early
  uint8_t depth, earlier;
  Kind kind;
  Branch branch;
  uint32_t points;  // an index into the layout's
  ShapRule rule;
  double value;   // of the leaf
  double before;  // the column's b above this edge
  double share;

  SAPWOOD_INLINE bool tests_split() const { return kind != kLeave && branch != kRightOfBoth; }
};

// A ShapWalk, with indices into the layout's arrays.
struct FlatWalk {
  size_t first_edge;  // of its tree
  Range leaves;
  uint32_t points;
};

struct ShapRun {
  size_t sums;           // group * outputs + output
  Range items;           // steps or walks
  uint32_t first_input;  // that its steps test
};

struct ShapPass {
  enum Kernel : uint8_t { kSteps, kSingleRow, kJointRow };

  Kernel kernel;
  Range runs;
  size_t most_points = 0, most_depth = 0;
};

struct ShapLayout {
  bool interactions;
  size_t columns, sums_per_output, groups;
  std::span<const FeatureId> inputs;  // these two borrow the ShapPlan's
  std::span<const uint32_t> input_of_feature;

  std::vector<ShapPass> passes;
  std::vector<ShapRun> runs;
  std::vector<QuadraturePoints> points;
  std::vector<double> thresholds;
  std::vector<uint32_t> words;
  std::vector<ShapStep> steps;

  // These have only the trees that are not recorded as steps.
  std::vector<FlatWalk> walks;
  std::vector<LeafValue> leaves;
  std::vector<Edge> edges;
  std::vector<JointTest> joint_tests;  // by edge
  std::vector<EdgeRoute> routes;       // by edge
  std::vector<ShapRule> rules;
};

// What a GPU needs for Explainer's `values` or `interactions`. `table` and `out` are in its memory.
struct DeviceShapJob {
  const Model& model;
  const ShapLayout& layout;
  const TableView& table;
  const TableView* background;                // if there is one, and it is on the GPU
  std::span<const double> background_values;  // if it is on the host: by input and row
  size_t background_rows;
  std::span<double> out;
  FunctionRef<void()> poll;
};

}  // namespace sapwood
