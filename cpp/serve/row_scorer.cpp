#include "serve/row_scorer.hpp"

#include <deque>
#include <functional>
#include <memory>

#include "base/buffer.hpp"
#include "model/link.hpp"
#include "serve/inputs.hpp"
#include "serve/parts.hpp"
#include "serve/single_row_trees.hpp"
#include "serve/tree_output.hpp"

namespace sapwood {
namespace {

// The pending branches of a walk, stored in scratch space.
class ScratchStack {
 public:
  explicit ScratchStack(double* scratch) : bottom_(scratch), top_(scratch) {}

  bool empty() const { return top_ == bottom_; }
  void emplace_back(NodeId node, double share) { *top_++ = node, *top_++ = share; }
  NodeShare back() const { return {static_cast<NodeId>(top_[-2]), top_[-1]}; }
  void pop_back() { top_ -= 2; }

 private:
  double* bottom_;
  double* top_;
};

size_t most_pending(const Tree& tree) {
  size_t branches = 0;
  for (const Node& node : tree.nodes()) branches += node.unplaced == kShareOut ? node.children : 0;
  return branches;
}

// A model of parts has no origins of its own. Each column takes that of the last part that has one.
Schema with_origins_of_parts(const Model& model) {
  Schema schema = model.schema;
  for (const Part& part : model.parts) {
    const Schema own = with_origins_of_parts(*part.model);
    for (size_t i = 0; i < part.inputs.size(); ++i) {
      if (own.features[i].origin == 0) continue;
      for (const size_t offset : part.windows.offsets) {
        if (const size_t column = part.inputs[i] + offset; column < schema.features.size())
          schema.set_origin(column, own.features[i].origin);
      }
    }
  }
  return schema;
}

}  // namespace

// The layout of one model's scratch space:
// - With trees: the features, then their keys, then what the blend needs.
// - With parts: the columns, the parts' outputs, what the parts need of free text, one window's
//   outputs, and that part's scratch space.
class RowScorer::Plan {
 public:
  explicit Plan(const Model& model)
      : model_(model),
        trees_(model),
        features_(model.features()),
        origins_(origins_in(with_origins_of_parts(model))) {
    size_t pending = 0, of_parts = 0;
    for (const Tree& tree : model.trees) {
      first_outputs_.push_back(tree.first_output());
      pending = std::max(pending, most_pending(tree));
    }
    for (const FeatureId feature : used_features(model)) {
      if (model.is_derived(feature)) add_derived(feature);
    }
    for (const Part& part : model.parts) {
      const Stage& stage = stages_.emplace_back(model, part);
      features_ += part.width();
      of_parts = std::max(of_parts, stage.width + stage.plan->scratch_size());
    }
    parts_end_ = features_;
    for (size_t index = 0; index < stages_.size(); ++index) add_texts_of_part(index);
    scratch_size_ = features_ + of_parts + trees_.keys() + model.outputs() + 2 * pending +
                    (model.blend == Blend::kMedian ? 2 * model.trees.size() : 0);
  }

  size_t scratch_size() const { return scratch_size_; }

  void read_text(double* scratch, FeatureId column, std::string_view text) const {
    for (const UsedText& used : texts_) {
      if (used.column == column) used.evaluate(text, scratch + used.place);
    }
  }

  void score(double* scratch, Output output, double* out, const double* offsets) const {
    const size_t outputs = model_.outputs();
    for (const UsedText& used : texts_) {
      if (std::isnan(scratch[used.column])) std::fill_n(scratch + used.place, used.width, kNaN);
    }
    if (!stages_.empty()) return run_parts(scratch, out);
    compute_derived(scratch);
    trees_.make_keys(scratch, scratch + features_);
    if (model_.blend == Blend::kSum) {
      for (size_t k = 0; k < outputs; ++k) out[k] = model_.base_scores[k];
      for (size_t k = 0; k < outputs && offsets; ++k) out[k] += offsets[k];
    }
    trees_.yields_values() ? add_values(scratch + features_, out) : blend(scratch, out);
    for (size_t term = 0; term < model_.slopes.size(); ++term) {
      if (const double slope = model_.slopes[term]; slope != 0)
        out[term % outputs] += linear_term(slope, scratch[term / outputs]);
    }
    if (output == Output::kLinked) apply_link(model_.link, out, linked_width(model_.link, outputs));
  }

 private:
  struct UsedTransform {
    AllTransforms::AnyEvaluator evaluator;
    InputColumns inputs;
    FeatureId first_feature;        // of its first output
    std::vector<uint32_t> outputs;  // those that some rule tests
  };

