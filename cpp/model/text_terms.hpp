// The terms of a folded text, and their lookup in the vocabulary of a TextFeatures.
//
// A vocabulary holds each term as its kind's letter and then its text. The terms are in order of
// hash bucket, so the arrays that a model file stores are already a hash table.
#pragma once

#include <algorithm>

#include "base/random.hpp"
#include "model/folded_text.hpp"
#include "model/text_features.hpp"

namespace sapwood {

inline constexpr size_t kMaxTerms = 1 << 16, kMaxTermBytes = 128;

// Saved in model files: add to the list, and never renumber it.
enum class TermKind : char {
  kTokens = 't',      // one token, two in a row, or three of a script without spaces
  kCharacters = 'c',  // three or four characters of a word that has a space on each side
  kWhole = 'w',       // the whole text
};

// FNV-1a, mixed so that its low bits can choose a bucket.
inline uint64_t hash_of(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  return mix(hash);
}

struct Term {
  TermKind kind;
  std::string_view text;

  auto operator<=>(const Term&) const = default;

  uint64_t hash() const { return hash_of(text) + static_cast<uint8_t>(kind); }
};

inline Term term_at(const TextFeatures& features, uint32_t term) {
  const uint32_t begin = term == 0 ? 0 : features.term_ends[term - 1];
  const auto* bytes = reinterpret_cast<const char*>(features.term_bytes.data()) + begin;
  return {TermKind{bytes[0]}, {bytes + 1, features.term_ends[term] - begin - 1}};
}

// The term's number in the vocabulary, or kNone. The count of buckets is a power of two.
inline uint32_t find_term(const TextFeatures& features, Term term) {
  const uint32_t* bucket = &features.buckets[term.hash() & (features.buckets.size() - 2)];
  for (uint32_t each = bucket[0]; each < bucket[1]; ++each) {
    if (term_at(features, each) == term) return each;
  }
  return kNone;
}

// Calls visit(term, word) for each term in the view of a FoldedText, with repeats. `word` is the
// word that a character n-gram is part of, and that has been visited. Otherwise it is empty.
template <class Visit>
void for_each_term(std::string_view folded, bool is_short, const Visit& visit) {
  const auto emit = [&](TermKind kind, const char* begin, const char* end, std::string_view word) {
    if (size_t(end - begin) <= kMaxTermBytes) visit(Term{kind, {begin, end}}, word);
  };
  const auto emit_n_grams = [&](std::string_view word) {
    const char *const first = word.data() - 1, *const last = word.data() + word.size() + 1;
    const char* starts[4] = {};  // of the latest characters
    for (std::string_view rest(first, last); !rest.empty();) {
      std::shift_left(starts, starts + 4, 1);
      starts[3] = rest.data();
      take_character(rest);
      for (const char* start : {starts[1], starts[0]}) {
        if (start && (start != first || !rest.empty()))
          emit(TermKind::kCharacters, start, rest.data(), word);
      }
    }
  };
  const char *previous = nullptr, *before_that = nullptr;
  size_t unspaced_run = 0;
  for_each_token(folded, [&](std::string_view token) {
    const char* end = token.data() + token.size();
    unspaced_run = is_unspaced(token) ? unspaced_run + 1 : 0;
    emit(TermKind::kTokens, token.data(), end, {});
    if (previous) emit(TermKind::kTokens, previous, end, {});
    if (unspaced_run >= 3) emit(TermKind::kTokens, before_that, end, {});
    if (is_short && unspaced_run == 0) emit_n_grams(token);
    before_that = previous, previous = token.data();
  });
  if (is_short && previous) emit(TermKind::kWhole, &folded[1], &folded.back(), {});
}

inline size_t count_tokens(std::string_view folded) {
  return folded.empty() ? 0 : size_t(std::ranges::count(folded, ' ')) - 1;
}

}  // namespace sapwood
