#include <algorithm>

#include "model/link.hpp"
#include "model/raw_scores.hpp"
#include "predictor.cuh"
#include "walker.cuh"

namespace sapwood::cuda {
namespace {

// Shared memory is taken from the L1 cache, which the nodes need. What does not fit these limits is
// kept in global memory.
constexpr size_t kMostSharedBytes = 64 << 10;
constexpr size_t kMostSharedScores = 8, kMostSharedWideKeys = 32;
constexpr int kBlocksPerMultiprocessor = 4;  // which leaves a thread 64 registers

// What a kernel needs to turn a row's leaves into its predictions.
struct Scoring {
  const double* values;
  const uint32_t* first_values;
  const uint32_t* value_outputs;
  const double* base_scores;
  const double* slopes;        // or null
  const double* tree_weights;  // for a median
  double total_weight;
  Blend blend;
  Link model_link, output_link;
  uint32_t outputs, width;
  uint32_t scores;  // that a row needs: its outputs, or for a median two for each tree

  uint32_t first_tree = 0, end_tree = 0, margin_period = 1;
  double margin = 0;
  const double* start = nullptr;
  double* global_scores = nullptr;  // by block, score and thread; null if they are in shared memory
  double* out = nullptr;
};

// One thread's scores. The one that was last added to is held in a register.
class Scores {
 public:
  __device__ explicit Scores(double* of_block) : memory_(of_block + threadIdx.x) {}

  // This bypasses the register, so it is for before `open` and after `close`.
  __device__ double& operator[](size_t k) const { return memory_[k * kWalkThreads]; }

  __device__ void open(uint32_t k) { held_ = (*this)[k], index_ = k; }
  __device__ void close() const { (*this)[index_] = held_; }

  __device__ void add(uint32_t k, double value) {
    if (k != index_) close(), open(k);
    held_ += value;
  }

