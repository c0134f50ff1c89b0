#include "learn/ranking.hpp"

#include <algorithm>

#include "base/fixed_sum.hpp"
#include "learn/ranked_query.hpp"

namespace sapwood {
namespace {

constexpr size_t kRowsPerTask = 1024, kPairsPerPoll = 1 << 16;

// One thread's workspace: the `Query` of learn/ranked_query.hpp.
class alignas(64) HostQuery {
 public:
  HostQuery(Context& context, size_t thread, const Queries& queries, std::span<const double> scores,
            std::span<const double> copies)
      : context_(context), thread_(thread), queries_(queries), scores_(scores), copies_(copies) {}

  void select(size_t query) { entries_ = queries_.entries(query); }

  size_t size() const { return entries_.size(); }
  Document& operator[](size_t index) { return documents_[index]; }

  template <class KeyOf>
  void read(const KeyOf& key_of) {
    documents_.clear();
    for (const Queries::Entry entry : entries_) {
      const auto [row, relevance, weight] = queries_.member(entry);
      const double score =
          entry < scores_.size() ? scores_[entry] : copies_[entry - scores_.size()];
      documents_.push_back({row, score, relevance, weight});
    }
    std::ranges::sort(documents_, {}, key_of);
  }

  template <class Visit>
  void for_each(const Visit& visit) {
    for (size_t i = 0; i < size(); ++i) visit(i);
  }

  double discount(size_t index) {
    while (discounts_.size() <= index) discounts_.push_back(discount_at(discounts_.size()));
    return discounts_[index];
  }

  const double* sorted_gains() {
    gains_.clear();
    for (const Document& each : documents_) gains_.push_back(each.gain);
    std::ranges::sort(gains_, std::greater());
    return gains_.data();
  }

  template <class WeightOf>
  void add_pairs(size_t index, Range partners, const WeightOf& weight_of, double& total) {
    if ((unpolled_pairs_ += partners.size()) >= kPairsPerPoll) {
      unpolled_pairs_ = 0;
      context_.poll(thread_);
    }
    Document own = documents_[index];
    for (Document& other : std::span(documents_).subspan(partners.begin, partners.size())) {
      if (other.relevance == own.relevance) continue;
      const PairGradient pair = PairGradient::of(own, other, weight_of(own, other));
      pair.add_to_first(own, total);
      pair.add_to_second(other);
    }
    documents_[index] = own;
  }

 private:
  Context& context_;
  const size_t thread_;
  const Queries& queries_;
  const std::span<const double> scores_, copies_;
  std::span<const Queries::Entry> entries_;
  std::vector<Document> documents_;
  std::vector<double> gains_, discounts_;
  size_t unpolled_pairs_ = 0;
};

template <class Visit>
void for_each_query(Context& context, const Targets& targets, std::span<const double> scores,
                    const Visit& visit) {
  const Queries& queries = targets.queries();
  const std::vector<double> copies = queries.copy_scores(context.communicator(), scores);
  std::vector<HostQuery> workspaces;
  for (size_t thread = 0; thread < context.threads(); ++thread)
    workspaces.emplace_back(context, thread, queries, scores, copies);
  const size_t mean_rows = targets.rows() / std::max<size_t>(queries.size(), 1) + 1;
  context.for_each_run(queries.size(), ceil_div(kRowsPerTask, mean_rows), 100 * mean_rows,
                       [&](Range some, size_t thread) {
                         for (size_t query = some.begin; query < some.end; ++query) {
                           workspaces[thread].select(query);
                           visit(query, workspaces[thread]);
                         }
                       });
}

}  // namespace

void ranking_gradients(Context& context, const PairSettings& pairs, const Targets& targets,
                       std::span<const double> scores, std::span<Gradient> gradients) {
  for_each_query(context, targets, scores, [&](size_t, HostQuery& query) {
    query_gradients(query, pairs, [&](RowId row, Gradient gradient) {
      if (targets.queries().is_own(row)) gradients[row - targets.first_row()] = gradient;
    });
  });
}

double mean_over_queries(Context& context, const QueryMetric& metric, const Targets& targets,
                         std::span<const double> scores) {
  const Queries& queries = targets.queries();
  std::vector<double> terms(queries.size()), weights(queries.size());
  for_each_query(context, targets, scores, [&](size_t index, HostQuery& query) {
    // A query is counted by the worker that has its first row.
    if (!queries.is_own(queries.member(queries.entries(index)[0]).number)) return;
    weights[index] = queries.weight(index);
    terms[index] = weights[index] * query_metric(query, metric);
  });
  return fixed_sum(context, terms.size(), [&](size_t i) { return terms[i]; }) /
         fixed_sum(context, terms.size(), [&](size_t i) { return weights[i]; });
}

}  // namespace sapwood
