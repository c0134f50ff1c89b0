// The linear booster: rounds of coordinate descent, with L1 and L2 penalties.
//
// A round takes the loss's second-order expansion, and moves each coefficient in turn towards its
// minimum. Each move also shifts the intercept to centre the term, which would otherwise take many
// rounds. Each output is summed by one thread, in row order.
//
// The model stores a slope for each numeric feature, and a one-split tree for the indicator terms.
//
// A round takes the loss's second-order expansion, and moves each coefficient in turn towards its
// best value there. Each move also shifts the intercept so as to centre the term, which would
// otherwise take many rounds. Each output is summed by one thread, in order of row.
//
// A model keeps slopes for the values, and a small tree for each feature's other terms.
#include <cmath>
#include <numeric>
#include <optional>

#include "learn/linear_terms.hpp"
#include "learn/rounds.hpp"

namespace sapwood {
namespace {

// One output's coefficients, as the model applies them: a missing value adds its indicator's
// coefficient, and nothing from the slope.
struct Coefficients {
  double intercept;
  std::vector<double> of_term;
};

// One output's expansion of the loss. Row i's gradient is g[i] + h[i] * shift.
class Expansion {
 public:
  Expansion(std::span<const Gradient> gradients, double scale, const BoostSettings& settings)
      : settings_(settings) {
    for (const Gradient& each : gradients) {
      total_g_ += g_.emplace_back(each.g / scale);
      total_h_ += h_.emplace_back(each.h);
    }
  }

  void move_intercept(double largest_step) {
    if (total_h_ > 0)
      shift_ = clamped(-settings_.learning_rate * total_g_ / total_h_, -largest_step, largest_step);
    total_g_ += total_h_ * shift_;
  }

  // `for_each` visits the term's rows and values. Returns the step for its coefficient, `now`.
  template <class ForEach>
  double move(const ForEach& for_each, double now, int sign) {
    double xg = 0, xh = 0, xxh = 0;
    for_each([&](size_t row, double x) {
      xg += x * g_[row], xh += x * h_[row], xxh += x * x * h_[row];
    });
    const double mean = xxh > 0 ? xh / total_h_ : 0, spread = xxh - mean * xh;
    if (!(spread > 1e-12 * xxh)) return 0;
    const double correlation = now * spread - (xg + xh * shift_ - mean * total_g_);
    const double best = sign * correlation < 0
                            ? 0
                            : std::copysign(shrunk(correlation, settings_.l1), correlation) /
                                  (spread + settings_.l2);
    double step = best == 0 ? -now : settings_.learning_rate * (best - now);
    if (sign * (now + step) < 0) step = -now;
    if (step != 0) for_each([&](size_t row, double x) { g_[row] += h_[row] * x * step; });
    shift_ -= mean * step;
    return step;
  }

  double shift() const { return shift_; }

 private:
  const BoostSettings& settings_;
  std::vector<double> g_, h_;
  double total_g_ = 0, total_h_ = 0, shift_ = 0;
};

class LinearRounds final : public Rounds {
 public:
  explicit LinearRounds(const RoundInputs& inputs)
      : context_(inputs.context),
        settings_(inputs.settings),
        features_(inputs.binning.schema.features),
        objective_(inputs.objective),
        training_{inputs.targets, {context_, *inputs.training.source, inputs.binning.schema}} {
    if (inputs.validation) {
      validation_.emplace(Rows{*inputs.validation_targets,
                               {context_, *inputs.validation.source, inputs.binning.schema}});
    }
    for (FeatureId feature = 0; feature < features_.size(); ++feature)
      centres_.push_back(centre_of(feature));
    for (const double base : objective_.base_scores)
      kept_.push_back({base, std::vector(terms().size(), 0.0)});
    if (inputs.earlier) read(*inputs.earlier);
    tried_ = kept_;
    score();
  }

