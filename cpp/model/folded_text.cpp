#include "model/folded_text.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "model/unicode_tables.hpp"

namespace sapwood {
namespace {

using namespace unicode;

constexpr uint32_t kRunBits = 11, kRunMask = (1 << kRunBits) - 1;
constexpr size_t kMaxCharacterBytes = 4;

// A Hangul syllable is a leading consonant, a vowel and perhaps a trailing consonant. Trailing
// consonant 0 stands for none.
constexpr char32_t kSyllable = 0xac00, kLeading = 0x1100, kVowel = 0x1161, kTrailing = 0x11a7;
constexpr char32_t kLeadings = 19, kVowels = 21, kTrailings = 28;

constexpr bool is_syllable(char32_t c) { return c - kSyllable < kLeadings * kVowels * kTrailings; }

// The last run that begins at or before the character.
template <size_t N>
constexpr size_t run_of(const uint32_t (&runs)[N], char32_t c) {
  return std::ranges::upper_bound(runs, c << kRunBits | kRunMask) - runs - 1;
}

constexpr auto kAsciiProperties = [] {
  std::array<uint8_t, 0x80> properties{};
  for (char32_t c = 0; c < 0x80; ++c) properties[c] = kProperties[run_of(kProperties, c)] & 7;
  return properties;
}();

uint32_t properties_of(char32_t c) {
  return c < 0x80 ? kAsciiProperties[c] : kProperties[run_of(kProperties, c)] & kRunMask;
}

// Calls emit(part) for each character of the case-folded compatibility decomposition.
template <class Emit>
void decompose(char32_t c, const Emit& emit) {
  if (c < 0x80) return emit(c - 'A' < 26 ? c - 'A' + 'a' : c);
  // A whole syllable would only be composed again.
  if (is_syllable(c)) return emit(c);
  const size_t run = run_of(kFoldedRuns, c);
  const char32_t step = c - (kFoldedRuns[run] >> kRunBits);
  if (step >= (kFoldedRuns[run] & kRunMask)) return emit(c);
  const uint32_t first = kFoldings[run] >> 5, length = kFoldings[run] & 31;
  for (uint32_t i = 0; i < length; ++i) emit(kFolded[first + i] + (i + 1 == length ? step : 0));
}

// The canonical composition of two characters, or 0.
char32_t composite_of(char32_t a, char32_t b) {
  if (b < 0x300) return 0;
  if (a - kLeading < kLeadings && b - kVowel < kVowels)
    return kSyllable + ((a - kLeading) * kVowels + (b - kVowel)) * kTrailings;
  if (is_syllable(a) && (a - kSyllable) % kTrailings == 0 && b - kTrailing - 1 < kTrailings - 1)
    return a + (b - kTrailing);
  const uint64_t pair = uint64_t{a} << 21 | b;
  const uint64_t* found = std::ranges::lower_bound(kCompositions, pair << 21);
  return found != std::end(kCompositions) && *found >> 21 == pair ? *found & 0x1fffff : 0;
}

// Canonical ordering and composition (Unicode Standard Annex 15) of a stream of characters. It
// holds back one starter and the marks that follow it.
template <class Emit>
class Composer {
 public:
  explicit Composer(Emit emit) : emit_(emit) {}

  void add(char32_t c) {
    const uint32_t order = properties_of(c) >> 3;
    if (order == 0 || size_ == kCapacity) {
      compose();
      if (size_ == 1 && order == 0 && join(c)) return;
      release();
    }
    size_t place = size_++;
    for (; place > 0 && held_[place - 1].order > order; --place) held_[place] = held_[place - 1];
    held_[place] = {c, order};
  }

  void finish() { compose(), release(); }

 private:
  static constexpr size_t kCapacity = 32;  // more marks than any language puts on one letter

  struct Held {
    char32_t character;
    uint32_t order;  // the combining class
  };

  bool join(char32_t c) {
    const char32_t composite = composite_of(held_[0].character, c);
    if (composite) held_[0].character = composite;
    return composite != 0;
  }

  // A mark that stays blocks the later ones of its class.
  void compose() {
    size_t kept = std::min<size_t>(size_, 1);
    for (size_t i = 1; i < size_; ++i) {
      if (held_[kept - 1].order == held_[i].order || !join(held_[i].character))
        held_[kept++] = held_[i];
    }
    size_ = kept;
  }

  void release() {
    for (size_t i = 0; i < size_; ++i) emit_(held_[i].character);
    size_ = 0;
  }

  Emit emit_;
  Held held_[kCapacity];
  size_t size_ = 0;
};

}  // namespace

CharacterClass class_of(char32_t character) { return CharacterClass(properties_of(character) & 7); }

char32_t take_character(std::string_view& text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  const size_t more = std::countl_one(lead) - 1;
  if (more < 1 || more >= kMaxCharacterBytes || more > text.size()) return ' ';
  char32_t c = lead & 0x3f >> more;
  for (const char byte : text.substr(0, more)) {
    if ((byte & 0xc0) != 0x80) return ' ';
    c = c << 6 | (byte & 0x3f);
  }
  constexpr char32_t kLeast[] = {0, 0x80, 0x800, 0x10000};
  if (c < kLeast[more] || c > 0x10ffff || c - 0xd800 < 0x800) return ' ';
  text.remove_prefix(more);
  return c;
}

FoldedText::FoldedText(std::string_view text) {
  bytes_[size_++] = ' ';
  Composer composer([this](char32_t c) { append(c); });
  for (text = text.substr(0, kMaxInputBytes); !text.empty();)
    decompose(take_character(text), [&](char32_t part) { composer.add(part); });
  composer.finish();
  end_token();
}

void FoldedText::end_token() {
  if (open_ != CharacterClass::kSeparator) bytes_[size_++] = ' ';
  open_ = CharacterClass::kSeparator;
}

void FoldedText::append(char32_t c) {
  using enum CharacterClass;
  if (size_ + kMaxCharacterBytes + 2 > kMaxBytes) return;  // with a space on each side
  if (const CharacterClass kind = class_of(c); kind != kMark) {
    if (kind != kWord || open_ != kWord) end_token();
    open_ = kind;
  }
  if (open_ == kSeparator) return;
  const int more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
  bytes_[size_++] = static_cast<char>(more == 0 ? c : 0xff80 >> more | c >> 6 * more);
  for (int i = more; i-- > 0;) bytes_[size_++] = static_cast<char>(0x80 | (c >> 6 * i & 0x3f));
}

double count_words(std::string_view folded) {
  double words = 0;
  for_each_token(folded, [&](std::string_view token) {
    const CharacterClass kind = class_of(take_character(token));
    words += kind == CharacterClass::kWord ? 1 : kind == CharacterClass::kUnspaced ? 0.5 : 0;
  });
  return words;
}

}  // namespace sapwood
