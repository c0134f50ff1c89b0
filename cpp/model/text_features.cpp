#include "model/text_features.hpp"

#include <bit>
#include <cmath>
#include <map>

#include "model/text_terms.hpp"

namespace sapwood {
namespace {

// A set of terms, on the stack. Only the part that a vocabulary needs is cleared.
class TermSet {
 public:
  explicit TermSet(size_t terms) { std::fill_n(bits_, ceil_div(terms, 64), 0); }

  bool contains(uint32_t term) const { return bits_[term / 64] >> term % 64 & 1; }
  void insert(uint32_t term) { bits_[term / 64] |= uint64_t{1} << term % 64; }

 private:
  uint64_t bits_[kMaxTerms / 64];
};

// Calls visit(term, word) once for each of the text's terms in the vocabulary, and adds it to
// `found`. Returns the factor that gives their idfs a Euclidean norm of 1.
template <class Visit>
double visit_vocabulary(const TextFeatures& features, std::string_view folded, TermSet& found,
                        const Visit& visit) {
  double squares = 0;
  const auto look_up = [&](Term each, std::string_view word) {
    const uint32_t term = find_term(features, each);
    if (term == kNone || found.contains(term)) return;
    found.insert(term);
    squares += double{features.idf[term]} * features.idf[term];
    visit(term, word);
  };
  for_each_term(folded, features.has(TextOption::kShortTexts), look_up);
  return squares > 0 ? 1 / std::sqrt(squares) : 0;
}

void add_weights(const TextFeatures& features, uint32_t term, double* scores) {
  const float* weights = features.weights.data() + size_t{term} * features.scores();
  for (uint32_t k = 0; k < features.scores(); ++k)
    scores[k] += double{features.idf[term]} * weights[k];
}

bool is_utf8(std::string_view bytes) {
  while (!bytes.empty()) {
    const bool is_space = bytes[0] == ' ';
    if (take_character(bytes) == ' ' && !is_space) return false;
  }
  return true;
}

bool has_valid_terms(const TextFeatures& features) {
  const std::vector<uint32_t>& ends = features.term_ends;
  for (uint32_t term = 0, begin = 0; term < ends.size(); begin = ends[term++]) {
    if (ends[term] < size_t{begin} + 2 || ends[term] > features.term_bytes.size()) return false;
    if (!is_utf8(term_at(features, term).text)) return false;
  }
  return true;
}

// Takes the spaces from between the letters of a script that has none.
std::string as_written(std::string_view tokens) {
  std::string written;
  bool follows_unspaced = false;
  for_each_token(text(" ", tokens, " "), [&](std::string_view token) {
    const bool is_letter = !token.empty() && is_unspaced(token);
    if (!written.empty() && !(follows_unspaced && is_letter)) written += ' ';
    written += token;
    follows_unspaced = is_letter;
  });
  return written;
}

}  // namespace

bool TextFeatures::is_valid(const Schema& schema) const {
  using std::ranges::all_of;
  const size_t terms = term_ends.size();
  const auto is_finite = [](float value) { return std::isfinite(value); };
  return !inputs.is_pair() && schema.features[inputs.first].kind == ColumnKind::kFreeText &&
         width() > 0 && terms <= kMaxTerms && has_valid_terms(*this) &&
         all_of(options, [](uint8_t each) { return TextOption{each} <= TextOption::kLength; }) &&
         std::has_single_bit(buckets.size() - 1) && std::ranges::is_sorted(buckets) &&
         buckets.back() == terms && idf.size() == terms && weights.size() == terms * scores() &&
         all_of(idf, is_finite) && all_of(weights, is_finite) && all_of(intercepts, is_finite) &&
         all_of(words, [&](uint32_t term) { return term < terms; });
}

std::string TextFeatures::name(const std::string& input_names, uint32_t output) const {
  if (output < scores())
    return text("score", scores() == 1 ? "" : text("_", output), "(", input_names, ")");
  if (output >= scores() + words.size()) return text("length(", input_names, ")");
  const Term term = term_at(*this, words[output - scores()]);
  if (term.kind == TermKind::kWhole)
    return text("is(", input_names, ", '", as_written(term.text), "')");
  return text("has(", input_names, ", '", term_name(words[output - scores()]), "')");
}

void TextFeatures::evaluate(std::optional<std::string_view> text, double* outputs) const {
  std::fill_n(outputs, width(), text ? 0 : kNaN);
  if (!text) return;
  const FoldedText folded(*text);
  TermSet found(term_ends.size());
  const double factor = visit_vocabulary(
      *this, folded.view(), found, [&](uint32_t term, auto) { add_weights(*this, term, outputs); });
  for (const float intercept : intercepts) {
    *outputs = static_cast<float>(intercept + *outputs * factor);
    ++outputs;
  }
  for (const uint32_t term : words) *outputs++ = found.contains(term);
  if (has(TextOption::kLength)) *outputs = double(count_tokens(folded.view()));
}

std::vector<TextFeatures::Contribution> TextFeatures::contributions(std::string_view text) const {
  std::vector<Contribution> all;
  std::map<uint32_t, size_t> places;
  const auto credit = [&](uint32_t term, std::string_view word) {
    const uint32_t owner = word.empty() ? kNone : find_term(*this, {TermKind::kTokens, word});
    const auto [place, is_new] = places.try_emplace(owner == kNone ? term : owner, all.size());
    if (is_new) all.push_back({place->first, std::vector<double>(scores())});
    add_weights(*this, term, all[place->second].to_scores.data());
  };
  TermSet found(term_ends.size());
  const double factor = visit_vocabulary(*this, FoldedText(text).view(), found, credit);
  for (Contribution& each : all) {
    for (double& part : each.to_scores) part *= factor;
  }
  return all;
}

std::string TextFeatures::term_name(uint32_t term) const {
  const auto [kind, bytes] = term_at(*this, term);
  if (kind != TermKind::kCharacters)
    return text(kind == TermKind::kWhole ? "=" : "", as_written(bytes));
  std::string pattern =
      text(bytes.front() == ' ' ? "" : "*", bytes, bytes.back() == ' ' ? "" : "*");
  std::erase(pattern, ' ');
  return pattern;
}

}  // namespace sapwood
