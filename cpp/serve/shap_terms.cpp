#include "serve/shap_terms.hpp"

#include <unordered_map>

#include "serve/inputs.hpp"
#include "serve/shap_plan.hpp"

namespace sapwood {
namespace {

// A term's number is its transform's position, and then its place in that one's vocabulary.
constexpr int kTermBits = 32;

class TermSharer {
 public:
  TermSharer(const Model& model, size_t position, FeatureId first_feature)
      : transform_(std::get<TextFeatures>(model.derived.transforms()[position])),
        first_term_(uint64_t{position} << kTermBits),
        outputs_(model.outputs()) {
    for (uint32_t score = 0; score < transform_.scores(); ++score)
      trends_.push_back(trends_of(model, first_feature + score));
    for (uint32_t i = 0; i < transform_.words.size(); ++i)
      column_of_term_.emplace(transform_.words[i], transform_.scores() + i);
  }

  // `values` has the row's, by the transform's derived column and the model's output.
  void share(RowId row, std::string_view text, double* values, TermShares& found) const {
    const auto terms = transform_.contributions(text);
    std::vector<double> shares(terms.size() * outputs_);
    for (size_t score = 0; score < trends_.size(); ++score) {
      for (size_t k = 0; k < outputs_; ++k) {
        double& value = values[score * outputs_ + k];
        const double sign = (value > 0) == (trends_[score][k] >= 0) ? 1 : -1;
        const auto push = [&](size_t i) { return std::max(sign * terms[i].to_scores[score], 0.0); };
        double total = 0;
        for (size_t i = 0; i < terms.size(); ++i) total += push(i);
        if (total == 0) continue;
        for (size_t i = 0; i < terms.size(); ++i)
          shares[i * outputs_ + k] += value * push(i) / total;
        value = 0;
      }
    }
    for (size_t i = 0; i < terms.size(); ++i) {
      const auto own = std::span(shares).subspan(i * outputs_, outputs_);
      if (const auto column = column_of_term_.find(terms[i].term);
          column != column_of_term_.end()) {
        for (size_t k = 0; k < outputs_; ++k) values[column->second * outputs_ + k] += own[k];
      } else {
        found.rows.push_back(row);
        found.terms.push_back(first_term_ + terms[i].term);
        found.values.insert(found.values.end(), own.begin(), own.end());
      }
    }
  }

 private:
  const TextFeatures& transform_;
  const uint64_t first_term_;
  const size_t outputs_;
  std::vector<std::vector<double>> trends_;  // by score and output
  std::unordered_map<uint32_t, uint32_t> column_of_term_;
};

}  // namespace

TermShares share_among_terms(Context& context, const Model& model, const TableView& table,
                             std::span<double> values) {
  check_table(model, table);
  const size_t width = model.features() * model.outputs();
  if (values.size() != table.rows * width) fail("the SHAP values have the wrong size.");
  TermShares found;
  auto feature = static_cast<FeatureId>(table.columns.size());
  for (size_t position = 0; position < model.derived.transforms().size(); ++position) {
    const Transform& transform = model.derived.transforms()[position];
    const FeatureId first = std::exchange(feature, feature + width_of(transform));
    if (!std::holds_alternative<TextFeatures>(transform)) continue;
    const TermSharer sharer(model, position, first);
    for (RowId row = 0; row < table.rows; ++row) {
      context.poll();
      std::string_view text;
      read_texts(table.columns[inputs_of(transform).first], {row, row + size_t{1}}, &text);
      sharer.share(row, text, values.data() + row * width + first * model.outputs(), found);
    }
  }
  return found;
}

std::vector<std::string> term_names(const Model& model, std::span<const uint64_t> terms) {
  std::map<size_t, TextFeatures> copies;  // by position: with the one term as its only word
  std::vector<std::string> names;
  for (const uint64_t term : terms) {
    const size_t position = term >> kTermBits;
    const auto transforms = model.derived.transforms();
    const auto* own =
        position < transforms.size() ? std::get_if<TextFeatures>(&transforms[position]) : nullptr;
    if (!own || static_cast<uint32_t>(term) >= own->term_ends.size())
      fail("there is no such term.");
    TextFeatures& copy = copies.try_emplace(position, *own).first->second;
    copy.words = {static_cast<uint32_t>(term)};
    names.push_back(copy.name(model.schema.name(copy.inputs.first), copy.scores()));
  }
  return names;
}

}  // namespace sapwood