  void try_round(size_t round) override {
    const Targets& targets = training_.targets;
    std::vector<Gradient> gradients(training_.scores.size());
    gradients_on_host(context_, objective_, targets, training_.scores, gradients,
                      random_key(settings_.seed, Purpose::kPairs, round));
    context_.parallel_for(tried_.size(), gradients.size() * 10, [&](size_t output, size_t thread) {
      Expansion expansion({gradients.data() + output * targets.rows(), targets.rows()},
                          objective_.residual_scale, settings_);
      expansion.move_intercept(objective_.descriptor->leaves.max_step);
      for (FeatureId feature = 0; feature < features_.size(); ++feature) {
        if (feature % 16 == 0) context_.poll(thread);
        descend(expansion, feature, tried_[output]);
      }
      tried_[output].intercept += expansion.shift();
    });
    score();
    if (!std::ranges::all_of(training_.scores, [](double x) { return std::isfinite(x); }))
      diverge(round);
  }

  void keep_round() override { kept_ = tried_; }
  void mark_best() override { best_ = kept_; }

  std::span<const double> scores(RowSet rows) override {
    return (rows == RowSet::kTraining ? training_ : *validation_).scores;
  }

  void fill(Model& model, bool best) const override {
    const std::vector<Coefficients>& all = best ? best_ : kept_;
    model.slopes.assign(features_.size() * all.size(), 0);
    for (uint32_t output = 0; output < all.size(); ++output) {
      model.base_scores[output] = all[output].intercept;
      for (FeatureId feature = 0; feature < features_.size(); ++feature) {
        auto own = std::span(all[output].of_term)
                       .subspan(first(feature), first(feature + 1) - first(feature));
        if (!is_categorical(features_[feature].kind)) {
          model.slopes[feature * all.size() + output] = own[0];
          own = own.subspan(1);
        }
        if (std::ranges::any_of(own, [](double x) { return x != 0; }))
          model.trees.push_back(to_tree(output, feature, own));
      }
    }
  }

 private:
  struct Rows {
    const Targets& targets;
    LinearTerms table;
    std::vector<double> scores = {};
  };

  const std::vector<Term>& terms() const { return training_.table.terms; }
  size_t first(FeatureId feature) const { return training_.table.firsts[feature]; }

  // The value that replaces a missing one: the mean of the others, or 0 if most of them are 0.
  double centre_of(FeatureId feature) const {
    if (is_categorical(features_[feature].kind)) return 0;
    const std::vector<double>& values = terms()[first(feature)].values;
    const size_t known = training_.targets.rows() - terms()[first(feature) + 1].rows.size();
    if (2 * values.size() <= known) return 0;
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(known);
  }

  void descend(Expansion& expansion, FeatureId feature, Coefficients& own) const {
    const auto move = [&](size_t term, double now, int sign) {
      return expansion.move([&](const auto& visit) { terms()[term].for_each(visit); }, now, sign);
    };
    const size_t value = first(feature), missing = value + 1;
    if (is_categorical(features_[feature].kind)) {
      for (size_t term = value; term < first(feature + 1); ++term)
        own.of_term[term] += move(term, own.of_term[term], 0);
      return;
    }
    const double centre = centres_[feature];
    const int sign = settings_.extras.monotone.empty() ? 0 : settings_.extras.monotone[feature];
    double &slope = own.of_term[value], &of_missing = own.of_term[missing];
    const double beyond_centre = of_missing - slope * centre;
    const double step =
        centre == 0 ? move(value, slope, sign)
                    : expansion.move([&](const auto& visit) { for_each_centred(feature, visit); },
                                     slope, sign);
    slope += step;
    own.intercept -= step * centre;
    of_missing = slope * centre + (beyond_centre + move(missing, beyond_centre, 0));
  }

