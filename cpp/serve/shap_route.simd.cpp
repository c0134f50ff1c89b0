// Evaluates a tree's plain splits for a block of rows, giving the rows that take each edge.
#include "serve/shap_vectors.hpp"

namespace sapwood {
namespace {

// The rows above a threshold, with or without those that are missing.
SAPWOOD_INLINE RowMask rows_above(const double* values, size_t rows, double threshold,
                                  bool missing) {
  RowMask above = 0, below = 0;
  size_t row = 0;
#ifdef __AVX2__
  for (; rows >= kLeastShapRows && row < rows; row += kWidth) {
    const Vector some = load(values + row), cut = splat(threshold);
#ifdef __AVX512F__
    above |= RowMask{_mm512_cmp_pd_mask(some, cut, _CMP_GT_OQ)} << row;
    below |= RowMask{_mm512_cmp_pd_mask(some, cut, _CMP_LE_OQ)} << row;
#else
    above |= RowMask(_mm256_movemask_pd(_mm256_cmp_pd(some, cut, _CMP_GT_OQ))) << row;
    below |= RowMask(_mm256_movemask_pd(_mm256_cmp_pd(some, cut, _CMP_LE_OQ))) << row;
#endif
  }
#endif
  for (; row < rows; ++row) {
    above |= RowMask{values[row] > threshold} << row;
    below |= RowMask{values[row] <= threshold} << row;
  }
  return above | (~below & -RowMask{missing});
}

SAPWOOD_INLINE RowMask rows_within(const LevelId* levels, size_t rows, const PlainSplit& split) {
  RowMask members = 0;
  for (size_t row = rows; row-- > 0;) {
    const uint32_t word = levels[row] / 32, listed = word < split.words;
    members = 2 * members + (split.subset[word & -listed] >> levels[row] % 32 & listed);
  }
  return members;
}

void route(const PlainSplit* splits, size_t count, const Edge* edges, ShapColumns block,
           RowMask* whole) {
  for (const PlainSplit* split = splits; split != splits + count; ++split) {
    const Edge& left = edges[split->left];
    const size_t first = split->input * block.stride;
    RowMask right;
    if (split->words == 0) {
      right =
          rows_above(block.values + first, block.rows, split->threshold, split->unplaced_go_right);
    } else {
      const RowMask members = rows_within(block.levels + first, block.rows, *split);
      right = (members & -RowMask{split->members_go_right}) |
              (~members & -RowMask{split->unplaced_go_right});
    }
    whole[split->left] = ~right;
    whole[left.end] = right;
  }
}

}  // namespace

template <Isa>
ShapRouteKernel ShapRouteKernel::compiled() {
  return {sapwood::route};
}
template ShapRouteKernel ShapRouteKernel::compiled<kCompiledIsa>();

}  // namespace sapwood
