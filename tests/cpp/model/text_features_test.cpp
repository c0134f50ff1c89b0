// tests/test_free_text.py compares terms and outputs with a plain oracle. These cases need bytes
// and arrays that Python cannot supply.
#include "model/text_features.hpp"

#include "model/text_terms.hpp"
#include "support/harness.hpp"

namespace sapwood::test {
namespace {

std::string folded(std::string_view raw) { return std::string(FoldedText(raw).view()); }

const Schema kSchema{{{"note", ColumnKind::kFreeText}}};

// The word "free", the n-gram " fr" and the whole value "北京", in one bucket.
TextFeatures three_terms() {
  const std::string terms = "tfreec frw北 京";
  return {.options = {0, 1},
          .term_bytes = {terms.begin(), terms.end()},
          .term_ends = {5, 9, 17},
          .buckets = {0, 3},
          .idf = {3, 4, 1},
          .weights = {5, 10, -1},
          .intercepts = {0.5},
          .words = {0, 2}};
}

TEST(bytes_that_are_not_utf8_separate_words) {
  for (const std::string bad : {"\x80", "\xff", "\xc0\xaf", "\xe0\x80\xaf", "\xed\xa0\x80",
                                "\xf4\x90\x80\x80", "\xe4\xb8", "\xf0\x9f\x98"}) {
    CHECK_EQ(folded("Go" + bad + "on" + bad), " go on ");
  }
  CHECK_EQ(folded({"a\0b", 3}), " a b ");
}

TEST(only_the_start_of_a_long_text_is_read) {
  CHECK_EQ(folded(std::string(FoldedText::kMaxInputBytes, '.') + "late"), " ");
  for (const std::string piece : {"a", "a ", "\U0001F600", "\uFDFA", "\u0301\u0323"}) {
    std::string raw = "x";
    while (raw.size() < 2 * FoldedText::kMaxInputBytes) raw += piece;
    const std::string start = folded(raw);
    CHECK_LE(start.size(), FoldedText::kMaxBytes);
    CHECK_LT(FoldedText::kMaxBytes - 8, start.size());
    CHECK_EQ(start.back(), ' ');
  }
}

TEST(a_score_sums_the_distinct_terms_and_an_n_gram_is_credited_to_its_word) {
  const TextFeatures features = three_terms();
  std::vector<double> outputs(features.width());
  features.evaluate("FREE, free!", outputs.data());
  CHECK_ITEMS(outputs, std::vector{0.5 + (3 * 5 + 4 * 10) / 5, 1.0, 0.0, 3.0});
  const auto parts = features.contributions("FREE, free!");
  CHECK(parts.size() == 1 && parts[0].term == 0);
  CHECK_NEAR(parts[0].to_scores[0], 11, 1e-12);
  CHECK_EQ(features.term_name(features.contributions("fresh").at(0).term), "fr*");
  CHECK_EQ(features.name("note", 2), "is(note, '北京')");
}

TEST(damaged_arrays_of_text_features_are_refused) {
  CHECK(three_terms().is_valid(kSchema));
  CHECK(!three_terms().is_valid({{{"note", ColumnKind::kText}}}));
  void (*const damages[])(TextFeatures&) = {
      [](TextFeatures& each) { each.options[0] = 2; },
      [](TextFeatures& each) { each.term_bytes.pop_back(); },
      [](TextFeatures& each) { each.term_bytes[1] = 0xff; },
      [](TextFeatures& each) { each.term_ends[1] = 6; },
      [](TextFeatures& each) { each.buckets = {}; },
      [](TextFeatures& each) { each.buckets = {3}; },
      [](TextFeatures& each) { each.buckets = {0, 4, 3}; },
      [](TextFeatures& each) { each.buckets = {0, 1, 2, 3}; },
      [](TextFeatures& each) { each.idf.pop_back(); },
      [](TextFeatures& each) { each.weights.pop_back(); },
      [](TextFeatures& each) { each.weights[0] = float(kNaN); },
      [](TextFeatures& each) { each.words[0] = 3; }};
  for (const auto damage : damages) {
    TextFeatures features = three_terms();
    damage(features);
    CHECK(!features.is_valid(kSchema));
  }
}

}  // namespace
}  // namespace sapwood::test
