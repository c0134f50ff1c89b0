// What is learnt from a column of free text, as a transform. The setting `text_features` turns it
// on.
//
// A text is folded and cut into *terms*: words, word pairs and character n-grams (text_terms.hpp).
// The outputs are linear scores of the distinct terms that are in the vocabulary, then the presence
// of some of them, and last the text's length if that is wanted.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "model/transform.hpp"

namespace sapwood {

// Saved in model files: add to the list, and never renumber it.
enum class TextOption : uint8_t {
  kShortTexts = 0,  // character n-grams and whole values are terms too
  kLength = 1,      // the last output is the number of tokens
};

struct TextFeatures {
  static constexpr const char* kName = "text features";

  InputColumns inputs = {};
  std::vector<uint8_t> options = {};     // each a TextOption
  std::vector<uint8_t> term_bytes = {};  // the vocabulary's terms, end to end
  std::vector<uint32_t> term_ends = {};  // by term: where its bytes end
  std::vector<uint32_t> buckets = {};    // each hash bucket's first term, and then the end
  std::vector<float> idf = {};           // by term: its inverse document frequency, scaled
  std::vector<float> weights = {};       // by term and score
  std::vector<float> intercepts = {};    // by score
  std::vector<uint32_t> words = {};      // the terms whose presence is an output

  bool operator==(const TextFeatures&) const = default;

  static void for_each_array(auto& self, const auto& visit) {
    visit("options", self.options);
    visit("term_bytes", self.term_bytes);
    visit("term_ends", self.term_ends);
    visit("buckets", self.buckets);
    visit("idf", self.idf);
    visit("weights", self.weights);
    visit("intercepts", self.intercepts);
    visit("words", self.words);
  }

  bool is_valid(const Schema& schema) const;
  bool has(TextOption option) const {
    return std::count(options.begin(), options.end(), uint8_t(option)) > 0;
  }
  uint32_t width() const { return scores() + uint32_t(words.size()) + has(TextOption::kLength); }
  std::string name(const std::string& input_names, uint32_t output) const;

  // The first outputs are the scores. Output scores() + i is the presence of the term words[i].
  uint32_t scores() const { return static_cast<uint32_t>(intercepts.size()); }

  // Writes width() outputs, which are all NaN for a missing text. Each is exact as a float. It
  // allocates nothing, and any bytes are a valid text.
  void evaluate(std::optional<std::string_view> text, double* outputs) const;

  struct Contribution {
    uint32_t term;
    std::vector<double> to_scores;  // a score is the sum of these, and of a constant
  };

  // One for each distinct term of the text that is in the vocabulary. A character n-gram is counted
  // with its word, if the vocabulary has that.
  std::vector<Contribution> contributions(std::string_view text) const;

  // A term for display, as valid UTF-8. Different terms have different names.
  std::string term_name(uint32_t term) const;
};

}  // namespace sapwood
