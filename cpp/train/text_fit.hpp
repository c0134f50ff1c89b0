// Fits the transform of a column of free text: its vocabulary, its scores and its telling words.
//
// The scores are cross-fitted, so a training row's come from a model that saw neither that row nor
// the rows related to it. The fit reads only the targets' values, and not the task.
#pragma once

#include "model/text_features.hpp"
#include "train/training_set.hpp"

namespace sapwood::train {

struct TextFit {
  TextFeatures features;              // for the model, and for any row that it was not fitted to
  std::vector<TextFeatures> by_fold;  // the same outputs, each fitted without one fold
  std::vector<uint8_t> folds;         // by row of this worker's source

  // What gives the outputs of one of the rows that were fitted to.
  const TextFeatures& of_training_row(size_t row) const { return by_fold[folds[row]]; }
};

// `source` holds the set's selected rows, which all have weight, and `column` is its column of free
// text. There is no result if the text says nothing of the targets. Every worker must call it, and
// all get the same transforms.
std::optional<TextFit> fit_text(Context& context, const TrainingSet& set, const RowMask& rows,
                                TableSource& source, FeatureId column, uint64_t seed);

}  // namespace sapwood::train
