#include "serve/predictor.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "model/link.hpp"
#include "serve/block.hpp"
#include "serve/inputs.hpp"
#include "serve/options.hpp"
#include "serve/parts.hpp"

namespace sapwood {
namespace {

// A compiled traversal costs the same however few rows its block holds, so smaller batches are
// walked.
constexpr size_t kLeastCompiledRows = 12;

// A model of more nodes than this does not stay in the cache. If it has several trees, many blocks
// then pass through each tree before the next tree is loaded.
constexpr size_t kCachedNodes = 1 << 16, kMostBlocks = 128, kMostBytesOfBlocks = 8 << 20;
constexpr size_t kLeastBlocksToPrefetch = 8;  // so many visit most of a tree

}  // namespace

Predictor::Predictor(FrozenModel model)
    : model_(std::move(model)),
      parts_(model_->parts.empty() ? nullptr : std::make_unique<PartsPredictor>(*model_)),
      used_features_(used_features(*model_)),
      place_of_feature_(model_->features(), kNone) {
  for (const Tree& tree : model_->trees) nodes_ += tree.nodes().size();
  for (uint32_t place = 0; place < used_features_.size(); ++place) {
    place_of_feature_[used_features_[place]] = place;
  }
}

Predictor::~Predictor() = default;

size_t Predictor::trees() const { return parts_ ? parts_->trees() : model_->trees.size(); }

size_t Predictor::width(Output output) const {
  return linked_width(output == Output::kLinked ? model_->link : Link::kIdentity,
                      model_->outputs());
}

const CompiledModel& Predictor::compiled() const {
  std::call_once(compile_once_, [&] { compiled_ = compile(*model_); });
  return compiled_;
}

std::vector<FeatureId> Predictor::features_of(Range trees) const {
  if (trees.begin == 0 && trees.end >= model_->trees.size()) return used_features_;
  BitSet used;
  for (size_t index = trees.begin; index < std::min(trees.end, model_->trees.size()); ++index) {
    for (const Rule& rule : model_->trees[index].rules()) used.insert(rule.feature);
  }
  std::vector<FeatureId> features;
  for_each_bit(used.words(), [&](size_t feature) { features.push_back(FeatureId(feature)); });
  return features;
}

void Predictor::for_each_batch(Context& context, const TableView& table, size_t outputs,
                               FunctionRef<void(std::span<Block>)> visit,
                               const PredictOptions& options) const {
  const std::vector<FeatureId> features = features_of(options.trees);
  const CompiledModel* fast = table.rows < kLeastCompiledRows ? nullptr : &compiled();
  const size_t count = ceil_div(table.rows, kTraversalRows);
  size_t batches = count;
  const bool uses_bitvectors = fast && !fast->bitvectors.trees.empty() && options.margin == 0 &&
                               options.trees.begin == 0 &&
                               options.trees.end >= model_->trees.size();
  const bool evict_each_other = nodes_ > kCachedNodes && model_->trees.size() > 1;
  if (fast && !uses_bitvectors && (evict_each_other || options.margin > 0)) {
    const size_t bytes =
        fast->bin_columns + 8 * (outputs + fast->needs_values * used_features_.size());
    const size_t most =
        std::clamp<size_t>(kMostBytesOfBlocks / kTraversalRows / (bytes + 1), 1, kMostBlocks);
    batches = std::min(round_up(ceil_div(count, most), context.threads()), count);
  }
  std::vector<std::vector<Block>> blocks_of_thread(context.threads());
  const size_t work =
      table.rows * (2 * model_->trees.size() + reading_work(*model_, used_features_));
  context.parallel_for(batches, work, [&](size_t index, size_t thread) {
    const Range own = piece({0, count}, index, batches);
    std::vector<Block>& blocks = blocks_of_thread[thread];
    for (size_t i = 0; i < own.size(); ++i) {
      if (i == blocks.size())
        blocks.emplace_back(*this, context, fast, fast ? kTraversalRows : table.rows, outputs,
                            uses_bitvectors);
      blocks[i].read(table, run(own.begin + i, kTraversalRows, table.rows), features);
    }
    visit(std::span(blocks).first(own.size()));
  });
}

void Predictor::predict(Context& context, const TableView& table, Output output,
                        std::span<double> out, const PredictOptions& options) const {
  const size_t columns = width(output), outputs = model_->outputs();
  if (out.size() != table.rows * columns) fail("the output has the wrong size.");
  const Range trees = checked_trees(*model_, table.rows, options);
  check_table(*model_, table);
  if (parts_) return parts_->predict(context, table, out);
  const auto write_row = [&](Block& block, size_t i) {
    const auto row = out.subspan(block.row(i) * columns, columns);
    for (size_t k = 0; k < outputs; ++k) row[k] = block.scores(k)[i];
    if (output == Output::kLinked) apply_link(model_->link, row.data(), columns);
  };
  const bool links_whole_blocks =  // early stopping reorders the rows
      output == Output::kLinked && model_->link == Link::kLogistic && options.margin == 0;
  const auto link_logistic = context.kernels<TraversalKernels>().link_logistic;
  const auto visit = [&](std::span<Block> blocks) {
    for (Block& block : blocks) block.begin_scores(options.start);
    for (size_t index = trees.begin; index < trees.end && model_->blend != Blend::kMedian;
         ++index) {
      if (blocks.size() >= kLeastBlocksToPrefetch) compiled_.trees[index].prefetch();
      for (Block& block : blocks) block.add_tree(index);
      if (options.margin > 0 && (index + 1) % options.margin_period == 0)
        blocks = Block::without_decided(blocks, options.margin, write_row);
    }
    for (Block& block : blocks) {
      block.end_scores();
      if (links_whole_blocks) link_logistic(block.scores(0), block.size(), &out[2 * block.row(0)]);
      for (size_t i = 0; i < block.size() && !links_whole_blocks; ++i) write_row(block, i);
    }
  };
  for_each_batch(context, table, outputs, visit, options);
}

void Predictor::apply(Context& context, const TableView& table, std::span<NodeId> out) const {
  const size_t trees = this->trees();
  if (out.size() != table.rows * trees) fail("the output has the wrong size.");
  check_table(*model_, table);
  if (parts_) return parts_->apply(context, table, out);
  for_each_batch(context, table, 0, [&](std::span<Block> blocks) {
    for (size_t index = 0; index < trees; ++index) {
      for (Block& block : blocks) {
        size_t row = block.row(0);
        for (const NodeId leaf : block.find_leaves(index)) out[row++ * trees + index] = leaf;
      }
    }
  });
}

std::vector<Arrival> Predictor::arrivals(Context& context, const TableView& table) const {
  if (model_->trees.empty()) fail("the model has no tree.");
  check_table(*model_, table);
  std::vector<std::vector<Arrival>> by_block(ceil_div(table.rows, kTraversalRows));
  for_each_batch(context, table, 0, [&](std::span<Block> blocks) {
    for (Block& block : blocks) {
      const size_t first = block.row(0);
      block.for_each_arrival(0, [&](size_t i, NodeId node, double share) {
        by_block[first / kTraversalRows].push_back({static_cast<RowId>(first + i), node, share});
      });
    }
  });
  std::vector<Arrival> all;
  for (const auto& some : by_block) all.insert(all.end(), some.begin(), some.end());
  return all;
}

}  // namespace sapwood
