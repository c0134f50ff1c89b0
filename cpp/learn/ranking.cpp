#include "learn/ranking.hpp"

#include <algorithm>

#include "base/fixed_sum.hpp"
#include "kernels/logistic.hpp"

namespace sapwood {
namespace {

constexpr double kLog2 = kLog2High + kLog2Low;
constexpr size_t kRowsPerTask = 1024, kPairsPerPoll = 1 << 16;

// Under the pairwise loss, a row is paired with at most twice this many others in a round.
constexpr size_t kMostShifts = 128;

// A pair's weight is divided by its score difference plus this, which keeps a tie's weight finite.
constexpr double kLeastScoreGap = 0.01;

struct Document {
  RowId row;  // among all workers'
  double score, relevance, weight;
  double gain = 0, discount = 0;
  double g = 0, h = 0;
};

// One thread's workspace: a query's rows, by descending score.
class Query {
 public:
  Query(const Queries& queries, std::span<const double> scores, std::span<const double> copies)
      : queries_(queries), scores_(scores), copies_(copies) {}

  std::span<Document> read(size_t query) {
    documents_.clear();
    for (const Queries::Entry entry : queries_.entries(query)) {
      const auto [row, relevance, weight] = queries_.member(entry);
      const double score =
          entry < scores_.size() ? scores_[entry] : copies_[entry - scores_.size()];
      documents_.push_back({row, score, relevance, weight});
    }
    std::ranges::sort(documents_, {}, [](const Document& x) { return std::pair(-x.score, x.row); });
    return documents_;
  }

  // Sets each row's discount, and its gain divided by the ideal DCG at `ranks`. Exponential gains
  // are relative to the largest, so that none overflows. Returns whether any gain is above 0.
  bool set_gains(size_t ranks, bool linear) {
    const double top = std::ranges::max(documents_, {}, &Document::relevance).relevance;
    const double least = exp_negative(-top * kLog2);
    while (discounts_.size() < documents_.size())
      discounts_.push_back(kLog2 / log_positive(double(discounts_.size() + 2)));
    gains_.clear();
    for (Document& each : documents_) {
      each.gain = linear ? each.relevance : exp_negative((each.relevance - top) * kLog2) - least;
      each.discount = discounts_[gains_.size()];
      gains_.push_back(each.gain);
    }
    std::ranges::sort(gains_, std::greater());
    double ideal = 0;
    for (size_t i = 0; i < std::min(ranks, gains_.size()); ++i) ideal += gains_[i] * discounts_[i];
    if (ideal == 0) return false;
    for (Document& each : documents_) each.gain /= ideal;
    return true;
  }

