// Unicode case folding and normalisation, and the division of a text into tokens.
//
// A text is case-folded, normalised to NFKC and stripped of invisible characters. A *token* is then
// a run of letters and digits, one symbol, or one letter of a script without spaces, in each case
// with its combining marks. Nothing here depends on the host or its locale, and a saved model's
// meaning depends on all of it.
#pragma once

#include <string_view>

#include "base/types.hpp"

namespace sapwood {

enum class CharacterClass : uint8_t { kSeparator, kWord, kMark, kSymbol, kUnspaced };

CharacterClass class_of(char32_t character);

// Removes the first character from text that is not empty. A byte that does not begin valid UTF-8
// is read as a space.
char32_t take_character(std::string_view& text);

// Whether a token is a letter of a script without spaces.
inline bool is_unspaced(std::string_view token) {
  return uint8_t(token[0]) >= 0xe0 && class_of(take_character(token)) == CharacterClass::kUnspaced;
}

// A text's tokens, with a space before the first and after each. It holds only the start of a long
// text, so that it needs no allocation and takes bounded time.
class FoldedText {
 public:
  static constexpr size_t kMaxInputBytes = 1 << 16, kMaxBytes = 1 << 14;

  explicit FoldedText(std::string_view text);

  std::string_view view() const { return {bytes_, size_}; }

 private:
  void append(char32_t character);
  void end_token();

  char bytes_[kMaxBytes];
  size_t size_ = 0;
  CharacterClass open_ = CharacterClass::kSeparator;  // of the token that has not ended
};

// Calls visit(token) for each token in the view of a FoldedText.
template <class Visit>
void for_each_token(std::string_view folded, const Visit& visit) {
  for (size_t begin = 1, end = 1; end < folded.size(); ++end) {
    if (folded[end] != ' ') continue;
    visit(folded.substr(begin, end - begin));
    begin = end + 1;
  }
}

// A letter of a script without spaces counts as half a word, and a symbol as none.
double count_words(std::string_view folded);

}  // namespace sapwood
