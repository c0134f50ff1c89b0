#include "learn/metrics.hpp"

#include <cmath>

#include "support/harness.hpp"
#include "support/rng.hpp"
#include "support/training.hpp"

namespace sapwood::test {
namespace {

constexpr size_t kRows = 700;

LossSettings default_loss(size_t classes) { return read_boost_settings({}, {classes}).loss; }

// Weighted rows with scores that are coarse enough to tie.
class Scoring {
 public:
  explicit Scoring(size_t classes)
      : problem_(random_problem({kRows, 2}, classes, true, classes)),
        outputs_(classes > 2 ? classes : 1),
        scores_(outputs_ * kRows),
        targets_(context_, {problem_.targets, problem_.weights}, kRows, {classes}) {
    Rng rng(9);
    for (size_t i = 0; i < scores_.size(); ++i)
      scores_[i] = std::round(4 * (rng.bell() + y(i % kRows))) / 4;
  }

  double y(size_t row) const { return problem_.targets[row]; }
  double score(size_t row, size_t output = 0) const { return scores_[output * kRows + row]; }

  double metric(std::string_view name) {
    const size_t classes = problem_.classes;
    const Link link = classes == 0   ? Link::kIdentity
                      : classes == 2 ? Link::kLogistic
                                     : Link::kSoftmax;
    return find_metric(name, default_loss(classes))
        .evaluate(context_, {link, outputs_, scores_, targets_});
  }

  double mean(FunctionRef<double(size_t)> term) const {
    double sum = 0, weight = 0;
    for (size_t row = 0; row < kRows; ++row) {
      sum += problem_.weights[row] * term(row);
      weight += problem_.weights[row];
    }
    return sum / weight;
  }

 private:
  Context context_{{}};
  Problem problem_;
  size_t outputs_;
  std::vector<double> scores_;
  Targets targets_;
};

constexpr double kError = 1e-7;  // weights are kept as floats

TEST(regression_metrics_follow_their_formulas) {
  Scoring s(0);
  const double squared = s.mean([&](size_t i) { return std::pow(s.score(i) - s.y(i), 2); });
  const double absolute = s.mean([&](size_t i) { return std::abs(s.score(i) - s.y(i)); });
  const double centre = s.mean([&](size_t i) { return s.y(i); });
  const double variance = s.mean([&](size_t i) { return std::pow(s.y(i) - centre, 2); });
  CHECK_NEAR(s.metric("mean_squared_error"), squared, kError);
  CHECK_NEAR(s.metric("root_mean_squared_error"), std::sqrt(squared), kError);
  CHECK_NEAR(s.metric("mean_absolute_error"), absolute, kError);
  CHECK_NEAR(s.metric("r2"), 1 - squared / variance, kError);
}

TEST(two_class_metrics_follow_their_formulas) {
  Scoring s(2);
  const auto loss = [&](size_t i) {
    return std::log1p(std::exp(s.score(i))) - s.y(i) * s.score(i);
  };
  CHECK_NEAR(s.metric("log_loss"), s.mean(loss), kError);
  const auto right = [&](size_t i) { return (s.score(i) > 0) == (s.y(i) == 1); };
  CHECK_NEAR(s.metric("accuracy"), s.mean(right), kError);

  const double positives = s.mean([&](size_t i) { return s.y(i); });
  const double ordered_pairs = s.mean([&](size_t i) {
    return s.y(i) * s.mean([&](size_t j) {
      return (1 - s.y(j)) * (s.score(i) == s.score(j) ? 0.5 : s.score(i) > s.score(j));
    });
  });
  CHECK_NEAR(s.metric("roc_auc"), ordered_pairs / (positives * (1 - positives)), kError);
  const double precisions = s.mean([&](size_t i) {
    return s.y(i) * s.mean([&](size_t j) { return s.y(j) * (s.score(j) >= s.score(i)); }) /
           s.mean([&](size_t j) { return s.score(j) >= s.score(i); });
  });
  CHECK_NEAR(s.metric("average_precision"), precisions / positives, kError);
}

TEST(multiclass_metrics_follow_their_formulas) {
  Scoring s(4);
  const auto loss = [&](size_t i) {
    double total = 0;
    for (size_t k = 0; k < 4; ++k) total += std::exp(s.score(i, k));
    return std::log(total) - s.score(i, static_cast<size_t>(s.y(i)));
  };
  const auto right = [&](size_t i) {
    size_t top = 0;
    for (size_t k = 1; k < 4; ++k) top = s.score(i, k) > s.score(i, top) ? k : top;
    return top == static_cast<size_t>(s.y(i));
  };
  CHECK_NEAR(s.metric("log_loss"), s.mean(loss), kError);
  CHECK_NEAR(s.metric("accuracy"), s.mean(right), kError);
}

TEST(a_metric_that_does_not_suit_the_task_is_refused_with_those_that_do) {
  CHECK_THROWS(InvalidInput, "'log_loss', 'accuracy'", find_metric("roc_auc", default_loss(3)));
  CHECK_THROWS(InvalidInput, "'r2'", find_metric("accuracy", default_loss(0)));
}

}  // namespace
}  // namespace sapwood::test
