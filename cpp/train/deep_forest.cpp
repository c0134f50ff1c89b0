#include "train/deep_forest.hpp"

#include <numeric>
#include <set>
#include <unordered_map>

#include "train/leak_check.hpp"
#include "train/list_settings.hpp"
#include "train/scanner.hpp"
#include "train/setting_text.hpp"

namespace sapwood::train {
namespace {

using ClassVectors =
    std::vector<double>;  // one forest's, by row. They are NaN if no tree left it out

// The parameters of a scanner that a deep forest takes as its own.
const std::set<std::string> kScannerParameters{"windows", "stride", "pooling", "input_shape"};

struct DeepForestSettings {
  DeepForestSettings(Parameters given, bool classifies, Declarations* declared = nullptr) {
    if (classifies) given.erase("class_weight");
    given.erase(kValidationSetting);
    take_transform_settings(given, true, declared);
    Parameters scanning;
    for (const std::string& name : kScannerParameters) scanning.insert(given.extract(name));
    ParameterReader in(std::move(given), declared);
    forests.emplace(in, 4, 300);
    max_layers = in.count("max_layers", 20, {1}, "The maximum number of layers that are grown.");
    patience = in.count("n_iter_no_change", 2, {1},
                        "Growth ends after this many layers that do not beat the best one. Those "
                        "layers are dropped.");
    ensemble::read_max_bins(in);
    forests->set("max_bins", in.in_force("max_bins"));
    const auto* leaf = std::get_if<int64_t>(
        &in.read({"min_samples_leaf",
                  automatic("auto"),
                  {.integers = Integers{1}},
                  "The minimum number of rows in a leaf. \"auto\" takes whichever of 1, 3 and 10 "
                  "gives the first forest the best score."}));
    leaf_sizes = leaf ? std::vector{*leaf} : std::vector<int64_t>{1, 3, 10};
    in_force = in.finish();
    if (is_none(value_of(scanning, "windows"))) return;
    for (const char* name : {"cv", "random_state"}) scanning[name] = in_force[name];
    scanner.emplace(std::move(scanning));
  }

  std::optional<ForestLayer> forests;
  size_t max_layers, patience;
  std::vector<int64_t> leaf_sizes;  // to try
  std::optional<ScannerSettings> scanner;
  Parameters in_force;
};

Schema schema_named(const std::vector<std::string>& names) {
  Schema schema;
  for (const std::string& name : names) schema.features.push_back({name});
  return schema;
}

// For each row, a number below the row count that it shares with identical rows.
std::vector<uint32_t> group_identical_rows(const RankedTable& table) {
  std::unordered_map<uint64_t, uint32_t> known;
  std::vector<uint32_t> groups;
  for (const uint64_t fingerprint : fingerprints(table))
    groups.push_back(known.try_emplace(fingerprint, uint32_t(known.size())).first->second);
  return groups;
}

// Gives identical rows the mean of their class vectors. A row's own come from trees that saw its
// copies but not itself, so the next layer could read its label from how they differ.
void average_within_groups(std::vector<double>& matrix, std::span<const uint32_t> groups) {
  const size_t rows = groups.size(), width = matrix.size() / rows;
  for (size_t column = 0; column < width; ++column) {
    std::vector<double> sums(rows), counts(rows);
    for (size_t row = 0; row < rows; ++row) {
      const double value = matrix[row * width + column];
      if (!std::isnan(value)) sums[groups[row]] += value, ++counts[groups[row]];
    }
    for (size_t row = 0; row < rows; ++row) {
      const uint32_t group = groups[row];
      matrix[row * width + column] = counts[group] > 0 ? sums[group] / counts[group] : kNaN;
    }
  }
}

// Each row's mean over the forests that have class vectors for it.
ClassVectors mean_of(std::span<const ClassVectors> forests) {
  ClassVectors mean(forests[0].size());
  for (size_t i = 0; i < mean.size(); ++i) {
    double voters = 0;
    for (const ClassVectors& forest : forests) {
      if (!std::isnan(forest[i])) mean[i] += forest[i], ++voters;
    }
    mean[i] = voters > 0 ? mean[i] / voters : kNaN;
  }
  return mean;
}

// The input columns are ranked once, and each layer replaces only the class vectors.
class DeepForestFit final : public Fit {
 public:
  DeepForestFit(Context& context, Job job)
      : context_(context),
        job_(std::move(job)),
        classifies_(job_.training.classifies()),
        settings_(job_.settings, classifies_),
        forests_(*settings_.forests),
        data_(context, job_, tree_family("cart"), "") {
    if (data_.targets.count > 1) fail("a deep forest learns only one target.");
  }