 private:
  double* memory_;
  double held_ = 0;
  uint32_t index_ = 0;
};

// As weighted_median, for `count` values that are followed by their weights. It is a Shell sort.
__device__ double median_of(const Scores& scores, uint32_t count) {
  for (uint32_t gap = count; gap > 1;) {
    gap = gap < 5 ? 1 : gap / 3 | 1;
    for (uint32_t next = gap; next < count; ++next) {
      const double value = scores[next], weight = scores[count + next];
      uint32_t i = next;
      for (; i >= gap; i -= gap) {
        const double other = scores[i - gap], other_weight = scores[count + i - gap];
        if (other < value || (other == value && other_weight <= weight)) break;
        scores[i] = other, scores[count + i] = other_weight;
      }
      scores[i] = value, scores[count + i] = weight;
    }
  }
  double total = 0, below = 0;
  for (uint32_t i = 0; i < count; ++i) total += scores[count + i];
  uint32_t middle = 0;
  while ((below += scores[count + middle]) < total / 2) ++middle;
  return scores[middle];
}

__device__ void begin_scores(const Scoring& how, RowId row, const Scores& scores) {
  const double* start = how.start ? how.start + size_t{row} * how.outputs : how.base_scores;
  for (uint32_t k = 0; k < how.scores; ++k) scores[k] = how.blend == Blend::kSum ? start[k] : 0;
}

template <bool kCompact>
__device__ void add_trees(const Walker<kCompact>& walker, const Scoring& how, uint32_t begin,
                          uint32_t end, Scores& scores) {
  scores.open(0);
  if (kCompact || !how.first_values) {
    walker.descend(
        begin, end, [&](uint32_t node) { return how.values[node]; },
        [&](uint32_t, const FlatTree& tree, double value) { scores.add(tree.output, value); });
  } else {
    struct Entries {
      uint32_t begin, end;
    };
    walker.descend(
        begin, end,
        [&](uint32_t node) { return Entries{how.first_values[node], how.first_values[node + 1]}; },
        [&](uint32_t, const FlatTree& tree, Entries entries) {
          for (uint32_t i = entries.begin; i < entries.end; ++i)
            scores.add(tree.output + how.value_outputs[i], how.values[i]);
        });
  }
  scores.close();
}

__device__ void end_scores(const FeatureReader& features, const Scoring& how, RowId row,
                           const Scores& scores) {
  if (how.blend == Blend::kMedian) {
    const uint32_t trees = how.end_tree;
    for (uint32_t i = 0; i < trees; ++i) scores[trees + i] = how.tree_weights[i];
    scores[0] = median_of(scores, trees);
  }
  for (uint32_t k = 0; k < how.outputs && how.blend != Blend::kSum; ++k)
    scores[k] = how.base_scores[k] + scores[k] / how.total_weight;
  for (FeatureId feature = 0; how.slopes && feature < features.first_derived; ++feature) {
    const double value = features.input(feature, row);
    const double* slopes = how.slopes + size_t{feature} * how.outputs;
    for (uint32_t k = 0; k < how.outputs; ++k) {
      if (slopes[k] != 0) scores[k] += linear_term(slopes[k], value);
    }
  }
}

template <bool kCompact>
__global__ void __launch_bounds__(kWalkThreads, kBlocksPerMultiprocessor)
    predict_rows(Walk walk, Scoring how) {
  const Walker<kCompact> walker(walk);
  const size_t first_score = size_t{blockIdx.x} * how.scores * kWalkThreads;
  Scores scores(how.global_scores ? how.global_scores + first_score : walker.spare_memory());
  walk.for_each_row([&](RowId row) {
    if (how.first_tree < how.end_tree) walker.read(row);
    begin_scores(how, row, scores);
    for (uint32_t done = how.first_tree; done < how.end_tree;) {
      const uint32_t check = (done / how.margin_period + 1) * how.margin_period;
      add_trees(walker, how, done, smaller(check, how.end_tree), scores);
      done = check;
      const auto score_of = [&](size_t k) { return scores[k]; };
      if (done < how.end_tree &&
          !(class_margin(how.model_link, how.outputs, score_of) < how.margin))
        break;
    }
    end_scores(walk.features, how, row, scores);
    double* const out = how.out + size_t{row} * how.width;
    for (uint32_t k = 0; k < how.outputs; ++k) out[k] = scores[k];
    apply_link(how.output_link, out, how.width);
  });
}

template <bool kCompact>
__global__ void __launch_bounds__(kWalkThreads, kBlocksPerMultiprocessor)
    find_leaves(Walk walk, uint32_t trees, NodeId* out) {
  const Walker<kCompact> walker(walk);
  walk.for_each_row([&](RowId row) {
    walker.read(row);
    walker.descend(
        0, trees, [](uint32_t node) { return node; },
        [&](uint32_t index, const FlatTree& tree, uint32_t node) {
          out[size_t{row} * trees + index] = node - tree.root;
        });
  });
}

// A launch's shape, and the global memory for the keys and scores that are not in shared memory.
struct Workspace {
  bool is_compact;
  uint32_t shared_slots;
  Grid grid;
  DeviceArray<uint32_t> keys = {};
  DeviceArray<double> scores = {};
};

Workspace workspace_for(size_t rows, size_t slots, size_t scores, bool may_be_compact) {
  const size_t shared_scores = scores <= kMostSharedScores ? scores : 0;
  const auto shared_bytes = [&](size_t key_bytes) {
    return (key_bytes + shared_scores * sizeof(double)) * kWalkThreads;
  };
  const bool is_compact = may_be_compact && shared_bytes(2 * slots) <= kMostSharedBytes;
  const size_t shared_slots = is_compact ? slots : std::min(slots, kMostSharedWideKeys);
  const size_t block_keys = (slots - shared_slots) * kWalkThreads;
  const size_t block_scores = (scores - shared_scores) * kWalkThreads;
  size_t blocks = ceil_div(rows, kWalkThreads);
  if (const size_t bytes = block_keys * sizeof(uint32_t) + block_scores * sizeof(double)) {
    const size_t affordable = std::max<size_t>(free_memory() / 4 / bytes, 1);
    blocks = std::min({blocks, affordable, kBlocksPerMultiprocessor * multiprocessors()});
  }
  return {is_compact, static_cast<uint32_t>(shared_slots),
          Grid{blocks, kWalkThreads, shared_bytes((is_compact ? 2 : 4) * shared_slots)},
          DeviceArray<uint32_t>(blocks * block_keys), DeviceArray<double>(blocks * block_scores)};
}

class CudaPredictor final : public DevicePredictor {
 public:
  CudaPredictor(FrozenModel frozen, const FlatTrees& flat)
      : model_(std::move(frozen)),
        features_(*model_),
        sources_(flat.sources),
        trees_(flat.trees),
        nodes_(flat.nodes),
        words_(flat.words),
        first_values_(flat.first_values),
        value_outputs_(flat.value_outputs),
        thresholds_(flat.thresholds),
        values_(flat.values),
        base_scores_(model_->base_scores),
        slopes_(model_->slopes),
        shares_out_(flat.shares_out) {
    const auto is_narrow = [](const KeySource& x) { return key_of_rank(x.thresholds) < 1 << 16; };
    may_be_compact_ = flat.words.empty() && flat.first_values.empty() &&
                      std::ranges::all_of(flat.sources, is_narrow);
    std::vector<double> weights;
    for (size_t i = 0; i < model_->trees.size(); ++i) weights.push_back(model_->tree_weight(i));
    for (const double weight : weights) total_weight_ += weight;
    if (model_->blend == Blend::kMedian) tree_weights_.assign(weights), total_weight_ = 1;
    wait();  // other threads have other streams
  }

