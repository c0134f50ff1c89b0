// The gradients and metrics of one query, which the CPU and the GPU share.
//
// Sums of doubles depend on their order, so the order here is part of the result. A `Query` holds
// the documents, and is worked on by one thread or by one warp. It has:
//
//   size(), operator[]   the documents
//   read(key_of)         fills them in, sorted by a pair of numbers
//   for_each(visit)      calls visit(index) once for each. Only this may change a document
//   discount(index)      discount_at(index)
//   sorted_gains()       the documents' gains, in descending order
//   add_pairs(index, partners, weight_of, total)
//                        adds, in order, the PairGradient of the document with each of a range of
//                        others whose relevance is not its own
#pragma once

#include <utility>

#include "kernels/logistic.hpp"
#include "learn/ranking.hpp"

namespace sapwood {

inline constexpr double kLog2 = kLog2High + kLog2Low;

// Under the pairwise loss, a row is paired with at most twice this many others in a round.
inline constexpr size_t kMostShifts = 128;

// A pair's weight is divided by its score difference plus this, which keeps a tie's weight finite.
inline constexpr double kLeastScoreGap = 0.01;

struct Document {
  RowId row;  // among all workers'
  double score, relevance, weight;
  double gain = 0, discount = 0;
  double g = 0, h = 0;
};

SAPWOOD_INLINE double discount_at(size_t rank) {
  return kLog2 / log_positive(static_cast<double>(rank + 2));
}

// The gradient and Hessian of one pair's loss, with respect to its first document's score.
struct PairGradient {
  double g, h;

  SAPWOOD_INLINE static PairGradient of(const Document& a, const Document& b, double weight) {
    const double sign = a.relevance > b.relevance ? 1 : -1;
    const Gradient own = logistic_gradient(sign * (a.score - b.score), 1);
    return {sign * (weight * own.g), weight * own.h};
  }

  // `total` is the absolute sum of the query's gradients.
  SAPWOOD_INLINE void add_to_first(Document& first, double& total) const {
    first.g += g, first.h += h;
    total += 2 * magnitude(g);
  }
  SAPWOOD_INLINE void add_to_second(Document& second) const { second.g -= g, second.h += h; }
};

template <class Query>
SAPWOOD_INLINE void read_by_score(Query& query) {
  query.read([](const Document& x) { return std::pair(-x.score, x.row); });
}

// Sets each row's discount, and its gain divided by the ideal DCG at `ranks`. Exponential gains are
// relative to the largest, so that none overflows. Returns whether any gain is above 0.
template <class Query>
SAPWOOD_INLINE bool set_gains(Query& query, size_t ranks, bool linear) {
  double top = query[0].relevance;
  for (size_t i = 1; i < query.size(); ++i) top = larger(query[i].relevance, top);
  const double least = exp_negative(-top * kLog2);
  query.for_each([&](size_t i) {
    Document& each = query[i];
    each.gain = linear ? each.relevance : exp_negative((each.relevance - top) * kLog2) - least;
    each.discount = query.discount(i);
  });
  const double* gains = query.sorted_gains();
  double ideal = 0;
  for (size_t i = 0; i < smaller(ranks, query.size()); ++i) ideal += gains[i] * query[i].discount;
  if (ideal == 0) return false;
  query.for_each([&](size_t i) { query[i].gain /= ideal; });
  return true;
}

// These two accumulate the documents' gradients, and return their absolute sum.
template <class Query>
SAPWOOD_INLINE double add_lambdas(Query& query, size_t ranks, bool linear_gain) {
  read_by_score(query);
  if (!set_gains(query, ranks, linear_gain)) return 0;
  const bool all_tied = query[0].score == query[query.size() - 1].score;
  const auto weight_of = [all_tied](const Document& upper, const Document& lower) {
    const double change = magnitude(upper.gain - lower.gain) * (upper.discount - lower.discount);
    return all_tied ? change : change / (kLeastScoreGap + (upper.score - lower.score));
  };
  double total = 0;
  for (size_t i = 0; i < smaller(ranks, query.size()); ++i)
    query.add_pairs(i, {i + 1, query.size()}, weight_of, total);
  return total;
}

// A large query is shuffled into a ring, and each row is paired only with its near neighbours.
template <class Query>
SAPWOOD_INLINE double add_plain_pairs(Query& query, RandomKey key) {
  const size_t count = query.size();
  const bool is_ring = count > 2 * kMostShifts + 1;
  if (is_ring) {
    query.read([key](const Document& x) { return std::pair(key.draw(x.row), 0); });
  } else {
    read_by_score(query);
  }
  const double weight = is_ring ? static_cast<double>(count - 1) / (2 * kMostShifts) : 1;
  const auto weight_of = [weight](const Document&, const Document&) { return weight; };
  double total = 0;
  for (size_t i = 0; i < count; ++i) {
    const size_t end = is_ring ? i + 1 + kMostShifts : count;
    query.add_pairs(i, {i + 1, smaller(end, count)}, weight_of, total);
    if (end > count) query.add_pairs(i, {0, end - count}, weight_of, total);
  }
  return total;
}

// Calls store(row, gradient) for each document.
template <class Query, class Store>
SAPWOOD_INLINE void query_gradients(Query& query, const PairSettings& pairs, const Store& store) {
  const double total = pairs.loss == RankingLoss::kLambdaRank
                           ? add_lambdas(query, pairs.ranks, pairs.linear_gain)
                           : add_plain_pairs(query, pairs.key);
  // Normalise the total to log2(1 + total), so that large queries do not dominate.
  const double scale = total > 1e-9 ? log_positive(1 + total) / kLog2 / total : 1 / kLog2;
  query.for_each([&](size_t i) {
    const Document& each = query[i];
    store(each.row, weighted({float(each.g * scale), float(each.h * scale)}, float(each.weight)));
  });
}

template <class Query>
SAPWOOD_INLINE double query_ndcg(Query& query, size_t ranks, bool linear_gain) {
  read_by_score(query);
  if (!set_gains(query, ranks, linear_gain)) return 1;
  double total = 0;
  for (size_t first = 0, end = 0; first < smaller(ranks, query.size()); first = end) {
    double gains = 0, discounts = 0;
    do {
      gains += query[end].gain;
      discounts += end < ranks ? query[end].discount : 0;
    } while (++end < query.size() && query[end].score == query[first].score);
    total += gains / static_cast<double>(end - first) * discounts;
  }
  return total;
}

template <class Query>
SAPWOOD_INLINE double query_average_precision(Query& query, size_t ranks) {
  query.read([](const Document& x) { return std::pair(-x.score, x.relevance); });
  double total = 0;
  size_t found = 0;
  for (size_t i = 0; i < query.size(); ++i) {
    if (query[i].relevance == 0) continue;
    ++found;
    if (i < ranks) total += static_cast<double>(found) / static_cast<double>(i + 1);
  }
  return found == 0 ? 1.0 : total / static_cast<double>(smaller(found, ranks));
}

template <class Query>
SAPWOOD_INLINE double query_metric(Query& query, const QueryMetric& metric) {
  return metric.kind == RankingMetric::kNdcg ? query_ndcg(query, metric.ranks, metric.linear_gain)
                                             : query_average_precision(query, metric.ranks);
}

}  // namespace sapwood
