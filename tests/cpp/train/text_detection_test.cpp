#include "support/harness.hpp"
#include "support/machine.hpp"
#include "train/schema_builder.hpp"

namespace sapwood::test {
namespace {

using train::ColumnSummary;
using enum ColumnKind;

// One row of each level in the range.
ColumnSummary part(const std::string& stem, Range numbers) {
  ColumnSummary summary{kText, "text"};
  for (size_t i = numbers.begin; i < numbers.end; ++i)
    summary.levels.push_back(text(stem, i)), summary.counts.push_back(1);
  return summary;
}

Feature joined(Communicator& workers, const std::vector<ColumnSummary>& parts) {
  train::SchemaBuilder builder({{{"a"}}, true}, train::SchemaBuilder::Mode::kNew, "X",
                               {.free_text = {.any = true}});
  for (size_t i = workers.rank(); i < parts.size(); i += workers.size()) builder.add(0, parts[i]);
  return std::move(builder).finish(workers).schema.features[0];
}

const std::string kSentence = "this is the note of customer ";

TEST(the_rows_of_all_parts_and_workers_decide_whether_text_is_free) {
  for (const size_t size : {1, 2, 4}) {
    on_workers(size, [&](Communicator& workers) {
      const ColumnSummary ids = part("C", {0, 200}), notes = part(kSentence, {0, 1200});
      CHECK(joined(workers, {ids, ids, ids}).levels.size() == 200);
      CHECK(joined(workers, {part("C", {0, 60}), part("C", {60, 120})}).kind == kFreeText);
      const Feature corpus = joined(workers, {notes, notes, part(kSentence, {1200, 5000})});
      CHECK(corpus.kind == kFreeText && corpus.levels.empty());
    });
  }
}

TEST(sentences_that_are_declared_to_be_categories_keep_every_level) {
  const ColumnSummary notes = part(kSentence, {0, 1200}), more = part(kSentence, {1200, 5000});
  const ColumnSummary mark{.kind = kText, .is_categories = true};
  SingleWorker single;
  CHECK(joined(single, {notes, mark, more, mark}).levels.size() == 5000);
  CHECK_THROWS(InvalidInput, "free text in some parts", joined(single, {notes, more, mark}));
}

}  // namespace
}  // namespace sapwood::test
