// A block of rows and its buffers. It passes through each tree by the method that the tree was
// compiled for.
#pragma once

#include <algorithm>

#include "base/buffer.hpp"
#include "base/read_ahead.hpp"
#include "serve/features.hpp"
#include "serve/predictor.hpp"
#include "serve/tree_output.hpp"

namespace sapwood {

// Not thread-safe.
class Predictor::Block {
  using Method = CompiledTree::Method;

 public:
  Block(const Predictor& owner, const Context& context, const CompiledModel* compiled,
        size_t capacity, size_t outputs, bool uses_bitvectors)
      : owner_(owner),
        compiled_(compiled),
        kernels_(context.kernels<TraversalKernels>()),
        bitvector_kernels_(context.kernels<BitvectorKernels>()),
        capacity_(capacity),
        keeps_values_(!compiled || compiled->needs_values || !model().slopes.empty()),
        values_(capacity * (keeps_values_ ? owner.used_features_.size() : 1)),
        bin_columns_(compiled ? compiled->bin_columns * kTraversalRows : 0),
        passed_(uses_bitvectors ? compiled->bitvectors.tests.size() : 0),
        scores_(capacity * outputs),
        tree_output_(model()) {}

  size_t size() const { return size_; }
  size_t row(size_t i) const { return rows_[i]; }

  void read(const TableView& table, Range rows, std::span<const FeatureId> features) {
    size_ = rows.size();
    std::iota(rows_, rows_ + size_, static_cast<RowId>(rows.begin));
    static_assert(kTraversalRows <= FeatureRun::kMostRows);
    FeatureRun run(model(), table, rows);
    for (const FeatureId feature : features) {
      double* values =
          values_.data() + (keeps_values_ ? owner_.place_of_feature_[feature] * capacity_ : 0);
      if (!keeps_values_ && read_stored(table, feature, rows)) continue;
      run.read(feature, values);
      if (compiled_) compiled_->features[feature].fill({values, rows.size()}, bin_columns_.data());
    }
    if (passed_.size() == 0) return;
    bitvector_kernels_.make_tests(compiled_->bitvectors.tests.data(), passed_.size(),
                                  bin_columns_.data(), passed_.data());
  }

  // Prediction early stopping: calls write_row(block, i) for each row whose leading class is
  // `margin` ahead, and replaces it with a row from the last block. Returns the blocks that still
  // have rows.
  template <class Give>
  static std::span<Block> without_decided(std::span<Block> blocks, double margin,
                                          const Give& write_row) {
    for (size_t index = blocks.size(); index-- > 0;) {
      for (size_t i = blocks[index].size_; i-- > 0;) {
        if (blocks[index].lead(i) < margin) continue;
        write_row(blocks[index], i);
        blocks[index].take_last_row(blocks.back(), i);
        if (blocks.back().size_ == 0) blocks = blocks.first(blocks.size() - 1);
        if (index == blocks.size()) break;
      }
    }
    return blocks;
  }

