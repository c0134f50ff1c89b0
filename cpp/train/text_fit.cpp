#include "train/text_fit.hpp"

#include <array>

#include "model/text_terms.hpp"
#include "train/text_scores.hpp"
#include "train/text_words.hpp"

namespace sapwood::train {
namespace {

constexpr double kLeastZScore = 3;  // of an output that is kept
constexpr size_t kMaxResponses = 128;
constexpr size_t kFewClasses = 10;  // up to this many get a score each, even if they are ordered

void append(std::vector<Response>& responses, std::vector<Response> more) {
  std::ranges::move(more, std::back_inserter(responses));
}

// Each target, what the other columns leave of it, and its classes if it seems to have any.
std::vector<Response> responses_of(Context& context, const TextSample& sample,
                                   const TermMatrix& matrix, const OtherColumns& others) {
  const size_t targets = std::min(sample.rows[0].targets.size(), kMaxResponses);
  const size_t share = kMaxResponses / targets;
  std::vector<Response> responses;
  for (size_t index = 0; index < targets; ++index) {
    context.poll();
    const TargetValues target(sample, index);
    responses.push_back(target.ordered());
    if (share < 2) continue;
    if (auto residual = others.residual(responses.back()))
      responses.push_back(std::move(*residual));
    if (target.classes() <= 2) continue;
    if (target.classes() <= kFewClasses ||
        fit_scores(context, sample, matrix, std::array{target.parity()})[0].z_score > kLeastZScore)
      append(responses, target.indicators(share - 2));
  }
  return responses;
}

// The length also tells a missing text from the others.
bool length_matters(const TextSample& sample, std::span<const Response> responses) {
  std::vector<float> lengths, is_missing;
  for (const TextRow& row : sample.rows) {
    lengths.push_back(float(log_positive(double(1 + count_tokens(row.text)))));
    is_missing.push_back(row.text.empty());
  }
  return std::ranges::any_of(responses, [&](const Response& response) {
    return magnitude(z_score(sample, lengths, response)) > kLeastZScore ||
           magnitude(z_score(sample, is_missing, response)) > kLeastZScore;
  });
}

// The transform with the mean of these folds' scores.
TextFeatures with_scores(TextFeatures features, std::span<const LinearScore> scores, Range folds) {
  features.intercepts.resize(scores.size());
  features.weights.resize(features.idf.size() * scores.size());
  const auto count = static_cast<float>(folds.size());
  for (size_t k = 0; k < scores.size(); ++k) {
    for (size_t fold = folds.begin; fold < folds.end; ++fold) {
      features.intercepts[k] += scores[k].intercepts[fold] / count;
      for (size_t term = 0; term < features.idf.size(); ++term)
        features.weights[term * scores.size() + k] += scores[k].weights[fold][term] / count;
    }
  }
  return features;
}

}  // namespace

// The model's scores are the mean of the folds'. A fit to all the rows would be shrunk less, and so
// be on another scale than the one that the trees learn.
std::optional<TextFit> fit_text(Context& context, const TrainingSet& set, const RowMask& rows,
                                TableSource& source, FeatureId column, uint64_t seed) {
  TextFit fit;
  const TextSample sample = sample_texts(context, set, rows, source, column, seed, fit.folds);
  if (sample.rows.empty()) return {};
  TextFeatures features = fit_vocabulary(context, sample);
  features.inputs = {column};
  const TermMatrix matrix = term_matrix(context, features, sample);

  const OtherColumns others(sample);
  std::vector<Response> responses = responses_of(context, sample, matrix, others);
  std::vector<LinearScore> scores = fit_scores(context, sample, matrix, responses);
  std::erase_if(scores, [](const LinearScore& score) { return !(score.z_score > kLeastZScore); });
  if (length_matters(sample, responses))
    features.options.push_back(static_cast<uint8_t>(TextOption::kLength));
  append(responses, others.interactions(others.residual(responses[0]).value_or(responses[0])));
  features.words = telling_words(context, sample, features, matrix, std::move(responses));
  if (scores.empty()) features = with_only_words(features);

  fit.features = with_scores(features, scores, {0, sample.folds});
  if (fit.features.width() == 0) return {};
  for (size_t fold = 0; fold < sample.folds; ++fold)
    fit.by_fold.push_back(with_scores(features, scores, {fold, fold + 1}));
  return fit;
}

}  // namespace sapwood::train
