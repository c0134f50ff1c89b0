#include "train/text_words.hpp"

#include <cmath>

#include "base/maths.hpp"
#include "model/text_terms.hpp"

namespace sapwood::train {
namespace {

constexpr size_t kMaxWords = 32, kLeastRows = 8;
constexpr size_t kRounds = 3;  // a weak word may show only once the strong ones are allowed for

struct Candidate {
  uint32_t term;
  size_t bytes;
  std::vector<uint32_t> rows = {};
  double weight = 0;    // of its rows
  double strength = 0;  // its greatest squared z-score, at the start of the round
};

std::vector<Candidate> candidates_of(const TextSample& sample, const TextFeatures& vocabulary,
                                     const TermMatrix& matrix) {
  std::vector<Candidate> all;
  for (uint32_t term = 0; term < matrix.terms; ++term)
    all.push_back({term, term_at(vocabulary, term).text.size()});
  for (uint32_t row = 0; row < sample.rows.size(); ++row) {
    for (const auto& entry : matrix.row(row))
      all[entry.term].rows.push_back(row), all[entry.term].weight += sample.rows[row].weight;
  }
  std::erase_if(all, [&](const Candidate& each) {
    return each.rows.size() < kLeastRows || each.rows.size() + kLeastRows > sample.rows.size() ||
           term_at(vocabulary, each.term).kind == TermKind::kCharacters;
  });
  return all;
}

// A response sums to 0, so its sum over most of the rows varies less than independent rows' would.
double strength_of(const TextSample& sample, const Candidate& word,
                   std::span<const Response> responses) {
  double greatest = 0;
  for (const Response& response : responses) {
    Association association(sample, response);
    for (const uint32_t row : word.rows) association.add(row, 1);
    greatest = std::max(greatest, magnitude(association.z_score()));
  }
  return greatest * greatest / std::max(1 - word.weight / double(sample.rows.size()), 0.1);
}

// Takes away the difference between the means of the rows with the word and without it.
Response without_effect(const TextSample& sample, const Candidate& word, const Response& response) {
  const double other_weight = double(sample.rows.size()) - word.weight;
  if (!(word.weight > 0 && other_weight > 0)) return response;
  double sum = 0;
  for (const uint32_t row : word.rows) sum += sample.rows[row].weight * response[row];
  std::vector<double> rest(response.begin(), response.end());
  for (const uint32_t row : word.rows) rest[row] -= sum / word.weight + sum / other_weight;
  return standardized(sample, std::move(rest));
}

}  // namespace

std::vector<uint32_t> telling_words(Context& context, const TextSample& sample,
                                    const TextFeatures& vocabulary, const TermMatrix& matrix,
                                    std::vector<Response> responses) {
  std::vector<Candidate> candidates = candidates_of(sample, vocabulary, matrix);
  // By chance alone, some test passes this in about one table of twenty.
  const double threshold = 2 * log_positive(double(1 + candidates.size() * responses.size())) + 3;
  std::vector<uint32_t> words;
  for (size_t round = 0; round < kRounds; ++round) {
    context.parallel_for(candidates.size(), matrix.entries.size(), [&](size_t i, size_t) {
      candidates[i].strength = strength_of(sample, candidates[i], responses);
    });
    std::ranges::sort(candidates, {}, [](const Candidate& each) {
      return std::tuple(-each.strength, each.bytes, each.term);
    });
    const size_t before = words.size();
    for (const Candidate& word : candidates) {
      if (word.strength <= threshold) break;
      if (std::ranges::count(words, word.term) || strength_of(sample, word, responses) <= threshold)
        continue;
      words.push_back(word.term);
      if (words.size() == kMaxWords) return words;
      context.parallel_for(responses.size(), sample.rows.size(), [&](size_t k, size_t) {
        responses[k] = without_effect(sample, word, responses[k]);
      });
    }
    if (words.size() == before) break;
  }
  return words;
}

}  // namespace sapwood::train
