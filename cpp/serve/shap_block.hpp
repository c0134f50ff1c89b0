// A block of rows to be explained, or of the background, and the ways that they take in a tree.
#pragma once

#include "base/buffer.hpp"
#include "serve/shap_plan.hpp"
#include "table/view.hpp"

namespace sapwood {

// The places that a block of so many rows keeps for each column.
inline size_t stride_for(size_t rows) {
  return rows < kLeastShapRows ? rows : round_up(rows, kShapLanes);
}

// The columns and figures that a model uses, for up to kShapRows rows.
class ShapBlock {
 public:
  ShapBlock(const ShapPlan& plan, size_t capacity);

  void read(const TableView& table, Range rows);

  size_t size() const { return size_; }
  ShapColumns columns() const { return {values_.data(), levels_.data(), size_, stride_}; }

  // A row, as walk.hpp takes one.
  auto row(size_t i) const {
    return [this, i](FeatureId feature) {
      return values_[plan_.input_of_feature[feature] * stride_ + i];
    };
  }

 private:
  const ShapPlan& plan_;
  size_t stride_, size_ = 0;
  Buffer<double> values_;
  Buffer<LevelId> levels_;
};

// A row that is shared out has one vote in a tree, not the mean of its leaves' votes.
struct VoteGap {
  std::vector<double> by_output;  // the first less the second, scaled as the tree is
  std::vector<uint32_t> columns;  // at which it is shared out; none if there is no gap
};

// For one thread. It holds the routes of one block through one tree.
class ShapRouter {
 public:
  ShapRouter(const ShapPlan& plan, ShapKernels kernels) : plan_(plan), kernels_(kernels) {}

  Routes route(size_t tree, const ShapBlock& block);

  // For a tree with couples, against one row of `others`.
  CrossedRoutes cross(size_t tree, const ShapBlock& block, const ShapBlock& others, size_t other);

  // For a row of the block just routed, if some were shared out.
  VoteGap vote_gap(size_t tree, const ShapBlock& block, size_t row) const;

 private:
  // Adds to by_branch_ those of `rows` that the rule can place, and returns the rest.
  RowMask place_rows(const Tree& tree, const Rule& rule, ShapColumns block, RowMask rows);

  const ShapPlan& plan_;
  ShapKernels kernels_;
  std::vector<RowMask> whole_, shared_;
  std::vector<RowMask> crossed_[2];
  std::vector<double> crossed_figures_;
  std::vector<RowMask> by_branch_;
  std::vector<RowMask> by_level_;  // all 0 between uses
};

}  // namespace sapwood