  // Values that are computed from free text when it is read, since the text is not kept.
  struct UsedText {
    FeatureId column;
    size_t place, width;  // in the scratch space
    std::function<void(std::string_view, double*)> evaluate;
  };

  struct Copy {
    size_t from, count, to;  // from this model's scratch space to a part's
  };

  struct Stage {
    Stage(const Model& whole, const Part& part)
        : plan(std::make_unique<Plan>(*part.model)),
          width(linked_width(part.model->link, part.model->outputs())),
          pool_sizes(part.windows.pool_sizes()),
          level_ids(recoded_levels(whole, part)) {}

    std::unique_ptr<const Plan> plan;
    size_t width;
    std::vector<double> pool_sizes;
    RecodedLevels level_ids;
    std::optional<CellReader> cells;  // if it reads free text as categories
    std::vector<Copy> of_texts;
  };

  // Features must be added in ascending order.
  void add_derived(FeatureId feature) {
    const auto [transform, output] = model_.derived_column(feature);
    const FeatureId first_feature = feature - output;
    if (const auto* own = std::get_if<TextFeatures>(&transform)) {
      if (!texts_.empty() && texts_.back().place == first_feature) return;
      const auto evaluate = [own](std::string_view text, double* out) { own->evaluate(text, out); };
      return texts_.push_back({own->inputs.first, first_feature, own->width(), evaluate});
    }
    if (transforms_.empty() || transforms_.back().first_feature != first_feature) {
      const auto add = [&](const auto& kind) {
        transforms_.push_back({evaluator_of(kind, HostAddress{}), kind.inputs, first_feature, {}});
      };
      std::visit(add, transform);
    }
    transforms_.back().outputs.push_back(output);
  }

  // The parts share their scratch space, so their values are kept in this model's.
  void add_texts_of_part(size_t index) {
    const Part& part = model_.parts[index];
    Stage& stage = stages_[index];
    const auto keep = [&](UsedText used) {
      stage.of_texts.push_back({features_, used.width, used.place});
      used.column = part.inputs[used.column] + part.windows.offsets[0];
      used.place = std::exchange(features_, features_ + used.width);
      texts_.push_back(std::move(used));
    };
    std::ranges::for_each(stage.plan->texts_, keep);
    for (const FeatureId feature : categories_of_free_text(model_, part)) {
      if (!stage.cells) stage.cells.emplace(part.model->schema);
      keep({feature, feature, 1, [&stage, feature](std::string_view text, double* out) {
              *out = *stage.cells->text(feature, text);
            }});
    }
  }

  // Each transform is evaluated once, for all its outputs.
  void compute_derived(double* values) const {
    for (const UsedTransform& used : transforms_) {
      const double second = used.inputs.is_pair() ? values[used.inputs.second] : kNaN;
      const auto compute = [&](const auto& evaluate) {
        const auto outputs = evaluate(values[used.inputs.first], second);
        for (const uint32_t k : used.outputs) values[used.first_feature + k] = outputs[k];
      };
      std::visit(compute, used.evaluator);
    }
  }

  // Calls visit(tree, end) in the model's order, with what SingleRowTrees::descend gives.
  template <class Visit>
  void for_each_leaf(const double* keys, const Visit& visit) const {
    constexpr size_t kGroupTrees = SingleRowTrees::kGroupTrees;
    const size_t count = first_outputs_.size();
    for (size_t first = 0; first < count; first += kGroupTrees) {
      uint64_t ends[kGroupTrees];
      trees_.descend(first / kGroupTrees, keys, ends);
      for (size_t lane = 0; lane < std::min(kGroupTrees, count - first); ++lane)
        visit(first + lane, ends[lane]);
    }
  }

  void add_values(const double* keys, double* out) const {
    if (model_.outputs() > 1) {
      return for_each_leaf(keys, [&](size_t tree, uint64_t end) {
        out[first_outputs_[tree]] += SingleRowTrees::value_at(end);
      });
    }
    double sum = *out;
    for_each_leaf(keys, [&](size_t, uint64_t end) { sum += SingleRowTrees::value_at(end); });
    *out = sum;
  }

