// Learning to rank: pairwise gradients, NDCG and MAP.
//
// Each pair of rows of different relevance adds a logistic loss on the difference of their scores.
// LambdaRank (Burges 2010) weights the pair by the change in NDCG if its rows were swapped.
//
// Each pair of different relevance adds a logistic loss on the gap between its scores. LambdaRank
// (Burges 2010) weighs the pair by what swapping its rows would do to the query's NDCG.
#pragma once

#include "learn/objective.hpp"

namespace sapwood {

HostGradients lambdarank_gradients;
HostGradients pairwise_gradients;  // its key samples the pairs of a query that has too many

// Weighted means over the queries, cut off at `ranks`. A query with nothing relevant scores 1. In
// NDCG tied rows share their gains; in MAP the relevant ones among them come last.
double ndcg(Context& context, const Targets& targets, std::span<const double> scores, size_t ranks,
            bool linear_gain);
double mean_average_precision(Context& context, const Targets& targets,
                              std::span<const double> scores, size_t ranks);

}  // namespace sapwood
