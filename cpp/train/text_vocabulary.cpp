#include "train/text_vocabulary.hpp"

#include <bit>
#include <cmath>
#include <unordered_map>

#include "base/maths.hpp"
#include "model/text_terms.hpp"

namespace sapwood::train {
namespace {

struct WeightedTerm {
  Term term;
  double weight;
};

// Pairs and n-grams are many and overlap, so each counts for less than a word. A whole value must
// be able to outweigh its parts.
double importance(Term term) {
  if (term.kind == TermKind::kWhole) return 2;
  return term.kind == TermKind::kCharacters || term.text.find(' ') != term.text.npos ? 0.5 : 1;
}

// Each term that has enough sources, and how many it has.
std::vector<WeightedTerm> count_sources(Context& context, const TextSample& sample) {
  struct Count {
    uint32_t sources = 0, last = kNone;
  };
  std::unordered_map<Term, Count, decltype([](Term term) { return term.hash(); })> counts;
  for (const TextRow& row : sample.rows) {
    context.poll();
    for_each_term(row.text, sample.has_short_texts, [&](Term term, auto) {
      Count& count = counts[term];
      count.sources += std::exchange(count.last, row.source) != row.source;
    });
  }
  std::vector<WeightedTerm> terms;
  for (const auto& [term, count] : counts) {
    if (count.sources >= sample.least_sources) terms.push_back({term, double(count.sources)});
  }
  return terms;
}

// The terms' weights become their idfs.
TextFeatures with_vocabulary(TextFeatures features, std::vector<WeightedTerm> terms) {
  const size_t buckets = std::bit_ceil(terms.size());
  const auto bucket_of = [&](Term term) { return term.hash() & (buckets - 1); };
  std::ranges::sort(terms, {},
                    [&](auto each) { return std::pair(bucket_of(each.term), each.term); });
  for (const auto& [term, idf] : terms) {
    features.buckets.resize(bucket_of(term) + 1, static_cast<uint32_t>(features.idf.size()));
    features.term_bytes.push_back(static_cast<uint8_t>(term.kind));
    features.term_bytes.insert(features.term_bytes.end(), term.text.begin(), term.text.end());
    features.term_ends.push_back(static_cast<uint32_t>(features.term_bytes.size()));
    features.idf.push_back(static_cast<float>(idf));
  }
  features.buckets.resize(buckets + 1, static_cast<uint32_t>(terms.size()));
  return features;
}

}  // namespace

TextFeatures fit_vocabulary(Context& context, const TextSample& sample) {
  std::vector<WeightedTerm> terms = count_sources(context, sample);
  if (terms.size() > kMaxTerms) {
    std::ranges::nth_element(terms, terms.begin() + kMaxTerms, {}, [](const WeightedTerm& each) {
      return std::pair(-each.weight * importance(each.term), each.term);
    });
    terms.resize(kMaxTerms);
  }
  for (auto& [term, weight] : terms)
    weight = importance(term) * (1 + log_positive(double(sample.sources) / weight));
  TextFeatures features;
  if (sample.has_short_texts) features.options = {static_cast<uint8_t>(TextOption::kShortTexts)};
  return with_vocabulary(std::move(features), std::move(terms));
}

TextFeatures with_only_words(const TextFeatures& features) {
  std::vector<WeightedTerm> terms;
  for (const uint32_t word : features.words)
    terms.push_back({term_at(features, word), features.idf[word]});
  TextFeatures fewer = with_vocabulary({features.inputs, features.options}, terms);
  for (const WeightedTerm& each : terms) fewer.words.push_back(find_term(fewer, each.term));
  return fewer;
}

TermMatrix term_matrix(Context& context, const TextFeatures& features, const TextSample& sample) {
  TermMatrix matrix{features.idf.size()};
  std::vector<size_t> last_row(matrix.terms, kNone);
  for (size_t row = 0; row < sample.rows.size(); ++row) {
    context.poll();
    double squares = 0;
    for_each_term(sample.rows[row].text, sample.has_short_texts, [&](Term each, auto) {
      const uint32_t term = find_term(features, each);
      if (term == kNone || std::exchange(last_row[term], row) == row) return;
      matrix.entries.push_back({term, features.idf[term]});
      squares += double{features.idf[term]} * features.idf[term];
    });
    for (TermMatrix::Entry& entry : std::span(matrix.entries).subspan(matrix.starts.back()))
      entry.value /= static_cast<float>(std::sqrt(squares));
    matrix.starts.push_back(matrix.entries.size());
  }
  return matrix;
}

}  // namespace sapwood::train
