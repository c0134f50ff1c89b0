#include "train/pruning_folds.hpp"

#include <cmath>

#include "train/folds.hpp"
#include "train/setting_text.hpp"

namespace sapwood::train {

Parameters choose_pruning_folds(Context& context, const Job& job, TreeData& data) {
  if (!is_word(value_of(job.settings, "ccp_alpha"), "cv")) return {};
  Parameters settings = job.settings, findings;
  read_learner(tree_family(job.family), settings, !data.classes.empty());
  const int64_t count = std::get<int64_t>(settings.at("cv"));
  const auto seed = static_cast<uint64_t>(std::get<int64_t>(settings.at("random_state")));
  const TrainingSet& set = job.training;
  std::vector<Fold>& folds = data.extras.folds;
  findings["validation"] = validation_name(set, data.validation_mode);
  if (folds.empty() && (set.groups || set.time)) {
    const TrainingSet kept = select_targets(set, data.rows);
    const FoldOptions options{1 / double(count), size_t(count), seed};
    for (const FoldMask& fold : validation_folds(context, kept, {}, options)) {
      folds.push_back(
          {selected_rows(fold.training, kept.rows()), selected_rows(fold.held_out, kept.rows())});
    }
    if (set.time) findings["time"] = std::string("given");
    if (set.groups) {
      findings["groups"] = std::string("given");
      findings["group_count"] = int64_t(group_numbers(context.communicator(), kept, {}).count);
    }
  }
  size_t held_out = folds.empty() ? data.targets.rows() : 0;
  for (const Fold& fold : folds) held_out += fold.held_out.size();
  findings["folds"] = folds.empty() ? count : int64_t(folds.size());
  findings["held_out_rows"] = int64_t(held_out);
  return findings;
}

void record_pruning_scores(Model& tree) {
  if (!tree.history.contains("cv_loss")) return;
  const std::vector<double>& losses = tree.history.at("cv_loss");
  const std::vector<double>& alphas = tree.history.at("cv_alpha");
  const auto chosen = std::ranges::find(alphas, tree.history.at("ccp_alpha")[0]) - alphas.begin();
  const bool classifies = !tree.classes.empty();
  const bool is_absolute = is_word(tree.settings.at("criterion"), "absolute_error");
  const auto score = [&](double loss) {
    return classifies ? 1 - loss : is_absolute ? loss : std::sqrt(std::max(loss, 0.0));
  };
  tree.findings["metric"] = std::string(classifies    ? "accuracy"
                                        : is_absolute ? "mean_absolute_error"
                                                      : "root_mean_squared_error");
  tree.findings["score"] = score(losses.at(size_t(chosen)));
  tree.findings["constant_score"] = score(losses.back());
}

}  // namespace sapwood::train