  void run() override {
    hold_out_.emplace(context_, job_, data_, forests_.forest(0, 0, classifies_), true);
    rank_inputs();
    choose_leaf_size();
    do {
      add_layer();
    } while (scores_.size() < std::min(settings_.max_layers, best_layers() + settings_.patience));
    if (!settings_.scanner)
      hold_out_->findings.merge(find_leak(*parts_[0].model, data_.targets, *data_.source));
  }

  bool has_model() const override { return !scores_.empty(); }

  Model take_model() override {
    Model model;
    model.family = job_.family;
    model.settings = settings_.in_force;
    model.settings.merge(data_.recorded);
    data_.transforms.record(model.settings);
    model.schema = without_derived(data_.schema);
    model.classes = data_.classes;
    model.base_scores.resize(problem_.outputs());
    model.parts = std::move(parts_);
    model.parts.resize(settings_.scanner.has_value() + best_layers() * forests_.size());
    model.averaged_parts = static_cast<uint32_t>(forests_.size());
    model.history["layer_scores"] = scores_;
    model.findings.merge(hold_out_->findings);
    return model;
  }

 private:
  size_t best_layers() const {
    return static_cast<size_t>(std::ranges::max_element(scores_) - scores_.begin()) + 1;
  }

  // The layers learn from the table's columns, or from a scanner's features.
  void rank_inputs() {
    const ensemble::Settings first = forests_.forest(0, 0, classifies_);
    problem_ = problem_of(data_, first);
    inputs_.resize(data_.schema.input_count());
    std::iota(inputs_.begin(), inputs_.end(), 0);
    ranking_ = first.ranking(data_.schema.features.size());
    if (settings_.scanner) {
      std::vector<float> features;
      const FrozenModel scanner =
          freeze(train_scanner(context_, job_, *settings_.scanner, data_, *hold_out_, &features));
      for (const std::string& name : kScannerParameters)
        settings_.in_force[name] = scanner->settings.at(name);
      parts_.push_back({scanner, inputs_});
      inputs_.resize(scanner->outputs());
      std::iota(inputs_.begin(), inputs_.end(), uint32_t(data_.schema.features.size()));
      ranking_ = first.ranking(inputs_.size());
      MatrixSource source(features, data_.targets.rows());
      problem_.table =
          rank_table(context_, source, schema_named(scanner_feature_names(*scanner)), ranking_);
    } else {
      problem_.table = rank_table(context_, *data_.source, data_.schema, ranking_);
    }
    add_row_major_copy(context_, problem_.table);
    base_width_ = problem_.width();
    groups_ = group_identical_rows(problem_.table);
  }

  // Tries the sizes in order on one forest, until one does no better than the one before.
  void choose_leaf_size() {
    const std::vector<int64_t>& sizes = settings_.leaf_sizes;
    int64_t best = sizes[0];
    double best_score = -kInfinity;
    for (size_t i = 0; i < sizes.size() && sizes.size() > 1; ++i) {
      forests_.set("estimator__min_samples_leaf", sizes[i]);
      std::vector<ClassVectors> vectors;
      grow_forest(0, vectors);
      const double score = held_out_score(vectors[0], data_, 0);
      if (score <= best_score) break;
      best = sizes[i], best_score = score;
    }
    forests_.set("estimator__min_samples_leaf", best);
    settings_.in_force["min_samples_leaf"] = best;
  }

