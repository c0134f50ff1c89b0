// A block of explained or background rows for TreeSHAP, and the branches that they take in a tree.
#pragma once

#include "base/buffer.hpp"
#include "serve/shap_plan.hpp"
#include "table/view.hpp"

namespace sapwood {

// The padded length of each column in a block of this many rows.
inline size_t stride_for(size_t rows) {
  return rows < kLeastShapRows ? rows : round_up(rows, kShapLanes);
}

// The input and derived columns that a model uses, for up to kShapRows rows.
class ShapBlock {
 public:
  ShapBlock(const ShapPlan& plan, size_t capacity);

  void read(const TableView& table, Range rows);

  size_t size() const { return size_; }
  ShapColumns columns() const { return {values_.data(), levels_.data(), size_, stride_}; }

  // One row, as the `value_of` that walk.hpp takes.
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

// A row that is divided among branches casts one vote in a tree, not the mean of its leaves' votes.
struct VoteCorrection {
  std::vector<double> by_output;  // that vote minus that mean, scaled as the tree is
  std::vector<uint32_t> columns;  // at which the row is divided; empty if at none
};

// Holds the routes of one block through one tree. Not thread-safe.
class ShapRouter {
 public:
  ShapRouter(const ShapPlan& plan, ShapRouteKernel kernel) : plan_(plan), kernel_(kernel) {}

  Routes route(size_t tree, const ShapBlock& block);

  // For a tree with joint columns, against background row `other` of `others`.
  HybridRoutes route_hybrid(size_t tree, const ShapBlock& block, const ShapBlock& others,
                            size_t other);

  // For a row of the block just routed, if any row was divided.
  VoteCorrection vote_correction(size_t tree, const ShapBlock& block, size_t row) const;

 private:
  // Adds to by_branch_ those of `rows` that the rule can place, and returns the rest.
  RowMask place_rows(const Tree& tree, const Rule& rule, ShapColumns block, RowMask rows);

  const ShapPlan& plan_;
  ShapRouteKernel kernel_;
  std::vector<RowMask> whole_, shared_;
  std::vector<RowMask> hybrid_[2];
  std::vector<double> hybrid_values_;
  std::vector<RowMask> by_branch_;
  std::vector<RowMask> by_level_;  // all 0 between uses
};

}  // namespace sapwood