  void blend(double* scratch, double* out) const {
    using Answer = std::pair<double, double>;
    const size_t outputs = model_.outputs(), count = model_.trees.size();
    const bool takes_median = model_.blend == Blend::kMedian;
    double* const rest = scratch + features_ + trees_.keys();
    const std::span shares(rest, model_.blend == Blend::kVote ? outputs : 0);
    const std::span answers(reinterpret_cast<Answer*>(rest + outputs), takes_median ? count : 0);
    const ScratchStack pending(rest + outputs + 2 * answers.size());
    const auto value_of = [&](FeatureId feature) { return scratch[feature]; };
    if (model_.blend != Blend::kSum) std::fill_n(out, outputs, 0.0);
    double total = 0;
    for_each_leaf(scratch + features_, [&](size_t index, uint64_t end) {
      const Tree& tree = model_.trees[index];
      const double weight = model_.tree_weight(index), scale = takes_median ? 1 : weight;
      const auto add = [&](uint32_t k, double x) { out[tree.first_output() + k] += scale * x; };
      const NodeId node = sapwood::descend(tree, SingleRowTrees::node_at(end), value_of);
      add_tree_output(tree, node, value_of, add, model_.classes, shares, pending);
      if (takes_median) std::construct_at(&answers[index], std::exchange(*out, 0), weight);
      total += weight;
    });
    if (takes_median) *out = weighted_median(answers), total = 1;
    for (size_t k = 0; k < outputs && model_.blend != Blend::kSum; ++k)
      out[k] = model_.base_scores[k] + out[k] / total;
  }

  void run_parts(double* columns, double* out) const {
    double* written = columns + origins_.size();
    std::fill(written, columns + parts_end_, 0.0);
    for (size_t index = 0; index < stages_.size(); ++index) {
      const Windows& windows = model_.parts[index].windows;
      const Stage& stage = stages_[index];
      double *const answers = columns + features_, *const scratch = answers + stage.width;
      for (size_t window = 0; window < windows.offsets.size(); ++window) {
        read_window(index, windows.offsets[window], columns, scratch);
        stage.plan->score(scratch, Output::kLinked, answers, nullptr);
        const size_t pool = windows.pools[window];
        for (size_t k = 0; k < stage.width; ++k)
          written[pool * stage.width + k] += answers[k] / stage.pool_sizes[pool];
      }
      written += stage.pool_sizes.size() * stage.width;
    }
    const size_t width = model_.outputs(), terms = std::max(model_.averaged_parts, 1u);
    for (size_t k = 0; k < width; ++k) {
      double sum = 0;
      for (size_t term = terms; term > 0; --term) sum += (written - term * width)[k];
      out[k] = model_.base_scores[k] + sum / double(terms);
    }
  }

  void read_window(size_t index, size_t offset, const double* columns, double* values) const {
    const std::vector<uint32_t>& inputs = model_.parts[index].inputs;
    const Stage& stage = stages_[index];
    for (size_t i = 0; i < inputs.size(); ++i) {
      const size_t column = inputs[i] + offset;
      const double origin = column < origins_.size() ? origins_[column] : 0;
      values[i] = columns[column] + (origin - stage.plan->origins_[i]);
    }
    for (const auto& [feature, ids] : stage.level_ids)
      values[feature] = recoded(ids, values[feature]);
    for (const auto [from, count, to] : stage.of_texts)
      std::copy_n(columns + from, count, values + to);
  }

  const Model& model_;
  SingleRowTrees trees_;
  size_t features_;       // including derived columns, or the parts' outputs and texts
  size_t parts_end_ = 0;  // of their outputs
  size_t scratch_size_ = 0;
  std::vector<double> origins_;
  std::vector<uint32_t> first_outputs_;  // by tree
  std::vector<UsedTransform> transforms_;
  std::vector<UsedText> texts_;
  std::deque<Stage> stages_;  // by part
};

RowScorer::RowScorer(FrozenModel model)
    : model_(std::move(model)),
      schema_of_parts_(model_->parts.empty() ? Schema{} : with_origins_of_parts(*model_)),
      cells_(model_->parts.empty() ? model_->schema : schema_of_parts_, empty_columns(*model_)),
      plan_(std::make_unique<Plan>(*model_)) {
  require_memory(8.0 * double(scratch_size()), "one row");
}

RowScorer::~RowScorer() = default;

size_t RowScorer::scratch_size() const { return plan_->scratch_size(); }

std::optional<double> RowScorer::read_text(double* scratch, FeatureId column,
                                           std::string_view text) const {
  plan_->read_text(scratch, column, text);
  return cells_.text(column, text);
}

void RowScorer::score(double* scratch, Output output, double* out, const double* offsets) const {
  plan_->score(scratch, output, out, offsets);
}

}  // namespace sapwood
