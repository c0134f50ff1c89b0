// Cross-fitted ridge regressions of responses on a text's TF-IDF matrix.
//
// A term that is correlated with the response by itself is penalised less, much as NBSVM scales
// features by naive Bayes ratios. Each fold's scores have a mean of 0 on the rows that it learns
// from, so they do not tell the mean of the rows that it leaves out.
#pragma once

#include "train/text_responses.hpp"
#include "train/text_vocabulary.hpp"

namespace sapwood::train {

struct LinearScore {
  std::vector<std::vector<float>> weights = {};  // by fold and term
  std::vector<float> intercepts = {};            // by fold
  std::vector<float> out_of_fold = {};           // by row of the sample
  double z_score = 0;                            // of its association with the response
};

// One for each response. They share the penalty whose out-of-fold scores are best.
std::vector<LinearScore> fit_scores(Context& context, const TextSample& sample,
                                    const TermMatrix& matrix, std::span<const Response> responses);

}  // namespace sapwood::train
