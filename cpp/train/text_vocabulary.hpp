// The vocabulary of a column of free text, and the sample's TF-IDF matrix. Neither depends on the
// targets.
#pragma once

#include "model/text_features.hpp"
#include "train/text_sample.hpp"

namespace sapwood::train {

// A transform with no outputs yet. It has the most frequent of the terms that come from enough
// sources.
TextFeatures fit_vocabulary(Context& context, const TextSample& sample);

// The transform without the terms that only a score would need.
TextFeatures with_only_words(const TextFeatures& features);

// A compressed sparse row matrix with a row for each of the sample's. A term's value is its idf,
// scaled so that the row has a Euclidean norm of 1.
struct TermMatrix {
  struct Entry {
    uint32_t term;
    float value;
  };

  size_t terms;
  std::vector<size_t> starts = {0};
  std::vector<Entry> entries = {};

  std::span<const Entry> row(size_t index) const {
    return std::span(entries).subspan(starts[index], starts[index + 1] - starts[index]);
  }
};

TermMatrix term_matrix(Context& context, const TextFeatures& features, const TextSample& sample);

}  // namespace sapwood::train
