// The rows that a text's transform is fitted to: a sample of bounded size, which every worker holds
// whole and in the same order. It also decides which rows share a fold, and which share a source.
//
// A *source* is what is taken for one person: a group, or without groups the rows that repeat a
// rare text. A term must come from several sources to be stored.
#pragma once

#include "train/training_set.hpp"

namespace sapwood::train {

struct TextRow {
  std::string text;  // the view of a FoldedText, or empty if the text is missing
  double weight;     // the mean is 1
  uint8_t fold;
  uint32_t group, query;
  std::vector<double> targets;
  std::vector<float> columns = {};  // the table's first columns; a missing value is the least
  uint32_t source = 0;
};

struct TextSample {
  std::vector<TextRow> rows = {};  // each source's are together
  size_t folds = 0;
  size_t sources = 0;
  size_t least_sources = 0;  // that a term needs
  bool has_queries = false;
  bool has_short_texts = false;
};

// Takes the arguments of fit_text. It writes the fold of each of this worker's rows to `folds`.
TextSample sample_texts(Context& context, const TrainingSet& set, const RowMask& rows,
                        TableSource& source, FeatureId column, uint64_t seed,
                        std::vector<uint8_t>& folds);

}  // namespace sapwood::train
