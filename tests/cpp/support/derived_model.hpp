// A random model with calendar parts, date differences, seen values and text features.
#pragma once

#include "support/models.hpp"

namespace sapwood::test {

// After random_model's five columns come three times and a text, and then the derived columns.
inline constexpr FeatureId kTime = 5, kNote = 8, kInputs = 9;
inline constexpr FeatureId kDifferences = 14, kSeen = 17, kOfText = 18, kFeatures = 22;
inline const std::vector<std::string> kWords{"cash", "now", "win", "win cash"};

inline TextFeatures text_features() {
  TextFeatures own{.inputs = {kNote},
                   .buckets = {0, 4},
                   .idf = {1, 2, 3, 4},
                   .weights = {40, -3, -25, 9, 7, 30, -11, -50},
                   .intercepts = {-2, 1},
                   .words = {2, 0}};
  for (const std::string& word : kWords) {
    own.term_bytes.push_back('t');
    own.term_bytes.insert(own.term_bytes.end(), word.begin(), word.end());
    own.term_ends.push_back(static_cast<uint32_t>(own.term_bytes.size()));
  }
  return own;
}

// Each tree splits on three consecutive features from `usable`, and on two categorical columns.
inline Model derived_model(const std::vector<TreeShape>& shapes,
                           Range usable = {kInputs, kFeatures}) {
  Model model = random_model(shapes, 1);
  for (const char* name : {"a", "b", "c"})
    model.schema.features.push_back({name, ColumnKind::kTimestamp});
  model.schema.features.push_back({"note", ColumnKind::kFreeText});
  model.derived.add(Calendar{{kTime}, {0}, {0, 1, 2, 3, 4}});
  for (const InputColumns pair : {InputColumns{5, 6}, {5, 7}, {6, 7}})
    model.derived.add(DateDifference{pair, {0, 0}});
  model.derived.add(SeenValues{{3}, {0, 2}});
  model.derived.add(text_features());
  size_t next = 0;
  for (Tree& tree : model.trees) {
    std::vector<FeatureId> numbers{0, 0, 0, 3, 4};
    for (size_t i = 0; i < 3; ++i) numbers[i] = FeatureId(usable.begin + next++ % usable.size());
    tree.renumber_features(numbers);
  }
  return model;
}

}  // namespace sapwood::test
