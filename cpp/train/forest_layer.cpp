#include "train/forest_layer.hpp"

#include "ensemble/ensemble.hpp"

namespace sapwood::train {

ForestLayer::ForestLayer(ParameterReader& in, int64_t default_forests, int64_t default_trees)
    : forests_(in.count("n_forests", default_forests, {1},
                        "The number of forests in each layer, or for each window size of a "
                        "scanner. Random forests alternate with completely random ones.")) {
  auto trees =
      int64_t(in.count("n_estimators", default_trees, {1}, "The number of trees in each forest."));
  const Value& cv =
      in.read({"cv",
               "oob",
               {.integers = Integers{2}, .words = {"oob"}},
               "How a training row gets class vectors from trees that never saw it: out of bag, or "
               "from this many folds. Each fold then has `n_estimators` trees of its own."});
  if (const auto* folds = std::get_if<int64_t>(&cv)) {
    set("folds", *folds);
    trees *= *folds;
  }
  set("n_estimators", trees);
  set("max_samples", 1.0);
  set("random_state", int64_t(in.seed("Seeds every random draw.")));
  read_max_depth(in);
  set("estimator__max_depth", in.in_force("max_depth"));
}

// Out-of-bag class vectors need a bootstrap. With folds, a completely random forest takes every
// row.
ensemble::Settings ForestLayer::forest(size_t layer, size_t index, bool classifies) const {
  const bool is_extra = index % 2 == 1;
  Parameters settings = shared_;
  const auto seed = static_cast<uint64_t>(std::get<int64_t>(settings["random_state"]));
  settings["random_state"] = int64_t(ensemble::member_seed(seed, layer * forests_ + index));
  settings["bootstrap"] = !is_extra || !settings.contains("folds");
  settings["estimator__splitter"] = std::string(is_extra ? "random" : "best");
  settings["estimator__max_features"] = is_extra     ? Value(int64_t{1})
                                        : classifies ? Value(std::string("sqrt"))
                                                     : Value(1.0 / 3);
  return {is_extra ? "extra_trees" : "random_forest", std::move(settings), classifies};
}

Model grow_layer_forest(Context& context, const Job& job, const Problem& problem,
                        ensemble::Settings settings, const EnsembleHoldOut& hold_out,
                        Progress& progress, std::vector<double>* class_vectors) {
  settings = hold_out.for_model(std::move(settings));
  Model forest = ensemble::empty_model(problem, settings);
  grow_trees(context, job, problem, settings, forest, progress);
  const auto predict = [&](const ensemble::Settings& own, const Model& trees) {
    *class_vectors = out_of_bag_scores(context, problem, own, trees);
  };
  if (class_vectors)
    hold_out.with_forest(context, job, problem, settings, forest, progress, predict);
  return forest;
}

std::vector<std::string> output_names(std::span<const Classes> classes) {
  return classes.empty() ? std::vector<std::string>{"mean"} : classes[0].labels;
}

}  // namespace sapwood::train
