#include "ensemble/ensemble.hpp"

#include <atomic>

#include "base/error.hpp"
#include "ensemble/bags.hpp"
#include "model/file.hpp"

namespace sapwood::ensemble {
namespace {

bool keeps_every_column(std::span<const FeatureId> drawn, const Settings& settings, size_t width) {
  return !settings.features.replaces && drawn.size() == width;
}

// The problem restricted to these features. The columns' codes are shared, not copied.
Problem with_features(const Problem& problem, std::span<const FeatureId> features) {
  Problem narrow{ProblemTargets(problem), {{}, problem.table.rows, {}, {}}};
  narrow.extras.monotone.clear();
  narrow.extras.ordinal.clear();
  for (const FeatureId feature : features) {
    if (!problem.extras.monotone.empty()) {
      narrow.extras.monotone.push_back(problem.extras.monotone[feature]);
    }
    if (std::ranges::count(problem.extras.ordinal, feature) > 0) {
      narrow.extras.ordinal.push_back(static_cast<FeatureId>(narrow.width()));
    }
    const RankedTable& table = problem.table;
    table.schema.features.is_shared(feature)
        ? narrow.table.schema.add_plain(1)
        : narrow.table.schema.features.push_back(table.schema.features[feature]);
    table.columns.is_shared(feature) ? narrow.table.columns.push_shared(table.columns[feature])
                                     : narrow.table.columns.push_back(table.columns[feature]);
  }
  return narrow;
}

}  // namespace

Tree grow_member(Context& context, const Problem& problem, const Settings& settings,
                 std::vector<Case> cases, size_t index) {
  const auto grow_on = [&](const Problem& own) {
    return settings.learner->grow(context, own, std::move(cases), settings.seed_of(index));
  };
  const std::vector<FeatureId> features = features_for_tree(settings, index, problem.table.schema);
  if (keeps_every_column(features, settings, problem.width())) return grow_on(problem);
  Tree tree = grow_on(with_features(problem, features));
  tree.renumber_features(features);
  return tree;
}

Model empty_model(const Problem& problem, const Settings& settings) {
  settings.learner->check(problem);
  if (settings.boosts && problem.targets > 1) fail("AdaBoost learns only one target.");
  Model model;
  model.family = settings.family;
  model.settings = settings.in_force;
  model.schema = problem.table.schema;
  model.classes = problem.classes;
  model.blend = settings.blend;
  model.link = settings.boosts && problem.classifies ? Link::kSamme : Link::kIdentity;
  model.base_scores.assign(problem.outputs(), 0);
  model.history["rows"] = {static_cast<double>(problem.input_rows())};
  if (const Bags bags(problem, settings); !bags.rates().empty() || !settings.groups.empty()) {
    uint64_t hash = 0;
    for (const double rate : bags.rates()) hash = mix(hash + bits_as<uint64_t>(rate));
    for (const uint32_t group : settings.groups) hash = mix(hash + group + 1);
    model.history[kRatesHash] = {static_cast<double>(hash >> 12)};
  }
  const std::vector<FeatureId> features = features_for_tree(settings, 0, problem.table.schema);
  const History entries = keeps_every_column(features, settings, problem.width())
                              ? settings.learner->history_entries(problem)
                              : settings.learner->history_entries(with_features(problem, features));
  for (const auto& [name, values] : entries) model.history[text(kTreePrefix, name)] = values;
  return model;
}

void grow(Context& context, const Problem& problem, const Settings& settings, Model& model,
          Progress progress) {
  if (settings.boosts) return boost(context, problem, settings, model, progress);
  bag(context, problem, settings, {model.trees.size(), settings.trees}, model.trees, progress);
}

void grow_distributed(Context& context, Communicator& workers, const Problem& problem,
                      const Settings& settings, Model& model, Progress progress) {
  if (settings.boosts || workers.size() == 1)
    return grow(context, problem, settings, model, progress);
  std::vector<Tree> own;
  const Range numbers = piece({model.trees.size(), settings.trees}, workers.rank(), workers.size());
  bag(context, problem, settings, numbers, own, progress);
  for (Message& message : workers.allgather_messages(trees_to_bytes(std::exchange(own, {}))))
    std::ranges::move(trees_from_bytes(std::exchange(message, {})),
                      std::back_inserter(model.trees));
}

// Each thread grows whole trees. Trees start in index order, so a cancelled fit keeps most of them.
void bag(Context& context, const Problem& problem, const Settings& settings, Range numbers,
         std::vector<Tree>& grown, Progress progress) {
  const Bags bags(problem, settings);
  std::vector<std::unique_ptr<Tree>> trees(numbers.size());
  std::atomic<size_t> begun = 0, unreported = 0;
  const auto keep_finished = [&] {
    for (size_t i = 0; i < trees.size() && trees[i]; ++i) grown.push_back(std::move(*trees[i]));
  };
  try {
    const size_t work = std::min<size_t>(trees.size(), 1000) * problem.table.rows * 100;
    context.parallel_for(trees.size(), work, [&](size_t, size_t thread) {
      Context single_threaded(
          {.isa = context.options().isa, .poll = [&] { context.poll(thread); }});
      const size_t i = begun++, index = numbers.begin + i;
      trees[i] = std::make_unique<Tree>(
          grow_member(single_threaded, problem, settings, bags.cases(index), index));
      ++unreported;
      if (thread == 0) progress(unreported.exchange(0));
    });
  } catch (...) {
    keep_finished();
    throw;
  }
  keep_finished();
  progress(unreported);
}

Model member(const Model& whole, const Settings& settings, size_t index) {
  Model model;
  model.family = std::get<std::string>(whole.settings.at("estimator"));
  const auto copy_prefixed = [](const auto& from, auto& to) {
    for (const auto& [name, value] : from) {
      if (name.starts_with(kTreePrefix)) to[name.substr(kTreePrefix.size())] = value;
    }
  };
  copy_prefixed(whole.settings, model.settings);
  copy_prefixed(whole.history, model.history);
  if (model.settings.contains("random_state")) {
    model.settings["random_state"] = static_cast<int64_t>(settings.seed_of(index));
  }
  model.classes = whole.classes;
  model.base_scores = whole.base_scores;
  model.trees = {whole.trees.at(index)};

  const size_t width = whole.schema.features.size();
  const std::vector<FeatureId> features = draw_features(settings, index, width);
  std::vector<FeatureId> numbers(whole.features(), kNone);
  for (const FeatureId feature : features) {
    if (numbers[feature] == kNone) numbers[feature] = FeatureId(model.schema.features.size());
    const bool stays_plain =
        feature == model.schema.features.size() && whole.schema.is_plain(feature);
    stays_plain ? model.schema.add_plain(1)
                : model.schema.features.push_back(whole.schema.feature(feature));
  }
  model.schema.named = whole.schema.named && !settings.features.replaces;
  FeatureId next = static_cast<FeatureId>(width);
  for (Transform transform : whole.derived.transforms()) {
    const std::optional<InputColumns> places = places_among(features, inputs_of(transform));
    for (uint32_t k = 0; k < width_of(transform); ++k)
      numbers[next++] = places ? FeatureId(model.features() + k) : kNone;
    if (!places) continue;
    std::visit([&](auto& kind) { kind.inputs = *places; }, transform);
    model.derived.add(std::move(transform));
  }
  model.trees[0].renumber_features(numbers);
  return model;
}

}  // namespace sapwood::ensemble
