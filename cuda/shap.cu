#include "shap.cuh"
#include "shap_passes.cuh"

namespace sapwood::cuda {
namespace {

// A wave's values and sums take this much at most, and so do the stacks. Each also keeps to a
// quarter of the free memory.
constexpr size_t kWorkspaceBytes = 512 << 20;

__global__ void read_inputs(RowPass pass, FeatureReader reader, const FeatureId* inputs,
                            RowId first_row, double* values) {
  const FeatureId feature = inputs[pass.layer()];
  double* const column = values + size_t{pass.layer()} * pass.rows;
  pass.for_each([&](RowId row) { column[row] = reader.value_of(feature, first_row + row); });
}

struct Totals {
  const double* sums;
  size_t groups, outputs, sums_per_output, rows;

  __device__ double at(size_t output, size_t index, RowId row) const {
    const double* const first = sums + (output * sums_per_output + index) * rows + row;
    double total = *first;
    for (size_t group = 1; group < groups; ++group) {
      total += first[group * outputs * sums_per_output * rows];
    }
    return total;
  }
};

struct Results {
  const uint32_t* input_of_feature;
  size_t features, columns;
  bool interactions;
  double references;  // the background's rows, or 1
  double* out;
};

// A layer is one feature and output.
__global__ void write_results(RowPass pass, Totals totals, Results results) {
  const size_t feature = pass.layer() / totals.outputs, output = pass.layer() % totals.outputs;
  const uint32_t i = results.input_of_feature[feature];
  const size_t others = results.interactions ? results.features : 1;
  pass.for_each([&](RowId row) {
    double* const out =
        results.out + (row * results.features + feature) * others * totals.outputs + output;
    double own = i == kNone ? 0 : totals.at(output, i, row) / results.references;
    for (size_t other = 0; results.interactions && other < others; ++other) {
      const uint32_t j = results.input_of_feature[other];
      const bool is_pair = i != kNone && j != kNone && i != j;
      own -= out[other * totals.outputs] =
          is_pair ? totals.at(output, results.columns + pair_index(i, j), row) / 2 : 0;
    }
    out[results.interactions ? feature * totals.outputs : 0] = own;
  });
}

class Explanation {
 public:
  explicit Explanation(const DeviceShapJob& job)
      : job_(job),
        layout_(job.layout),
        features_(job.model),
        inputs_(layout_.inputs),
        input_of_feature_(layout_.input_of_feature),
        words_(layout_.words),
        thresholds_(layout_.thresholds),
        runs_(layout_.runs),
        points_(layout_.points),
        steps_(layout_.steps),
        walks_(layout_.walks),
        leaves_(layout_.leaves),
        edges_(layout_.edges),
        joint_tests_(layout_.joint_tests),
        routes_(layout_.routes),
        rules_(layout_.rules),
        background_(job.background_values),
        budget_(smaller(kWorkspaceBytes, free_memory() / 4)),
        stacks_(budget_) {
    if (job.background) {
      read(features_.reader(*job.background), {0, job.background_rows}, background_);
    }
  }

  void fill() {
    const size_t rows = job_.table.rows;
    const size_t row_bytes = sizeof(double) * larger<size_t>(sums_per_row() + inputs_.size(), 1);
    const size_t fits = larger<size_t>(budget_ / row_bytes, 1);
    const size_t wave = fits < kShapThreads ? fits : fits / kShapThreads * kShapThreads;
    for (size_t index = 0; index < ceil_div(rows, wave); ++index) {
      job_.poll();
      fill_wave(run(index, wave, rows));
      wait();
    }
  }

 private:
  size_t sums_per_row() const {
    return layout_.groups * job_.model.outputs() * layout_.sums_per_output;
  }

  void read(const FeatureReader& reader, Range rows, DeviceArray<double>& values) const {
    values.resize(inputs_.size() * rows.size());
    const RowPass pass(rows.size(), inputs_.size());
    launch(read_inputs, pass.grid(), pass, reader, inputs_.data(), static_cast<RowId>(rows.begin),
           values.data());
  }

  void fill_wave(Range rows) {
    const FeatureReader reader = features_.reader(job_.table);
    read(reader, rows, values_);
    sums_.zeroed(sums_per_row() * rows.size());
    for (const ShapPass& pass : layout_.passes) add(pass, reader, rows.size());

    const size_t features = job_.model.schema.features.size(), outputs = job_.model.outputs();
    const size_t width = job_.out.size() / job_.table.rows;
    const RowPass pass(rows.size(), features * outputs, RowPass::kThreads);
    launch(write_results, pass.grid(), pass,
           {sums_.data(), layout_.groups, outputs, layout_.sums_per_output, rows.size()},
           {input_of_feature_.data(), features, layout_.columns, layout_.interactions,
            static_cast<double>(larger<size_t>(job_.background_rows, 1)),
            job_.out.data() + rows.begin * width});
  }

  void add(const ShapPass& pass, const FeatureReader& reader, size_t rows) {
    const ShapTasks tasks{.runs = runs_.data() + pass.runs.begin,
                          .run_count = pass.runs.size(),
                          .points = points_.data(),
                          .thresholds = thresholds_.data(),
                          .words = words_.data(),
                          .table = {values_.data(), static_cast<uint32_t>(rows)},
                          .sums = sums_.data(),
                          .sums_per_output = layout_.sums_per_output,
                          .columns = static_cast<uint32_t>(layout_.columns)};
    if (pass.kernel == ShapPass::kSteps) return add_steps(pass, tasks, steps_.data(), stacks_);
    const ShapWalks walks{
        .walks = walks_.data(),
        .leaves = leaves_.data(),
        .edges = edges_.data(),
        .joint_tests = pass.kernel == ShapPass::kJointRow ? joint_tests_.data() : nullptr,
        .routes = routes_.data(),
        .rules = rules_.data(),
        .inputs = inputs_.data(),
        .features = reader,
        .background = {background_.data(), static_cast<uint32_t>(job_.background_rows)}};
    add_walks(pass, tasks, walks, layout_.interactions, stacks_);
  }

  const DeviceShapJob& job_;
  const ShapLayout& layout_;
  const DeviceFeatures features_;
  const DeviceArray<uint32_t> inputs_, input_of_feature_, words_;
  const DeviceArray<double> thresholds_;
  const DeviceArray<ShapRun> runs_;
  const DeviceArray<QuadraturePoints> points_;
  const DeviceArray<ShapStep> steps_;
  const DeviceArray<FlatWalk> walks_;
  const DeviceArray<LeafValue> leaves_;
  const DeviceArray<Edge> edges_;
  const DeviceArray<JointTest> joint_tests_;
  const DeviceArray<EdgeRoute> routes_;
  const DeviceArray<ShapRule> rules_;
  DeviceArray<double> background_, values_, sums_;
  const size_t budget_;
  ShapStacks stacks_;
};

}  // namespace

void explain(const DeviceShapJob& job) {
  if (job.out.empty()) return;
  require_reachable(job.out.data());
  Explanation(job).fill();
}

}  // namespace sapwood::cuda
