#include "serve/predictor.hpp"

#include <algorithm>

#include "base/buffer.hpp"
#include "base/error.hpp"
#include "model/link.hpp"
#include "serve/blend.hpp"
#include "serve/parts.hpp"

namespace sapwood {
namespace {

using Method = CompiledTree::Method;

// A sweep costs the same however few of its rows are real, so fewer than this are walked.
constexpr size_t kLeastSweptRows = 12;

}  // namespace

// One thread's room to take a block of rows through the trees.
class Predictor::Block {
 public:
  Block(const Predictor& owner, const Context& context, const CompiledModel* compiled,
        size_t capacity, size_t outputs)
      : owner_(owner),
        compiled_(compiled),
        kernels_(context.kernels<SweepKernels>()),
        capacity_(capacity),
        keeps_values_(!compiled || compiled->needs_values || !model().slopes.empty()),
        values_(capacity * (keeps_values_ ? owner.used_features_.size() : 1)),
        planes_(compiled ? compiled->planes * kPlaneRows : 0),
        scores_(capacity * outputs),
        ballot_(model()) {}

  Range rows() const { return rows_; }

  void read(const TableView& table, Range rows) {
    rows_ = rows;
    double* values = values_.data();
    for (const FeatureId feature : owner_.used_features_) {
      read_values(table.columns[feature], rows, model().schema.features[feature].origin, values);
      if (compiled_) compiled_->features[feature].fill({values, rows.size()}, planes_.data());
      if (keeps_values_) values += capacity_;
    }
  }

  // The last node that each row reaches whole.
  std::span<const NodeId> find_leaves(size_t index) {
    if (method(index) == Method::kSweep) {
      const CompiledTree& tree = sweep(index);
      for (size_t i = 0; i < rows_.size(); ++i) leaves_[i] = tree.leaf_of_label[labels_[i]];
    } else if (method(index) == Method::kHop) {
      kernels_.hop(compiled_->trees[index].nodes.data(), planes_.data(), rows_.size(), leaves_);
    } else if (method(index) == Method::kFork) {
      descend_together(model().trees[index], compiled_->trees[index].forks.data(),
                       [&](size_t row) { return RowValues{*this, row}; }, {leaves_, rows_.size()});
    } else {
      for (size_t i = 0; i < rows_.size(); ++i) {
        leaves_[i] = descend(model().trees[index], 0, RowValues{*this, i});
      }
    }
    return {leaves_, rows_.size()};
  }

  // Calls arrive(row, node, share), by row.
  template <class Arrive>
  void for_each_arrival(size_t index, const Arrive& arrive) {
    const auto leaves = find_leaves(index);
    for (size_t i = 0; i < leaves.size(); ++i) {
      walk(model().trees[index], leaves[i], RowValues{*this, i},
           [&](NodeId node, double share) { arrive(i, node, share); });
    }
  }

  void score() {
    const bool sums = model().blend == Blend::kSum;
    for (size_t output = 0; output < model().outputs(); ++output) {
      std::fill_n(scores(output), capacity_, sums ? model().base_scores[output] : 0);
    }
    double total = 0;
    if (model().blend == Blend::kMedian) {
      take_medians();
      total = 1;
    } else {
      for (size_t index = 0; index < model().trees.size(); ++index) {
        add_tree(index, scores(model().trees[index].first_output()), model().tree_weight(index));
        total += model().tree_weight(index);
      }
    }
    for (size_t output = 0; output < model().outputs() && !sums; ++output) {
      for (double& score : std::span(scores(output), rows_.size())) {
        score = model().base_scores[output] + score / total;
      }
    }
    for (size_t term = 0; term < model().slopes.size(); ++term) {
      const auto feature = static_cast<FeatureId>(term / model().outputs());
      for (size_t i = 0; i < rows_.size(); ++i) {
        scores(term % model().outputs())[i] += model().slopes[term] * RowValues{*this, i}(feature);
      }
    }
  }

  double* scores(size_t output) { return scores_.data() + output * capacity_; }

 private:
  struct RowValues {
    const Block& block;
    size_t row;

    double operator()(FeatureId feature) const {
      return block.values_[block.owner_.place_of_feature_[feature] * block.capacity_ + row];
    }
  };

  const Model& model() const { return owner_.model(); }
  Method method(size_t index) const {
    return compiled_ ? compiled_->trees[index].method : Method::kWalk;
  }

  const CompiledTree& sweep(size_t index) {
    const CompiledTree& tree = compiled_->trees[index];
    kernels_.sweep(tree.steps.data(), tree.steps.size(), planes_.data(), labels_);
    return tree;
  }

  // `out` is laid out as the scores are. Only a vote has a weight.
  void add_tree(size_t index, double* out, double weight) {
    const Tree& tree = model().trees[index];
    if (method(index) == Method::kSweep && model().blend != Blend::kVote) {
      const CompiledTree& swept = sweep(index);
      for (size_t k = 0; k < tree.width(); ++k) {
        kernels_.add_values(&swept.value_of_label[k * swept.leaf_of_label.size()], labels_,
                            out + k * capacity_);
      }
      return;
    }
    const auto leaves = find_leaves(index);
    for (size_t i = 0; i < leaves.size(); ++i) {
      ballot_.cast(tree, leaves[i], RowValues{*this, i},
                   [&](uint32_t k, double value) { out[k * capacity_ + i] += weight * value; });
    }
  }

