#include "train/scanner.hpp"

#include "data/window_table.hpp"
#include "train/setting_text.hpp"
#include "train/windows.hpp"

namespace sapwood::train {
namespace {

const Declaration kWindows{
    "windows",
    {},
    {.lists = "list of int or of tuple", .none = true},
    "The window sizes. A number is a length, or the side of a square, and a tuple gives the "
    "leading axes. By default they are a sixteenth, an eighth and a quarter of the input."};

const Declaration kInputShape{
    "input_shape",
    {},
    {.lists = "tuple of int", .none = true},
    "The shape of what a row holds, in row-major order, such as (height, width) or (height, width, "
    "channels). By default a row is a sequence, unless X is an array of more than two axes, which "
    "gives the shape."};

class ScannerFit final : public Fit {
 public:
  ScannerFit(Context& context, Job job)
      : context_(context),
        job_(std::move(job)),
        settings_(job_.settings),
        data_(context, job_, tree_family("cart"), "") {
    outputs.rows = data_.rows;
  }

  void run() override {
    const ensemble::Settings first = settings_.forests->forest(0, 0, !data_.classes.empty());
    EnsembleHoldOut hold_out(context_, job_, data_, first, true);
    model_ = train_scanner(context_, job_, settings_, data_, hold_out,
                           job_.transforms ? &outputs.features : nullptr);
    model_->findings.merge(hold_out.findings);
    model_->settings.merge(data_.recorded);
  }

  bool has_model() const override { return model_.has_value(); }
  Model take_model() override { return std::move(model_.value()); }

 private:
  Context& context_;
  Job job_;
  ScannerSettings settings_;
  TreeData data_;
  std::optional<Model> model_;
};

}  // namespace

ScannerSettings::ScannerSettings(Parameters given, Declarations* declared)
    : windows(take(given, "windows")), input_shape(take(given, "input_shape")) {
  given.erase(kValidationSetting);
  ParameterReader in(std::move(given), declared);
  stride = in.count("stride", 1, {1}, "The step from one window to the next, along each axis.");
  pooling = in.count("pooling", 1, {1},
                     "The outputs of this many neighbouring windows along each axis are averaged.");
  forests.emplace(in, 2, 30);
  const size_t leaf =
      in.count("min_samples_leaf", 10, {1}, "The minimum number of windows in a leaf.");
  forests->set("estimator__min_samples_leaf", int64_t(leaf));
  const auto most = in.limit(
      "max_windows", 1'000'000, 1,
      "Each tree learns from at most about this many windows, drawn at random. None is no limit.");
  if (most) forests->set("max_windows", int64_t(*most));
  in_force = in.finish();
}

Model train_scanner(Context& context, const Job& job, const ScannerSettings& settings,
                    const TreeData& data, const EnsembleHoldOut& hold_out,
                    std::vector<float>* features) {
  if (data.targets.count > 1) fail("a scanner learns only one target.");
  const size_t columns = data.schema.features.size(), rows = data.targets.rows();
  for (size_t id = 0; id < columns; ++id) {
    if (data.schema.features[id].kind != ColumnKind::kNumber)
      fail(column_title(data.schema, id, job.training), " is not numeric. Windows need numbers.");
  }
  const Shape input = read_input_shape(settings.input_shape, columns);
  const std::vector<Shape> windows = read_window_shapes(settings.windows, input);
  const ForestLayer& forests = *settings.forests;
  const bool classifies = !data.classes.empty();
  std::vector<WindowLayout> layouts;
  size_t width = 0;
  for (const Shape& window : windows) {
    layouts.push_back(lay_out_windows(input, window, settings.stride, settings.pooling));
    width += layouts.back().positions.pool_sizes().size() * forests.size() *
             output_names(data.classes).size();
  }
  if (features) features->resize(rows * width);

  Model model;
  model.family = "scanner";
  model.settings = settings.in_force;
  model.settings["windows"] = format_list(windows, format_integers);
  model.settings["input_shape"] = format_integers(input);
  model.settings["task"] = std::string(classifies ? "classification" : "regression");
  model.schema = data.schema;
  model.base_scores.resize(width);

  const ensemble::Settings first = forests.forest(0, 0, classifies);
  Problem problem = problem_of(data, first);
  problem.stride = static_cast<uint32_t>(columns);
  const size_t trees = features ? hold_out.all_trees(first) : first.trees;
  Progress progress{0, layouts.size() * forests.size() * trees};
  for (size_t layer = 0, done = 0; layer < layouts.size(); ++layer) {
    problem.table = {};  // to free it before the next is made
    problem.table = window_table(*data.source, columns, layouts[layer].cells);
    problem.windows = layouts[layer].positions;
    for (size_t index = 0; index < forests.size(); ++index) {
      std::vector<double> vectors;
      Model forest =
          grow_layer_forest(context, job, problem, forests.forest(layer, index, classifies),
                            hold_out, progress, features ? &vectors : nullptr);
      if (features) copy_columns(vectors, rows, done, *features);
      model.parts.push_back({freeze(std::move(forest)), layouts[layer].cells, problem.windows});
      done += model.parts.back().width();
    }
  }
  return model;
}

std::vector<std::string> scanner_feature_names(const Model& scanner) {
  const Shape input =
      read_input_shape(value_of(scanner.settings, "input_shape"), scanner.schema.features.size());
  const std::vector<Shape> windows =
      read_window_shapes(value_of(scanner.settings, "windows"), input);
  const size_t forests = std::max<size_t>(scanner.parts.size() / windows.size(), 1);
  std::vector<std::string> names;
  for (size_t index = 0; index < scanner.parts.size(); ++index) {
    const Part& part = scanner.parts[index];
    std::string window;
    for (const uint32_t size : windows.at(index / forests))
      window += text(window.empty() ? "window" : "x", size);
    for (size_t pool = 0, pools = part.windows.pool_sizes().size(); pool < pools; ++pool) {
      for (const std::string& output : output_names(part.model->classes))
        names.push_back(text(window, "_forest", index % forests, "_at", pool, "_", output));
    }
  }
  return names;
}

Parameters scanner_settings(const std::string&, Parameters given, Goal, Declarations& declared) {
  declared.insert(declared.end(), {kWindows, kInputShape});
  return ScannerSettings(std::move(given), &declared).in_force;
}

std::unique_ptr<Fit> start_scanner(Context& context, Job job) {
  return std::make_unique<ScannerFit>(context, std::move(job));
}

}  // namespace sapwood::train
