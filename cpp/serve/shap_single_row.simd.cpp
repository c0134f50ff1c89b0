// TreeSHAP one row at a time, with a vector across the quadrature points.
#include "model/shap_row_walkers.hpp"
#include "serve/shap_walk.hpp"

namespace sapwood {
namespace {

// A row of a block that has been routed.
struct BlockRow {
  using Points = AtPoints;
  template <class T>
  using Slot = T;

  size_t index;

  SAPWOOD_INLINE double known(const ShapWalk& job, uint32_t edge) const {
    return share_of(job, job.known, index, edge);
  }
  SAPWOOD_INLINE double unknown(const ShapWalk& job, uint32_t edge) const {
    return unknown_share(job, edge);
  }
  SAPWOOD_INLINE bool has_hybrids(const ShapWalk& job) const { return job.hybrid.first; }
  SAPWOOD_INLINE double hybrid(const ShapWalk& job, uint32_t edge, bool keeps_second) const {
    return share_of(job, {keeps_second ? job.hybrid.second : job.hybrid.first}, index, edge);
  }
};

template <bool kInteractions>
void walk_each_row(const ShapWalk& job) {
  const auto walk_row = job.joint_tests
                            ? walk_with<JointRowWalker<BlockRow, kInteractions>, BlockRow>
                            : walk_with<SingleRowWalker<BlockRow, kInteractions>, BlockRow>;
  for (size_t row = 0; row < job.rows; ++row) walk_row(job, {row});
}

void walk_any(const ShapWalk& job) {
  job.interactions ? walk_each_row<true>(job) : walk_each_row<false>(job);
}

}  // namespace

template <Isa>
ShapSingleRowKernel ShapSingleRowKernel::compiled() {
  return {walk_any};
}
template ShapSingleRowKernel ShapSingleRowKernel::compiled<kCompiledIsa>();

}  // namespace sapwood