  // The last node that each row reaches undivided.
  std::span<const NodeId> find_leaves(size_t index) {
    if (method(index) == Method::kMasked || method(index) == Method::kInterleaved) {
      const CompiledTree& tree = find_slots(index);
      for (size_t i = 0; i < size_; ++i) leaves_[i] = tree.leaf_of_slot[slots_[i]];
      if (!tree.nodes.empty())
        kernels_.traverse_interleaved(tree.nodes.data(), tree.has_subsets, bin_columns_.data(),
                                      size_, leaves_);
    } else if (method(index) == Method::kOblivious) {
      const CompiledTree& tree = test_oblivious(index);
      for (size_t i = 0; i < size_; ++i) leaves_[i] = tree.leaf_of_slot[bits_[i]];
    } else if (method(index) == Method::kLevelWise) {
      descend_level_wise(model().trees[index], compiled_->trees[index].level_wise.data(),
                         [&](size_t row) { return RowValues{*this, row}; }, {leaves_, size_});
    } else {
      for (size_t i = 0; i < size_; ++i) {
        leaves_[i] = descend(model().trees[index], 0, RowValues{*this, i});
      }
    }
    return {leaves_, size_};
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

  void begin_scores(std::span<const double> start) {
    const bool sums = model().blend == Blend::kSum;
    for (size_t output = 0; output < model().outputs(); ++output) {
      std::fill_n(scores(output), capacity_, sums ? model().base_scores[output] : 0);
      for (size_t i = 0; i < size_ && !start.empty(); ++i)
        scores(output)[i] = start[row(i) * model().outputs() + output];
    }
    total_weight_ = 0;
  }

  // Called for each tree in order. A median instead evaluates its trees in end_scores.
  void add_tree(size_t index) {
    add_tree(index, scores(model().trees[index].first_output()), model().tree_weight(index));
    total_weight_ += model().tree_weight(index);
  }

  void end_scores() {
    if (model().blend == Blend::kMedian) take_medians();
    for (size_t output = 0; output < model().outputs() && model().blend != Blend::kSum; ++output) {
      for (double& score : std::span(scores(output), size_)) {
        score = model().base_scores[output] + score / total_weight_;
      }
    }
    for (size_t term = 0; term < model().slopes.size(); ++term) {
      const auto feature = static_cast<FeatureId>(term / model().outputs());
      for (size_t i = 0; i < size_ && model().slopes[term] != 0; ++i) {
        scores(term % model().outputs())[i] +=
            linear_term(model().slopes[term], RowValues{*this, i}(feature));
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

  // Bins a sparse column directly from its stored values, if they are few. Returns whether it did.
  bool read_stored(const TableView& table, FeatureId feature, Range rows) {
    if (feature >= table.columns.size() || !table.columns[feature].sparse) return false;
    const ColumnView& column = table.columns[feature];
    const Range stored = column.stored_within(rows);
    const FeatureBinner& own = compiled_->features[feature];
    if (column.missing.data || 2 * stored.size() > rows.size() || !own.lookups.empty())
      return false;
    const double origin = model().schema.features[feature].origin;
    double values[kTraversalRows];
    uint8_t places[kTraversalRows];
    read_values(column.stored_values(), stored, origin, values);
    values[stored.size()] = 0 - origin;
    for (size_t i = 0; i < stored.size(); ++i)
      places[i] =
          static_cast<uint8_t>(column.stored_row(stored.begin + i) - column.skipped - rows.begin);
    own.fill_sparse({values, stored.size() + 1}, places, bin_columns_.data());
    return true;
  }

  double lead(size_t i) {
    return class_margin(model().link, model().outputs(), [&](size_t k) { return scores(k)[i]; });
  }

  void take_last_row(Block& from, size_t i) {
    const size_t last = --from.size_;
    const auto move = [&](auto& to, auto& source, size_t stride) {
      for (size_t at = 0; at < to.size(); at += stride) to[at + i] = source[at + last];
    };
    rows_[i] = from.rows_[last];
    move(scores_, from.scores_, capacity_);
    move(bin_columns_, from.bin_columns_, kTraversalRows);
    if (keeps_values_) move(values_, from.values_, capacity_);
  }

  // Leaves the outcomes of each row's tests in `bits_`.
  const CompiledTree& test_oblivious(size_t index) {
    const CompiledTree& tree = compiled_->trees[index];
    kernels_.test_bits(tree.tests.data(), tree.tests.size(), bin_columns_.data(), bits_);
    return tree;
  }

  const CompiledTree& find_slots(size_t index) {
    const CompiledTree& tree = compiled_->trees[index];
    if (passed_.size() > 0 && !compiled_->bitvectors.trees[index].steps.empty()) {
      const auto& [steps, sets] = compiled_->bitvectors.trees[index];
      bitvector_kernels_.traverse(steps.data(), steps.size(), sets.data(), passed_.data(), slots_);
    } else {
      kernels_.traverse_masked(tree.steps.data(), tree.steps.size(), bin_columns_.data(), slots_);
    }
    return tree;
  }

  // `out` has the layout of the scores. `weight` is 1 unless the trees vote.
  void add_tree(size_t index, double* out, double weight) {
    const Tree& tree = model().trees[index];
    if (method(index) == Method::kMasked && model().blend != Blend::kVote) {
      const CompiledTree& masked = find_slots(index);
      for (size_t k = 0; k < tree.width(); ++k) {
        kernels_.add_values(&masked.value_of_slot[k * masked.leaf_of_slot.size()], slots_,
                            out + k * capacity_);
      }
      return;
    }
    if (method(index) == Method::kOblivious && model().blend != Blend::kVote) {
      return kernels_.add_by_bits(test_oblivious(index).value_of_slot.data(), bits_, out);
    }
    const auto leaves = find_leaves(index);
    const bool votes = model().blend == Blend::kVote,
               is_interleaved = method(index) == Method::kInterleaved;
    if (is_interleaved && !add_pure_outputs(index, out, weight)) return;
    for (size_t i = 0; i < leaves.size(); ++i) {
      const auto add = [&](uint32_t k, double value) { out[k * capacity_ + i] += weight * value; };
      if (is_interleaved && slots_[i] != CompiledTree::kNotPure) continue;
      if (is_interleaved && !votes) {
        tree.for_each_value(leaves[i], add);
      } else {
        tree_output_.add(tree, leaves[i], RowValues{*this, i}, add);
      }
    }
  }

  // Adds the class of each row that reached a pure leaf, and records it in `slots_`. Returns
  // whether any row reached a leaf that is not pure.
  bool add_pure_outputs(size_t index, double* out, double weight) {
    if (model().trees[index].width() == 1) {
      std::fill_n(slots_, size_, CompiledTree::kNotPure);
      return true;
    }
    const uint8_t* pure = compiled_->trees[index].pure_outputs.data();
    const size_t size = size_, capacity = capacity_;
    for (size_t i = 0; i < size; ++i) slots_[i] = pure[leaves_[i]];
    bool any_other = false;
    for_each_read_ahead(slots_, size, [&](size_t i, size_t output) {
      if (output == CompiledTree::kNotPure) return void(any_other = true);
      out[output * capacity + i] += weight;
    });
    return any_other;
  }

  void take_medians() {
    const size_t trees = model().trees.size();
    std::vector<double> answers(trees * capacity_);
    for (size_t index = 0; index < trees; ++index) add_tree(index, &answers[index * capacity_], 1);
    std::vector<std::pair<double, double>> of_row(trees);
    for (size_t i = 0; i < size_; ++i) {
      for (size_t index = 0; index < trees; ++index) {
        of_row[index] = {answers[index * capacity_ + i], model().tree_weight(index)};
      }
      scores(0)[i] = weighted_median(of_row);
    }
    total_weight_ = 1;
  }

  const Predictor& owner_;
  const CompiledModel* compiled_;  // null if every tree is walked
  const TraversalKernels kernels_;
  const BitvectorKernels bitvector_kernels_;
  const size_t capacity_;
  const bool keeps_values_;
  size_t size_ = 0;
  RowId rows_[kTraversalRows];
  Buffer<double> values_;
  Buffer<std::int8_t> bin_columns_;
  Buffer<RowBits> passed_;  // by test, in bitvector traversal
  Buffer<double> scores_;
  double total_weight_ = 0;
  TreeOutput tree_output_;
  alignas(64) uint8_t slots_[kTraversalRows];
  alignas(64) uint16_t bits_[kTraversalRows];
  alignas(64) NodeId leaves_[kTraversalRows];
};

}  // namespace sapwood
