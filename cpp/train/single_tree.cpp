#include "train/single_tree.hpp"

#include "train/leak_check.hpp"
#include "train/list_settings.hpp"
#include "train/pruning_folds.hpp"
#include "train/tree_data.hpp"

namespace sapwood::train {
namespace {

TreeFit rank_rows(Context& context, Job& job, const TreeData& data) {
  Model model;
  model.family = job.family;
  model.settings = job.settings;
  model.schema = data.schema;
  model.classes = data.classes;
  return {context, std::move(model), data.labelled_rows(), data.extras};
}

class SingleTreeFit final : public Fit {
 public:
  SingleTreeFit(Context& context, Job job)
      : context_(context),
        job_(std::move(job)),
        data_(context, job_, tree_family(job_.family), "") {}

  void run() override {
    Parameters findings = choose_pruning_folds(context_, job_, data_);
    model_ = data_.transforms.narrow(rank_rows(context_, job_, data_).model());
    if (tree_family(job_.family).takes_numbers) data_.transforms.record(model_->settings);
    model_->findings.merge(findings);
    record_pruning_scores(*model_);
    model_->settings.merge(data_.recorded);
    model_->findings.merge(find_leak(*model_, data_.targets, *data_.source));
    job_.progress({1, 1});
  }

  bool has_model() const override { return model_.has_value(); }
  Model take_model() override { return std::move(model_.value()); }

 private:
  Context& context_;
  Job job_;
  TreeData data_;
  std::optional<Model> model_;
};

}  // namespace

Parameters single_tree_settings(const std::string& name, Parameters given, Goal goal,
                                Declarations& declared) {
  const TreeFamily& family = tree_family(name);
  for (const Declaration* list : {&kClassWeight, &kMonotonicCst, &kOrdinalFeatures}) {
    if (list == &kClassWeight ? goal.classes == 0 : list->name != family.column_setting) continue;
    declared.push_back(*list);
    given.erase(list->name);
  }
  if (family.takes_numbers) take_transform_settings(given, false, &declared);
  read_learner(family, given, goal.classes > 0, &declared);
  return given;
}

std::unique_ptr<Fit> start_single_tree(Context& context, Job job) {
  return std::make_unique<SingleTreeFit>(context, std::move(job));
}

Model candidate_splits(Context& context, Job job, const SharedArray<double>& shares) {
  if (shares.size() != job.training.rows()) fail("the shares do not match the table's rows.");
  const TreeData data(context, job, tree_family(job.family), "");
  return data.transforms.narrow(
      rank_rows(context, job, data).candidates(select(shares, data.rows)));
}

}  // namespace sapwood::train
