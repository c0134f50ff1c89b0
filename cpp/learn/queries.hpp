// The query groups of learning to rank: which rows are ranked together.
//
// A query may have rows on several workers. Each of those workers then ranks the whole query, from
// *copies* of its rows' relevance, weight and score, and keeps the results for its own rows.
#pragma once

#include <span>
#include <vector>

#include "base/communicator.hpp"

namespace sapwood {

class Queries {
 public:
  // The index of one of this worker's rows or, counting on after those, of a copy.
  using Entry = uint32_t;

  struct Member {
    RowId number;  // among all workers' rows
    double relevance, weight;
  };

  Queries() = default;

  // Rows that share a number, on any worker, are one query. `weights` may be empty. It and
  // `relevance` are borrowed.
  Queries(Communicator& workers, std::span<const uint32_t> numbers, RowId first_row,
          std::span<const double> relevance, std::span<const float> weights);

  size_t size() const { return starts_.size() - 1; }

  // The query's rows, in row order.
  std::span<const Entry> entries(size_t query) const {
    return {entries_.data() + starts_[query], entries_.data() + starts_[query + 1]};
  }

  Member member(Entry entry) const {
    if (entry >= relevance_.size()) return copies_[entry - relevance_.size()];
    return {first_row_ + entry, relevance_[entry], weights_.empty() ? 1.0 : weights_[entry]};
  }

  // The mean of its rows' weights.
  double weight(size_t query) const {
    double total = 0;
    for (const Entry entry : entries(query)) total += member(entry).weight;
    return total / static_cast<double>(entries(query).size());
  }

  bool is_own(RowId number) const { return number - first_row_ < relevance_.size(); }

  // Gathers each copy's score from the worker that owns its row.
  std::vector<double> copy_scores(Communicator& workers, std::span<const double> scores) const;

 private:
  std::vector<uint32_t> copy_shared(Communicator& workers, std::span<const uint32_t> numbers);

  RowId first_row_ = 0;
  std::span<const double> relevance_;
  std::span<const float> weights_;
  std::vector<Entry> entries_, starts_ = {0};
  std::vector<RowId> copied_;  // this worker's rows that have copies
  std::vector<Member> copies_;
};

}  // namespace sapwood
