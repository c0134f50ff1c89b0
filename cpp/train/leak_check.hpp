// Finds a column that alone predicts a target almost perfectly, which is the mark of a leak.
//
// A model leans on such a column from its first trees on. So a fit, tuned or not, ends with this
// check, which reads only the columns with the most gain, on a few thousand rows. It divides the
// rows into a few cells by one column, and predicts each row from the rest of its cell, without its
// own group. A column of distinct ids therefore predicts nothing. Numbers are predicted by their
// ranks.
#pragma once

#include "train/targets.hpp"

namespace sapwood::train {

// The features with the most gain in the model's first trees: one for each of a few targets. Each
// is an input column, or a calendar part or text feature of one.
std::vector<FeatureId> leak_suspects(const Model& model, size_t targets);

// Gives a column's values in some of this worker's rows, which ascend, with NaN if missing. Any
// values in the same order will do, such as bins.
using RowReader = FunctionRef<std::vector<double>(FeatureId, std::span<const RowId>)>;

// The findings "leak_column", "leak_score" (R squared) and, if there are several targets,
// "leak_target". There are none if no suspect leaks. Every worker must call it.
Parameters find_leak(Communicator& workers, const Model& model, std::span<const FeatureId> suspects,
                     const CodedTargets& targets, RowReader read);

// The same for a fit by one worker. The source has the derived columns too.
Parameters find_leak(const Model& model, const CodedTargets& targets, TableSource& source);

// For a RowReader.
std::vector<double> read_rows(TableSource& source, const Schema& schema, FeatureId feature,
                              std::span<const RowId> rows);

}  // namespace sapwood::train
