#include "train/forest_layer.hpp"

namespace sapwood::train {

ForestLayer::ForestLayer(ParameterReader& in, int64_t default_forests, int64_t default_trees)
    : forests_(size_t(in.integer("n_forests", default_forests, 1))) {
  int64_t trees = in.integer("n_estimators", default_trees, 1);
  if (in.is_auto("cv") || in.holds<std::string>("cv")) {
    in.choice("cv", 0, {"oob"});
  } else {
    const int64_t folds = in.integer("cv", 2, 2);
    set("folds", folds);
    trees *= folds;
  }
  set("n_estimators", trees);
  set("random_state", in.integer("random_state", 0, 0, std::numeric_limits<int64_t>::max()));
  in.optional_integer("max_depth", 1);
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

std::vector<std::string> output_names(std::span<const Classes> classes) {
  return classes.empty() ? std::vector<std::string>{"mean"} : classes[0].labels;
}

}  // namespace sapwood::train