  void take_medians() {
    const size_t trees = model().trees.size();
    std::vector<double> answers(trees * capacity_);
    for (size_t index = 0; index < trees; ++index) add_tree(index, &answers[index * capacity_], 1);
    std::vector<std::pair<double, double>> of_row(trees);
    for (size_t i = 0; i < rows_.size(); ++i) {
      for (size_t index = 0; index < trees; ++index) {
        of_row[index] = {answers[index * capacity_ + i], model().tree_weight(index)};
      }
      scores(0)[i] = weighted_median(of_row);
    }
  }

  const Predictor& owner_;
  const CompiledModel* compiled_;  // none if every tree is walked
  const SweepKernels kernels_;
  const size_t capacity_;
  const bool keeps_values_;
  Range rows_;
  Buffer<double> values_;
  Buffer<std::int8_t> planes_;
  Buffer<double> scores_;
  Ballot ballot_;
  alignas(64) uint8_t labels_[kPlaneRows];
  alignas(64) NodeId leaves_[kPlaneRows];
};

Predictor::Predictor(FrozenModel model)
    : model_(std::move(model)),
      parts_(model_->parts.empty() ? nullptr : std::make_unique<PartsPredictor>(*model_)),
      place_of_feature_(model_->schema.features.size(), model_->slopes.empty() ? kNone : 0) {
  for (const Tree& tree : model_->trees) {
    for (const Rule& rule : tree.rules()) place_of_feature_[rule.feature] = 0;
  }
  for (FeatureId feature = 0; feature < place_of_feature_.size(); ++feature) {
    if (place_of_feature_[feature] == kNone) continue;
    place_of_feature_[feature] = static_cast<uint32_t>(used_features_.size());
    used_features_.push_back(feature);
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

void Predictor::check(const TableView& table) const {
  require_on_host(table.on_device);
  if (table.columns.size() != model_->schema.features.size()) {
    fail("the table has ", table.columns.size(), " columns, and the model needs ",
         model_->schema.features.size(), ".");
  }
}

void Predictor::for_each_block(Context& context, const TableView& table, size_t outputs,
                               FunctionRef<void(Block&)> visit) const {
  const CompiledModel* fast = table.rows < kLeastSweptRows ? nullptr : &compiled();
  const size_t count = ceil_div(table.rows, kPlaneRows);
  std::vector<std::unique_ptr<Block>> blocks(context.threads());
  const size_t work = table.rows * (model_->trees.size() + used_features_.size()) * 2;
  context.parallel_for(count, work, [&](size_t index, size_t worker) {
    auto& block = blocks[worker];
    if (!block) {
      block =
          std::make_unique<Block>(*this, context, fast, fast ? kPlaneRows : table.rows, outputs);
    }
    block->read(table, run(index, kPlaneRows, table.rows));
    visit(*block);
  });
}

void Predictor::predict(Context& context, const TableView& table, Output output,
                        std::span<double> out) const {
  const size_t columns = width(output), outputs = model_->outputs();
  if (out.size() != table.rows * columns) fail("the output has the wrong size.");
  check(table);
  if (parts_) return parts_->predict(context, table, out);
  for_each_block(context, table, outputs, [&](Block& block) {
    block.score();
    for (size_t i = 0; i < block.rows().size(); ++i) {
      const auto row = out.subspan((block.rows().begin + i) * columns, columns);
      for (size_t k = 0; k < outputs; ++k) row[k] = block.scores(k)[i];
      if (output == Output::kLinked) apply_link(model_->link, row.data(), columns);
    }
  });
}

void Predictor::apply(Context& context, const TableView& table, std::span<NodeId> out) const {
  const size_t trees = this->trees();
  if (out.size() != table.rows * trees) fail("the output has the wrong size.");
  check(table);
  if (parts_) return parts_->apply(context, table, out);
  for_each_block(context, table, 0, [&](Block& block) {
    for (size_t index = 0; index < trees; ++index) {
      size_t row = block.rows().begin;
      for (const NodeId leaf : block.find_leaves(index)) out[row++ * trees + index] = leaf;
    }
  });
}

std::vector<Arrival> Predictor::arrivals(Context& context, const TableView& table) const {
  if (model_->trees.empty()) fail("the model has no tree.");
  check(table);
  std::vector<std::vector<Arrival>> by_block(ceil_div(table.rows, kPlaneRows));
  for_each_block(context, table, 0, [&](Block& block) {
    const size_t first = block.rows().begin;
    block.for_each_arrival(0, [&](size_t i, NodeId node, double share) {
      by_block[first / kPlaneRows].push_back({static_cast<RowId>(first + i), node, share});
    });
  });
  std::vector<Arrival> all;
  for (const auto& some : by_block) all.insert(all.end(), some.begin(), some.end());
  return all;
}

}  // namespace sapwood
