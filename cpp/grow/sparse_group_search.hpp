// Split search in a sheet (see data/sparse_groups.hpp).
//
// Once its runs are cumulated, each cell of a sheet is one side of a cut. So one pass over all the
// cells finds the few columns that could win, and only those are searched in the usual way.
#pragma once

#include "data/sparse_groups.hpp"
#include "grow/constraints.hpp"
#include "grow/split_search.hpp"

namespace sapwood {

// For one thread.
class SparseGroupSearch {
 public:
  SparseGroupSearch(const Context& context, const Binning& binning);

  // Readies freshly built sums. Subtraction keeps them so.
  void cumulate(const SparseGroup& group, bool is_bundle, Histogram sums) const;

  // As SplitSearch::improve, for the sheet's columns that both the tree and the scope allow.
  void improve(Split& best, const SparseGroup& group, Histogram sums, const BitSet& tree_columns,
               const NodeConstraints& constraints, SplitSearch& search);

  // A column's own histogram, cumulated. It lasts until the next call.
  Histogram expand(const SparseColumn& column, Histogram sums);

 private:
  const Binning& binning_;
  const ScanKernels scan_;
  const HistogramKernels histograms_;
  std::vector<int64_t> words_;
};

}  // namespace sapwood
