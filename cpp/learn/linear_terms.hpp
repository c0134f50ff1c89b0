// The design matrix of the linear booster, by sparse columns, which are called terms.
//
// A numeric feature has two terms: its value, and a missing-value indicator. A categorical one is
// one-hot encoded, with a term for each level.
//
// A numeric feature has two terms: its value, and 1 where that is missing. A categorical one has a
// term for each level.
#pragma once

#include <vector>

#include "data/binning.hpp"

namespace sapwood {

struct Term {
  std::vector<RowId> rows;     // empty if `values` has one for every row
  std::vector<double> values;  // empty if all are 1

  // Calls visit(row, value).
  template <class Visit>
  void for_each(const Visit& visit) const {
    if (rows.empty()) {
      for (size_t row = 0; row < values.size(); ++row) visit(row, values[row]);
    } else {
      for (size_t i = 0; i < rows.size(); ++i)
        visit(size_t{rows[i]}, values.empty() ? 1.0 : values[i]);
    }
  }
};

struct LinearTerms {
  // Throws if a value is infinite.
  LinearTerms(Context& context, TableSource& source, const Schema& schema);

  std::vector<size_t> firsts;  // each feature's first term, and then the number of terms
  std::vector<Term> terms;
};

}  // namespace sapwood
