#include "train/text_detection.hpp"

#include <algorithm>

#include "model/folded_text.hpp"
#include "table/time_text.hpp"

namespace sapwood::train {
namespace {

constexpr size_t kSentenceWords = 6, kManySentences = 1000;
constexpr size_t kFewLevels = 50, kManyCodes = 100;
constexpr int64_t kLeastSingles = 20, kFrequentRows = 10, kLabelRows = 20;
constexpr size_t kBytesRead = 256, kLevelsRead = 2000;

struct Shape {
  explicit Shape(std::string_view level) {
    size_t unspaced = 0;
    bool in_word = false;
    for (level = level.substr(0, kBytesRead); !level.empty();) {
      const char32_t c = take_character(level);
      const CharacterClass kind = class_of(c);
      // Only white space ends a word here, since codes have hyphens and colons.
      const bool is_space = c <= ' ' || c == 0xa0 || c == 0x3000;
      words += !is_space && !in_word, in_word = !is_space;
      if (c - '0' < 10 || c - U'\uff10' < 10)
        ++digits;
      else if (kind == CharacterClass::kUnspaced)
        ++unspaced, letters += 2;
      else
        letters += kind == CharacterClass::kWord || kind == CharacterClass::kMark;
    }
    words = std::max(words, unspaced / 2);
  }

  // As against a code, such as "C10023", "SW1A 1AA" or "LAX".
  bool is_language() const { return words >= 3 ? letters >= words : digits == 0 && letters >= 4; }
  bool is_phrase() const { return words >= 2 && is_language(); }
  bool is_sentence() const { return words >= kSentenceWords; }

  size_t words = 0, letters = 0, digits = 0;
};

// The first kManySentences that are sentences. A date in full can have as many words.
std::vector<size_t> find_sentences(std::span<const std::string> levels) {
  std::vector<size_t> found;
  for (size_t i = 0; i < levels.size() && found.size() < kManySentences; ++i) {
    if (Shape(levels[i]).is_sentence() && !parse_time(levels[i], DateOrder::kUnknown))
      found.push_back(i);
  }
  return found;
}

bool most_are(std::span<const std::string> levels, bool (Shape::*test)() const) {
  const size_t read = std::min(levels.size(), kLevelsRead);
  size_t passed = 0;
  for (size_t i = 0; i < read; ++i) passed += (Shape(levels[i * levels.size() / read]).*test)();
  return 2 * passed > read;
}

}  // namespace

// The share of rows whose value occurs once estimates the share of later rows whose value will be
// new (Good-Turing), and of those a category can say nothing.
bool is_free_text(std::span<const std::string> levels, std::span<const int64_t> counts) {
  if (find_sentences(levels).size() == kManySentences) return true;
  int64_t rows = 0, singles = 0, frequent = 0;
  for (const int64_t count : counts)
    rows += count, singles += count == 1, frequent += count >= kFrequentRows ? count : 0;
  if (counts.empty()) return false;
  // The most frequent value is often a blank, or a word that stands for one.
  const int64_t others = rows - std::ranges::max(counts);
  if (levels.size() >= kManyCodes && singles * 10 >= others * 9) return true;
  const bool is_open = singles >= kLeastSingles && singles * 50 >= others;
  const bool has_many = levels.size() > kFewLevels;
  if (most_are(levels, &Shape::is_sentence))
    return is_open || (has_many && others < kLabelRows * std::ssize(levels));
  if (!is_open || !has_many) return false;
  // Single words with no frequent ones among them are ids, such as user names.
  return most_are(levels, frequent * 4 >= rows ? &Shape::is_language : &Shape::is_phrase);
}

bool keep_proof_of_free_text(std::vector<std::string>& levels) {
  const std::vector<size_t> sentences = find_sentences(levels);
  if (sentences.size() < kManySentences) return false;
  std::vector<std::string> kept;
  for (const size_t i : sentences) kept.push_back(std::move(levels[i]));
  levels = std::move(kept);
  return true;
}

}  // namespace sapwood::train
