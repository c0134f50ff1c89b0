#include "train/candidates.hpp"

#include <charconv>

#include "learn/blend.hpp"
#include "learn/target_statistics.hpp"
#include "train/setting_text.hpp"
#include "train/tuned_lists.hpp"
#include "train/tuner_rows.hpp"

namespace sapwood::train {
namespace {

using namespace std::string_literals;

constexpr double kFullWidth = 100;  // in a wider table, a tree gets only some of the columns
constexpr size_t kMaxSymmetricWidth = 2000;  // in a wider one, symmetric trees cost too many scans
constexpr size_t kManyLevels = 32;
constexpr size_t kFewestLevels = 4;  // with more, the best effort tries target statistics

// Deeper trees are tried with this many rows, if rounds times the learning rate came to this much.
constexpr size_t kRowsForDepth = 10'000;
constexpr double kLearningForDepth = 20;

// Vector leaves are the first choice for several classes. With few, a tree for each is tried too.
constexpr size_t kMostClassesApart = 16;

}  // namespace

double two_digits(double number) {
  char digits[32];
  const char* end =
      std::to_chars(digits, std::end(digits), number, std::chars_format::scientific, 1).ptr;
  std::from_chars(digits, end, number);
  return number;
}

int64_t cross_count(const Parameters& candidate) {
  const Value given = value_of(candidate, kCrossSetting);
  return is_none(given) ? 0 : std::get<int64_t>(given);
}

bool has_statistics(const Parameters& candidate) {
  return value_of(candidate, "category_statistics") == Value(true);
}

TableShape::TableShape(Context& context, const TrainingSet& training, const DataSplit& fold,
                       size_t rows)
    : all_rows(rows),
      trial_rows(count_rows(context.communicator(), fold.training.set, fold.training.rows)),
      effective_rows(train::effective_rows(context.communicator(), fold.training)),
      scores(scores_per_row(fold)),
      has_many_classes(!fold.classes.empty() && fold.classes[0].labels.size() > 2) {
  const Schema schema = infer_schema(context.communicator(), training, fold.training.rows);
  width = schema.features.size();
  for (const Feature& feature : schema.features) {
    if (feature.splits_by_subset()) level_counts.push_back(feature.levels.size());
    has_dates |= is_timestamp(feature.kind);
  }
}

Candidates::Candidates(const BoostingConfig& config, TableShape table)
    : config_(config),
      table_(std::move(table)),
      column_share_(
          std::min(1.0, two_digits(std::max(std::sqrt(kFullWidth / double(table_.width)), 0.1)))),
      picks_vector_leaves_(config.is_auto("multi_strategy") && table_.has_many_classes) {}

Parameters Candidates::symmetric() const {
  return completed({{"grow_policy", "symmetric"s},
                    {"max_depth", int64_t{6}},
                    {"max_leaf_nodes", Value()},
                    {"l2_regularization", 3.0},
                    {"split_noise", 1.0},
                    {"min_samples_leaf", int64_t{1}}});
}

// A node of 32 rows or fewer would be free to memorise a column of ids. In a small table, or one
// whose weight lies in a rare class, leaves must be smaller.
Parameters Candidates::leafwise() const {
  const double leaf_rows = std::min(has_ids() ? 20.0 : 10.0, std::ceil(table_.effective_rows / 10));
  const int64_t leaves = table_.all_rows > 30'000 ? 127 : table_.all_rows > 1000 ? 31 : 8;
  return completed({{"grow_policy", "leafwise"s},
                    {"max_depth", Value()},
                    {"max_leaf_nodes", leaves},
                    {"l2_regularization", 1.0},
                    {"leaf_smoothing", 10.0},
                    {"min_samples_leaf", int64_t(leaf_rows)}});
}

// Adds what the table and the caller's settings ask of any shape.
Parameters Candidates::completed(Parameters shape) const {
  const BoostSettings& settings = config_.untuned();
  shape["max_features"] = column_share_;
  // The L2 penalty does not shrink a leaf that takes its rows' median, so it needs more rows.
  int64_t& leaf_rows = std::get<int64_t>(shape["min_samples_leaf"]);
  if (settings.loss.descriptor->refits_leaves())
    leaf_rows = std::max(leaf_rows, int64_t(std::min<size_t>(20, table_.trial_rows / 4)));
  if (picks_vector_leaves_) shape["multi_strategy"] = "multi_output_tree"s;
  if (has_vector_leaves(shape) && double(table_.scores) > kManyScores) {
    double& l2 = std::get<double>(shape["l2_regularization"]);
    l2 = two_digits(l2 * kManyScores / double(table_.scores));
  }
  if (config_.shape_is_auto()) return shape;
  for (const char* name : kShapeSettings) shape[name] = settings.in_force.at(name);
  return shape;
}

bool Candidates::has_ids() const {
  return std::ranges::any_of(table_.level_counts,
                             [](size_t levels) { return levels > kManyLevels; });
}

bool Candidates::allows_symmetric() const {
  const BoostSettings& settings = config_.untuned();
  if (!config_.shape_is_auto()) return settings.growth.policy == GrowPolicy::kSymmetric;
  const auto samples_by_node = [](const BoostSettings& own) {
    return !own.columns_per_node.is_whole();
  };
  return settings.method == SplitMethod::kHist && table_.width <= kMaxSymmetricWidth &&
         !samples_by_node(settings) &&
         std::ranges::none_of(settings_of_members(settings), samples_by_node);
}

std::vector<Parameters> Candidates::shapes() const {
  if (!allows_symmetric()) return {leafwise()};
  if (!config_.shape_is_auto()) return {symmetric()};
  return {symmetric(), leafwise()};
}

Parameters Candidates::first() const {
  Parameters candidate = shapes()[0];
  if (allows_symmetric() && table_.scores > 2) candidate["max_features_per_level"] = 0.25;
  return candidate;
}

Parameters Candidates::second(double learning) const {
  const Parameters plain = shapes()[0];
  const bool may_deepen = allows_symmetric() && table_.all_rows >= kRowsForDepth &&
                          learning >= kLearningForDepth &&
                          !(has_vector_leaves(plain) && double(table_.scores) > kManyScores);
  return may_deepen ? with(plain, {{"max_depth", int64_t{8}}, {"l2_regularization", 1.0}}) : plain;
}

// Many leaves of few rows, with noisy splits on few columns, as in extremely randomized trees.
Parameters Candidates::randomized() const {
  Parameters shape =
      with(shapes().back(),
           {{"split_noise", 2.0}, {"leaf_smoothing", 20.0}, {"l2_regularization", 1.0}});
  if (!config_.shape_is_auto()) return shape;
  shape["max_leaf_nodes"] = int64_t{table_.all_rows > 1000 ? 255 : 32};
  if (!has_ids())
    shape["min_samples_leaf"] = std::min(std::get<int64_t>(shape["min_samples_leaf"]), int64_t{3});
  return completed(std::move(shape));
}

std::vector<Parameters> Candidates::for_blend(bool has_crosses) const {
  const std::vector<Parameters> both = shapes();
  const auto of_depth = [&](int64_t depth) {
    return allows_symmetric() ? with(both[0], {{"max_depth", depth}}) : both[0];
  };
  // `share` is of the columns, for each level.
  const auto varied = [&](Parameters shape, double share, int64_t crosses) {
    if (share < 1) shape["max_features_per_level"] = share;
    if (has_crosses) shape[kCrossSetting] = crosses;
    return shape;
  };
  const Parameters usual = varied(both.front(), 1, 16);
  if (config_.untuned().effort != Effort::kBest) return {usual};
  return {usual,
          varied(both.back(), 0.4, 32),
          varied(both.front(), 0.5, 32),
          varied(of_depth(7), 0.5, 96),
          varied(randomized(), 0.3, 32),
          of_depth(4),
          varied(with(of_depth(8), {{"l2_regularization", 1.0}}), 0.7, 32)};
}

bool Candidates::may_use_statistics() const {
  const size_t least = config_.untuned().effort == Effort::kBest ? kFewestLevels : kManyLevels;
  const auto suits = [&](size_t levels) {
    return levels > least && levels < table_.trial_rows / 2;
  };
  return std::ranges::any_of(table_.level_counts, suits) &&
         table_.scores <= kMostStatisticTargets && config_.untuned().method == SplitMethod::kHist &&
         !config_.constrains_interactions();
}

bool Candidates::may_try_tree_per_class() const {
  return picks_vector_leaves_ && table_.scores <= kMostClassesApart;
}

bool Candidates::has_vector_leaves(const Parameters& candidate) const {
  return picks_vector_leaves_ ? is_word(candidate.at("multi_strategy"), "multi_output_tree")
                              : config_.untuned().vector_leaves && table_.scores > 1;
}

}  // namespace sapwood::train
