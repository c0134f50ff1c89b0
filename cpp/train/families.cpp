#include "train/families.hpp"

#include "train/boosting.hpp"
#include "train/deep_forest.hpp"
#include "train/ensembles.hpp"
#include "train/scanner.hpp"
#include "train/single_tree.hpp"
#include "train/validation_mode.hpp"

namespace sapwood::train {
namespace {

std::vector<Family> all_families() {
  std::vector<Family> families{
      {kBoostingFamily, boosting_settings, start_boosting, true, true},
      {"random_forest", ensemble_settings, start_ensemble, true, true},
      {"extra_trees", ensemble_settings, start_ensemble, true, true},
      {"bagging", ensemble_settings, start_ensemble, true, true},
      {"adaboost", ensemble_settings, start_ensemble, false, false},
      {"deep_forest", deep_forest_settings, start_deep_forest, false, true},
      {"scanner", scanner_settings, start_scanner, false, true},
  };
  for (const TreeFamily& tree : tree_families()) {
    families.push_back(
        {tree.name, single_tree_settings, start_single_tree, false, tree.name == "cart"});
  }
  return families;
}

}  // namespace

Parameters Family::check(Parameters given, Goal goal) const {
  Declarations unused;
  Parameters in_force;
  if (holds_out_rows) take_validation_mode(given, in_force);
  in_force.merge(read(std::string(name), std::move(given), goal, unused));
  return in_force;
}

Declarations Family::parameters(Goal goal) const {
  Declarations declared;
  read(std::string(name), {}, goal, declared);
  if (Parameters none, unused; holds_out_rows) take_validation_mode(none, unused, &declared);
  return declared;
}

const Family& find_family(const std::string& name) {
  static const std::vector<Family> families = all_families();
  std::vector<std::string_view> names;
  for (const Family& family : families) names.push_back(family.name);
  return families[ParameterReader({{"family", name}}).choice("family", {}, names, kInternal)];
}

std::unique_ptr<Fit> start_fit(Context& context, Job job) {
  const Family& family = find_family(job.family);
  if (job.training.targets.empty()) fail(job.training.name, " has no target and no labels.");
  if (job.earlier && !family.warm_starts) fail(job.family, " has no warm start.");
  if (job.earlier && job.earlier->family != job.family)
    fail("a warm start of ", job.family, " cannot go on from a model of ", job.earlier->family,
         ".");
  return family.start(context, std::move(job));
}

}  // namespace sapwood::train
