// Learning to rank: pairwise gradients, NDCG and MAP.
//
// Each pair of rows of different relevance adds a logistic loss on the difference of their scores.
// LambdaRank (Burges 2010) weights the pair by the change in NDCG if its rows were swapped.
#pragma once

#include "learn/objective.hpp"

namespace sapwood {

struct PairSettings {
  RankingLoss loss;
  size_t ranks;  // LambdaRank's truncation level
  bool linear_gain;
  RandomKey key;  // samples the pairs of a query that has too many
};

inline PairSettings pair_settings(const Objective& objective, RandomKey key) {
  return {std::get<RankingLoss>(objective.descriptor->gradients), objective.max_rank,
          objective.linear_gain, key};
}

void ranking_gradients(Context& context, const PairSettings& pairs, const Targets& targets,
                       std::span<const double> scores, std::span<Gradient> gradients);

enum class RankingMetric { kNdcg, kAveragePrecision };

// A query with nothing relevant scores 1. In NDCG tied rows share their gains; in average precision
// the relevant ones among them come last.
struct QueryMetric {
  RankingMetric kind;
  size_t ranks;  // the cutoff
  bool linear_gain;
};

double mean_over_queries(Context& context, const QueryMetric& metric, const Targets& targets,
                         std::span<const double> scores);

}  // namespace sapwood
