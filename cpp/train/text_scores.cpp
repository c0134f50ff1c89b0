#include "train/text_scores.hpp"

#include <cmath>

namespace sapwood::train {
namespace {

constexpr float kPenalties[] = {1, 4, 16, 64};
constexpr size_t kIterations = 10;

// One pass over the matrix serves this many responses. Each lane's arithmetic is its own.
constexpr size_t kLanes = 4;
using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));
using Vector = std::vector<Lanes>;  // by term

Lanes ratio(Lanes a, Lanes b) {
  for (size_t k = 0; k < kLanes; ++k) a[k] = b[k] > 0 ? a[k] / b[k] : 0;
  return a;
}

Lanes dot(const Vector& a, const Vector& b) {
  Lanes sum{};
  for (size_t term = 0; term < a.size(); ++term) sum += a[term] * b[term];
  return sum;
}

// The regression on the rows outside one fold, with the terms and the responses centred.
class Ridge {
 public:
  Ridge(const TextSample& sample, const TermMatrix& matrix, size_t fold)
      : matrix_(matrix), means_(matrix.terms) {
    for (uint32_t row = 0; const TextRow& each : sample.rows) {
      if (each.fold != fold && !each.text.empty()) rows_.push_back({row, float(each.weight)});
      ++row;
    }
    for (const Row& row : rows_) total_weight_ += row.weight;
    for (const auto [row, weight] : rows_) {
      for (const auto [term, value] : matrix.row(row))
        means_[term] += ratio(Lanes{} + weight * value, total_weight_);
    }
  }

  Lanes intercept(const Vector& weights) const { return -dot(means_, weights); }

  Lanes sum(size_t row, const Vector& weights) const {
    Lanes total{};
    for (const auto [term, value] : matrix_.row(row)) total += value * weights[term];
    return total;
  }

  // Conjugate gradients on the normal equations, with their diagonal as the preconditioner.
  template <class Poll>
  Vector solve(std::span<const Response> responses, float penalty, const Poll& poll) const {
    const std::vector<Lanes> targets = centred(responses);
    const Vector penalties = penalties_of(targets, penalty);
    Vector weights(matrix_.terms), residual = weights, direction = weights, diagonal = penalties;
    for (size_t i = 0; const auto [row, weight] : rows_) {
      for (const auto [term, value] : matrix_.row(row))
        residual[term] += weight * value * targets[i], diagonal[term] += weight * value * value;
      ++i;
    }
    Lanes last_norm{};
    for (size_t iteration = 0; iteration < kIterations; ++iteration) {
      poll();
      Vector scaled = residual;
      for (size_t term = 0; term < scaled.size(); ++term) scaled[term] /= diagonal[term];
      const Lanes norm = dot(residual, scaled), kept = ratio(norm, std::exchange(last_norm, norm));
      for (size_t term = 0; term < scaled.size(); ++term)
        direction[term] = scaled[term] + kept * direction[term];
      const Vector product = times_normal_matrix(direction, penalties);
      const Lanes step = ratio(norm, dot(direction, product));
      for (size_t term = 0; term < scaled.size(); ++term)
        weights[term] += step * direction[term], residual[term] -= step * product[term];
    }
    return weights;
  }

 private:
  struct Row {
    uint32_t index;
    float weight;
  };

  std::vector<Lanes> centred(std::span<const Response> responses) const {
    std::vector<Lanes> targets(rows_.size());
    Lanes total{};
    for (size_t i = 0; i < rows_.size(); ++i) {
      for (size_t k = 0; k < responses.size(); ++k) targets[i][k] = responses[k][rows_[i].index];
      total += rows_[i].weight * targets[i];
    }
    for (Lanes& target : targets) target -= ratio(total, total_weight_);
    return targets;
  }