  void predict(const TableView& table, const DevicePrediction& options,
               std::span<double> out) const override {
    if (shares_out_) {
      fail(
          "a GPU cannot predict with trees that divide a row among their branches, as C4.5 does "
          "with a missing value. Copy X to the host.");
    }
    Scoring how = scoring(options.link);
    check_arrays(table, out, how.width);
    if (!options.start.empty()) require_reachable(options.start.data());
    const Range trees = options.trees;
    const Workspace space = workspace_for(table.rows, sources_.size(), how.scores, may_be_compact_);
    how.first_tree = static_cast<uint32_t>(std::min(trees.begin, trees.end));
    how.end_tree = static_cast<uint32_t>(trees.end);
    how.margin = options.margin;
    how.margin_period = static_cast<uint32_t>(
        options.margin > 0 ? std::min(options.margin_period, trees.end) : trees.end);
    how.start = options.start.empty() ? nullptr : options.start.data();
    how.global_scores = space.scores.data();
    how.out = out.data();
    launch(space.is_compact ? predict_rows<true> : predict_rows<false>, space.grid,
           walk(table, space), how);
    wait();
  }

  void apply(const TableView& table, std::span<NodeId> out) const override {
    check_arrays(table, out, trees_.size());
    const Workspace space = workspace_for(table.rows, sources_.size(), 0, may_be_compact_);
    launch(space.is_compact ? find_leaves<true> : find_leaves<false>, space.grid,
           walk(table, space), static_cast<uint32_t>(trees_.size()), out.data());
    wait();
  }

 private:
  template <class T>
  void check_arrays(const TableView& table, std::span<T> out, size_t width) const {
    require_columns(table.columns.size(), model_->schema);
    if (table.rows > kMaxRows) fail("a GPU predicts at most ", kMaxRows, " rows at a time.");
    if (out.size() != table.rows * width) fail("the output has the wrong size.");
    if (!out.empty()) require_reachable(out.data());
  }

  Walk walk(const TableView& table, const Workspace& space) const {
    return {.features = features_.reader(table),
            .rows = static_cast<RowId>(table.rows),
            .sources = sources_.data(),
            .thresholds = thresholds_.data(),
            .trees = trees_.data(),
            .nodes = nodes_.data(),
            .words = words_.data(),
            .slots = static_cast<uint32_t>(sources_.size()),
            .shared_slots = space.shared_slots,
            .other_keys = space.keys.data()};
  }

  Scoring scoring(Link link) const {
    const size_t outputs = model_->outputs();
    const size_t scores = model_->blend == Blend::kMedian ? 2 * trees_.size() : outputs;
    return {.values = values_.data(),
            .first_values = first_values_.data(),
            .value_outputs = value_outputs_.data(),
            .base_scores = base_scores_.data(),
            .slopes = slopes_.data(),
            .tree_weights = tree_weights_.data(),
            .total_weight = total_weight_,
            .blend = model_->blend,
            .model_link = model_->link,
            .output_link = link,
            .outputs = static_cast<uint32_t>(outputs),
            .width = static_cast<uint32_t>(linked_width(link, outputs)),
            .scores = static_cast<uint32_t>(scores)};
  }

  FrozenModel model_;
  DeviceFeatures features_;
  DeviceArray<KeySource> sources_;
  DeviceArray<FlatTree> trees_;
  DeviceArray<FlatNode> nodes_;
  DeviceArray<uint32_t> words_, first_values_, value_outputs_;
  DeviceArray<double> thresholds_, values_, base_scores_, slopes_, tree_weights_;
  double total_weight_ = 0;
  bool shares_out_, may_be_compact_ = false;
};

}  // namespace

std::unique_ptr<DevicePredictor> make_predictor(FrozenModel model, const FlatTrees& flat) {
  return std::make_unique<CudaPredictor>(std::move(model), flat);
}

}  // namespace sapwood::cuda