 private:
  const Queries& queries_;
  std::span<const double> scores_, copies_;
  std::vector<Document> documents_;
  std::vector<double> gains_, discounts_;
};

template <class Visit>
void for_each_query(Context& context, const Targets& targets, std::span<const double> scores,
                    const Visit& visit) {
  const Queries& queries = targets.queries();
  const std::vector<double> copies = queries.copy_scores(context.communicator(), scores);
  std::vector<Query> workspaces(context.threads(), Query(queries, scores, copies));
  const size_t mean_rows = targets.rows() / std::max<size_t>(queries.size(), 1) + 1;
  context.for_each_run(queries.size(), ceil_div(kRowsPerTask, mean_rows), 100 * mean_rows,
                       [&](Range some, size_t thread) {
                         for (size_t query = some.begin; query < some.end; ++query) {
                           visit(query, workspaces[thread], workspaces[thread].read(query), thread);
                         }
                       });
}

// Adds a pair's gradients and Hessians to its rows, and returns the gradients' absolute sum.
double add_pair(Document& a, Document& b, double weight) {
  if (a.relevance == b.relevance) return 0;
  Document &better = a.relevance > b.relevance ? a : b, &worse = a.relevance > b.relevance ? b : a;
  const Gradient own = logistic_gradient(better.score - worse.score, 1);
  better.g += weight * own.g, worse.g -= weight * own.g;
  better.h += weight * own.h, worse.h += weight * own.h;
  return -2 * weight * own.g;
}

double add_lambdas(std::span<Document> all, size_t ranks, FunctionRef<void()> poll) {
  const bool all_tied = all.front().score == all.back().score;
  double total = 0;
  for (size_t i = 0; i < std::min(ranks, all.size()); ++i) {
    if (i * all.size() >= kPairsPerPoll) poll();
    for (Document& lower : all.subspan(i + 1)) {
      const double change =
          magnitude(all[i].gain - lower.gain) * (all[i].discount - lower.discount);
      total +=
          add_pair(all[i], lower,
                   all_tied ? change : change / (kLeastScoreGap + (all[i].score - lower.score)));
    }
  }
  return total;
}

// A large query is shuffled into a ring, and each row is paired only with its near neighbours.
double add_pairs(std::span<Document> all, RandomKey key, FunctionRef<void()> poll) {
  const size_t count = all.size();
  double total = 0;
  if (count <= 2 * kMostShifts + 1) {
    for (size_t i = 0; i < count; ++i) {
      for (Document& other : all.subspan(i + 1)) total += add_pair(all[i], other, 1);
    }
    return total;
  }
  std::ranges::sort(all, {}, [&](const Document& each) { return key.draw(each.row); });
  const double weight = static_cast<double>(count - 1) / (2 * kMostShifts);
  for (size_t i = 0; i < count; ++i) {
    if (i * kMostShifts % kPairsPerPoll == 0) poll();
    for (size_t shift = 1; shift <= kMostShifts; ++shift)
      total += add_pair(all[i], all[(i + shift) % count], weight);
  }
  return total;
}

template <class OfQuery>
double mean_over_queries(Context& context, const Targets& targets, std::span<const double> scores,
                         const OfQuery& of_query) {
  const Queries& queries = targets.queries();
  std::vector<double> terms(queries.size()), weights(queries.size());
  for_each_query(context, targets, scores,
                 [&](size_t index, Query& query, std::span<Document> all, size_t) {
                   // A query is counted by the worker that has its first row.
                   if (!queries.is_own(queries.member(queries.entries(index)[0]).number)) return;
                   for (const Queries::Entry entry : queries.entries(index))
                     weights[index] += queries.member(entry).weight;
                   weights[index] /= static_cast<double>(all.size());
                   terms[index] = weights[index] * of_query(query, all);
                 });
  return fixed_sum(context, terms.size(), [&](size_t i) { return terms[i]; }) /
         fixed_sum(context, terms.size(), [&](size_t i) { return weights[i]; });
}

// add(query, rows, poll) accumulates a query's gradients, and returns their total absolute size.
template <class AddPairs>
void query_gradients(Context& context, const Targets& targets, std::span<const double> scores,
                     std::span<Gradient> gradients, const AddPairs& add) {
  for_each_query(
      context, targets, scores, [&](size_t, Query& query, std::span<Document> all, size_t thread) {
        const double total = add(query, all, [&] { context.poll(thread); });
        // Normalise the total to log2(1 + total), so that large queries do not dominate.
        const double scale = total > 1e-9 ? log_positive(1 + total) / kLog2 / total : 1 / kLog2;
        for (const Document& each : all) {
          if (!targets.queries().is_own(each.row)) continue;
          gradients[each.row - targets.first_row()] =
              weighted({float(each.g * scale), float(each.h * scale)}, float(each.weight));
        }
      });
}

}  // namespace

void lambdarank_gradients(Context& context, const Objective& objective, const Targets& targets,
                          std::span<const double> scores, std::span<Gradient> gradients,
                          RandomKey) {
  const auto add = [&](Query& query, std::span<Document> all, FunctionRef<void()> poll) {
    const bool has_gain = query.set_gains(objective.max_rank, objective.linear_gain);
    return has_gain ? add_lambdas(all, objective.max_rank, poll) : 0;
  };
  query_gradients(context, targets, scores, gradients, add);
}

void pairwise_gradients(Context& context, const Objective&, const Targets& targets,
                        std::span<const double> scores, std::span<Gradient> gradients,
                        RandomKey key) {
  query_gradients(
      context, targets, scores, gradients,
      [&](Query&, auto all, FunctionRef<void()> poll) { return add_pairs(all, key, poll); });
}

double ndcg(Context& context, const Targets& targets, std::span<const double> scores, size_t ranks,
            bool linear_gain) {
  return mean_over_queries(context, targets, scores, [&](Query& query, std::span<Document> all) {
    if (!query.set_gains(ranks, linear_gain)) return 1.0;
    double total = 0;
    for (size_t first = 0, end = 0; first < std::min(ranks, all.size()); first = end) {
      double gains = 0, discounts = 0;
      for (; end < all.size() && all[end].score == all[first].score; ++end) {
        gains += all[end].gain;
        discounts += end < ranks ? all[end].discount : 0;
      }
      total += gains / static_cast<double>(end - first) * discounts;
    }
    return total;
  });
}

double mean_average_precision(Context& context, const Targets& targets,
                              std::span<const double> scores, size_t ranks) {
  return mean_over_queries(context, targets, scores, [&](Query&, std::span<Document> all) {
    std::ranges::sort(all, {}, [](const Document& x) { return std::pair(-x.score, x.relevance); });
    double total = 0;
    size_t found = 0;
    for (size_t i = 0; i < all.size(); ++i) {
      if (all[i].relevance == 0) continue;
      ++found;
      if (i < ranks) total += static_cast<double>(found) / static_cast<double>(i + 1);
    }
    return found == 0 ? 1.0 : total / static_cast<double>(std::min(found, ranks));
  });
}

}  // namespace sapwood