  // A term's prior variance is in proportion to (1 + z^2)^(3/4), for the z-score of its presence.
  Vector penalties_of(std::span<const Lanes> targets, float penalty) const {
    Vector sums(matrix_.terms), counts = sums;
    for (size_t i = 0; const auto [row, weight] : rows_) {
      for (const auto& entry : matrix_.row(row))
        sums[entry.term] += weight * targets[i], counts[entry.term] += weight * weight;
      ++i;
    }
    Vector variances(matrix_.terms);
    for (size_t term = 0; term < variances.size(); ++term) {
      const Lanes evidence = 1 + ratio(sums[term] * sums[term], counts[term]);
      for (size_t k = 0; k < kLanes; ++k)
        variances[term][k] = std::sqrt(evidence[k] * std::sqrt(evidence[k]));
    }
    const Lanes all = dot(counts, Vector(matrix_.terms, Lanes{} + 1));
    const Lanes inverse_mean = ratio(all + 1, dot(counts, variances) + 1);
    for (Lanes& each : variances) each = penalty / (each * inverse_mean);
    return variances;
  }

  Vector times_normal_matrix(const Vector& direction, Vector product) const {
    for (size_t term = 0; term < product.size(); ++term) product[term] *= direction[term];
    const Lanes shift = intercept(direction);
    for (const auto [row, weight] : rows_) {
      const Lanes fitted = weight * (sum(row, direction) + shift);
      for (const auto [term, value] : matrix_.row(row)) product[term] += value * fitted;
    }
    return product;
  }

  const TermMatrix& matrix_;
  std::vector<Row> rows_;
  Lanes total_weight_{};
  Vector means_;
};

std::vector<LinearScore> cross_fit(Context& context, const TextSample& sample,
                                   const TermMatrix& matrix, std::span<const Response> responses,
                                   float penalty) {
  const size_t folds = sample.folds, tasks = ceil_div(responses.size(), kLanes) * folds;
  std::vector scores(
      responses.size(),
      LinearScore{std::vector(folds, std::vector<float>(matrix.terms)), std::vector<float>(folds),
                  std::vector<float>(sample.rows.size())});
  const auto fit_fold = [&](size_t task, size_t thread) {
    const size_t fold = task % folds;
    const Range some = run(task / folds, kLanes, responses.size());
    const Ridge ridge(sample, matrix, fold);
    const Vector weights = ridge.solve(responses.subspan(some.begin, some.size()), penalty,
                                       [&] { context.poll(thread); });
    const Lanes intercept = ridge.intercept(weights);
    for (size_t k = 0; k < some.size(); ++k) {
      LinearScore& score = scores[some.begin + k];
      score.intercepts[fold] = intercept[k];
      for (size_t term = 0; term < matrix.terms; ++term)
        score.weights[fold][term] = weights[term][k];
    }
    for (size_t row = 0; row < sample.rows.size(); ++row) {
      if (sample.rows[row].fold != fold || sample.rows[row].text.empty()) continue;
      const Lanes value = intercept + ridge.sum(row, weights);
      for (size_t k = 0; k < some.size(); ++k) scores[some.begin + k].out_of_fold[row] = value[k];
    }
  };
  context.parallel_for(tasks, tasks * matrix.entries.size() * kIterations, fit_fold);
  for (size_t k = 0; k < scores.size(); ++k)
    scores[k].z_score = z_score(sample, scores[k].out_of_fold, responses[k]);
  return scores;
}

// The sum of the squared correlations. Trees need only a score's order, so its scale is no matter.
double variance_explained(const TextSample& sample, std::span<const LinearScore> scores,
                          std::span<const Response> responses) {
  double total = 0;
  for (size_t k = 0; k < scores.size(); ++k) {
    const std::vector<float>& values = scores[k].out_of_fold;
    const Response score = standardized(sample, {values.begin(), values.end()});
    double sum = 0;
    for (size_t row = 0; row < score.size(); ++row)
      sum += sample.rows[row].weight * score[row] * responses[k][row];
    total += sum > 0 ? sum * sum : 0;
  }
  return total;
}

}  // namespace

std::vector<LinearScore> fit_scores(Context& context, const TextSample& sample,
                                    const TermMatrix& matrix, std::span<const Response> responses) {
  std::vector<LinearScore> best;
  double most = 0;
  for (const float penalty : kPenalties) {
    std::vector<LinearScore> scores = cross_fit(context, sample, matrix, responses, penalty);
    const double explained = variance_explained(sample, scores, responses);
    if (!best.empty() && !(explained > most)) break;
    best = std::move(scores), most = explained;
  }
  return best;
}

}  // namespace sapwood::train