  // One of the next layer's. Its class vectors are added to `vectors`.
  Model grow_forest(size_t index, std::vector<ClassVectors>& vectors) {
    return grow_layer_forest(context_, job_, problem_,
                             forests_.forest(scores_.size(), index, classifies_), *hold_out_,
                             progress_, &vectors.emplace_back());
  }

  void add_layer() {
    std::vector<ClassVectors> vectors;
    for (size_t index = 0; index < forests_.size(); ++index)
      parts_.push_back({freeze(data_.transforms.narrow(grow_forest(index, vectors))), inputs_});
    replace_class_vectors(vectors);
    const ClassVectors mean = mean_of(vectors);
    scores_.push_back(held_out_score(mean, data_, 0));
    if (best_layers() == scores_.size()) record_scores(mean, data_, hold_out_->findings);
    progress_.metrics = {{"layers", double(scores_.size())}, {"score", scores_.back()}};
  }

  void replace_class_vectors(std::span<const ClassVectors> forests) {
    const size_t rows = data_.targets.rows();
    std::vector<double> matrix(forests.size() * forests[0].size());
    std::vector<std::string> names;
    for (size_t index = 0; index < forests.size(); ++index) {
      copy_columns(forests[index], rows, names.size(), matrix);
      for (const std::string& output : output_names(data_.classes))
        names.push_back(text("forest", index, "_", output));
    }
    average_within_groups(matrix, groups_);
    MatrixSource source(matrix, rows);
    RankedTable ranked = rank_table(context_, source, schema_named(names), ranking_);

    RankedTable& table = problem_.table;
    const uint32_t first_input = inputs_.back() + 1;
    table.columns.truncate(base_width_);
    table.schema.features.truncate(base_width_);
    inputs_.resize(table.schema.input_count());
    for (uint32_t id = 0; id < names.size(); ++id) {
      table.columns.push_back(std::move(ranked.columns.edit(id)));
      table.schema.features.push_back(ranked.schema.feature(id));
      inputs_.push_back(first_input + id);
    }
    add_row_major_copy(context_, table);
  }

  Context& context_;
  Job job_;
  const bool classifies_;
  DeepForestSettings settings_;
  ForestLayer& forests_;
  TreeData data_;

  std::optional<EnsembleHoldOut> hold_out_;
  Problem problem_;
  RankOptions ranking_;
  size_t base_width_ = 0;         // of the columns that every layer has
  std::vector<uint32_t> inputs_;  // of the next layer's forests, as in Part
  std::vector<uint32_t> groups_;
  std::vector<Part> parts_;
  std::vector<double> scores_;  // of each layer
  Progress progress_;
};

}  // namespace

Parameters deep_forest_settings(const std::string&, Parameters given, Goal goal,
                                Declarations& declared) {
  Declarations of_scanner;
  scanner_settings("scanner", {}, goal, of_scanner);
  for (Declaration& each : of_scanner) {
    if (each.name == "windows")
      each.doc =
          "If given, the layers learn from the features of a `MultiGrainedScanner` with these "
          "windows.";
    if (kScannerParameters.contains(each.name)) declared.push_back(std::move(each));
  }
  if (goal.classes > 0) declared.push_back(kClassWeight);
  const DeepForestSettings settings(std::move(given), goal.classes > 0, &declared);
  settings.forests->forest(0, 0, goal.classes > 0);  // which checks the rest
  return settings.in_force;
}

std::unique_ptr<Fit> start_deep_forest(Context& context, Job job) {
  return std::make_unique<DeepForestFit>(context, std::move(job));
}

}  // namespace sapwood::train