  // Visits the rows that have a value, zeros included.
  template <class Visit>
  void for_each_centred(FeatureId feature, const Visit& visit) const {
    const double centre = centres_[feature];
    const std::vector<RowId>& missing_rows = terms()[first(feature) + 1].rows;
    size_t next = 0, missing = 0;
    const auto zeros_before = [&](size_t end) {
      for (; next < end; ++next)
        missing < missing_rows.size() && missing_rows[missing] == next ? void(++missing)
                                                                       : visit(next, -centre);
    };
    terms()[first(feature)].for_each([&](size_t row, double x) {
      zeros_before(row);
      visit(next++, x - centre);
    });
    zeros_before(training_.targets.rows());
  }

  // Recomputes all the scores, so that they depend on the coefficients alone.
  void score() {
    for (Rows* rows : {&training_, validation_ ? &*validation_ : nullptr}) {
      if (!rows) continue;
      const size_t count = rows->targets.rows();
      rows->scores.resize(count * tried_.size());
      context_.parallel_for(tried_.size(), rows->scores.size() * 10, [&](size_t output, size_t) {
        double* scores = rows->scores.data() + output * count;
        for (size_t row = 0; row < count; ++row)
          scores[row] = tried_[output].intercept + rows->targets.offset(output, row);
        for (size_t term = 0; term < terms().size(); ++term) {
          const double by = tried_[output].of_term[term];
          if (by != 0)
            rows->table.terms[term].for_each([&](size_t row, double x) { scores[row] += by * x; });
        }
      });
    }
  }

  // A tree of one split. Branch 0 adds nothing, and each other adds one indicator's coefficient.
  Tree to_tree(uint32_t output, FeatureId feature, std::span<const double> coefficients) const {
    std::vector<uint32_t> words;
    std::vector<double> values{0};
    double size = 0;
    for (uint32_t i = 0; i < coefficients.size(); ++i) {
      if (coefficients[i] != 0) words.push_back(i), values.push_back(coefficients[i]);
      size += magnitude(coefficients[i]) / static_cast<double>(coefficients.size());
    }
    const bool categorical = is_categorical(features_[feature].kind);
    Tree tree(output, 1);
    tree.add_node({0, 0, categorical ? size : 0}, std::span(values).first(1));
    tree.branch(static_cast<uint32_t>(values.size()), !categorical);
    for (uint32_t branch = 1; branch < values.size(); ++branch) words.push_back(branch);
    categorical ? tree.add_rule(feature, RuleKind::kListedLevels, words)
                : tree.add_rule(feature, RuleKind::kThresholds, std::span(&kInfinity, 1));
    for (const double& value : values) tree.add_node({}, std::span(&value, 1));
    return tree;
  }

  void read(const Model& model) {
    for (size_t i = 0; i < model.slopes.size(); ++i) {
      const auto feature = static_cast<FeatureId>(i / kept_.size());
      if (!is_categorical(features_[feature].kind))
        kept_[i % kept_.size()].of_term[first(feature)] = model.slopes[i];
    }
    for (const Tree& tree : model.trees) {
      for (const Rule& rule : tree.rules()) {
        double* own = kept_[tree.first_output()].of_term.data() + first(rule.feature);
        if (rule.kind == RuleKind::kThresholds) own[1] = tree.value(2);
        if (rule.kind != RuleKind::kListedLevels) continue;
        const ListedLevels listed{tree.level_words(rule)};
        for (const LevelId level : listed.levels())
          own[level] = tree.value(1 + listed.branch_of(level));
      }
    }
  }

  Context& context_;
  const BoostSettings& settings_;
  const CompactList<Feature>& features_;
  const Objective& objective_;
  Rows training_;
  std::optional<Rows> validation_;
  std::vector<double> centres_;
  std::vector<Coefficients> tried_, kept_, best_;
};

}  // namespace

std::unique_ptr<Rounds> make_linear_rounds(const RoundInputs& inputs) {
  return std::make_unique<LinearRounds>(inputs);
}

}  // namespace sapwood
