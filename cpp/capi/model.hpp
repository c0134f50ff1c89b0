// The handle of a model: the model, with its predictors and its explainer.
#pragma once

#include <atomic>
#include <mutex>

#include "capi/boundary.hpp"
#include "serve/predictor.hpp"
#include "serve/row_scorer.hpp"
#include "serve/shap.hpp"

namespace sapwood::capi {

// A value that the first thread to need it constructs. If that throws, the next thread tries again.
template <class T>
class Lazy {
 public:
  template <class... Arguments>
  const T& get(Arguments&... arguments) const {
    const std::lock_guard lock(mutex_);
    if (!made_) made_ = std::make_unique<T>(arguments...);
    return *made_;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::unique_ptr<const T> made_;
};

inline Output to_output(sapwood_output output) {
  if (output != SAPWOOD_PREDICTIONS && output != SAPWOOD_RAW_SCORES) [[unlikely]]
    fail("output is ", output, ", but it must be SAPWOOD_PREDICTIONS or SAPWOOD_RAW_SCORES.");
  return output == SAPWOOD_RAW_SCORES ? Output::kRawScores : Output::kLinked;
}

}  // namespace sapwood::capi

struct sapwood_model {
 public:
  explicit sapwood_model(sapwood::FrozenModel model);

  const sapwood::Model& model() const { return predictor_.model(); }
  const std::vector<std::string>& names() const { return names_; }
  const sapwood::Predictor& predictor() const { return predictor_; }
  const sapwood::CellReader& cells() const { return cells_; }
  const sapwood::RowScorer& row_scorer() const { return row_scorer_.get(predictor_.frozen()); }
  const sapwood::Explainer& explainer(sapwood::Context& context) const {
    return explainer_.get(context, predictor_.frozen());
  }

  bool needs_offsets() const { return needs_offsets_; }

  // Throws unless the model accepts this many offsets for each row. The count may be 0.
  void check_offsets(size_t count) const;

  mutable std::atomic<size_t> references = 1;

 private:
  sapwood::Predictor predictor_;
  sapwood::CellReader cells_;
  bool needs_offsets_;
  std::vector<std::string> names_;  // of the columns, which a caller may borrow
  sapwood::capi::Lazy<sapwood::RowScorer> row_scorer_;
  sapwood::capi::Lazy<sapwood::Explainer> explainer_;
};
