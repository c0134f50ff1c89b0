// Split search in a sparse group's shared histogram (see data/sparse_groups.hpp).
//
// After prefix sums within its runs, each group bin is one side of a cut. So one pass over all the
// bins finds the few columns that could win, and only those are expanded and searched in full.
#pragma once

#include "data/sparse_groups.hpp"
#include "grow/constraints.hpp"
#include "grow/split_search.hpp"

namespace sapwood {

// Each thread has its own.
class SparseGroupSearch {
 public:
  SparseGroupSearch(const Context& context, const Binning& binning);

  // Turns a newly built histogram into prefix sums, which histogram subtraction preserves.
  void cumulate(const SparseGroup& group, bool is_bundle, Histogram sums) const;

  // As SplitSearch::improve, for the group's columns that both the tree and the node may use.
  void improve(Split& best, const SparseGroup& group, Histogram sums, const BitSet& tree_columns,
               const NodeConstraints& constraints, SplitSearch& search);

  // One column's own histogram, as prefix sums. It is valid until the next call.
  Histogram expand(const SparseColumn& column, Histogram sums);

 private:
  const Binning& binning_;
  const ScanKernels scan_;
  const HistogramKernels histograms_;
  std::vector<int64_t> words_;
};

}  // namespace sapwood
