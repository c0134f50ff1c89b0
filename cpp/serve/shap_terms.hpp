// Passes the SHAP value of a text's linear score on to the terms (words, pairs and n-grams) in it.
//
// A term *pushes* an output by its contribution to the score, times the sign of the score's trend:
// whether the trees' splits on that score raise the output or lower it, on the whole. The score's
// value is divided among the terms that push the output the same way as that value, in proportion
// to their contributions. If none does, the score keeps its value. Dividing by the net contribution
// of all the terms instead would blow up where they cancel.
#pragma once

#include <span>
#include <vector>

#include "base/context.hpp"
#include "model/model.hpp"
#include "table/view.hpp"

namespace sapwood {

// An entry for each row, and each of its terms that has no derived column.
struct TermShares {
  std::vector<RowId> rows;
  std::vector<uint64_t> terms;  // for term_names
  std::vector<double> values;   // by entry and output
};

// `values` has the SHAP values of with_derived_as_inputs(model), by row, feature and output. Shares
// are taken out of the scores' values. That of a term whose presence is a derived column is added
// to that column's value, and the rest are returned.
TermShares share_among_terms(Context& context, const Model& model, const TableView& table,
                             std::span<double> values);

// The name that each term's presence would have as a derived column.
std::vector<std::string> term_names(const Model& model, std::span<const uint64_t> terms);

}  // namespace sapwood
