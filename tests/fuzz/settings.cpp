// Any text, as the C API's settings and categories, is refused or trains a model that loads.
//
// The input is words with semicolons between them: a family, a task, a category, and then settings
// as name=value. Each line of settings.txt is a seed.
#include <sapwood/sapwood.hpp>
#include <sstream>

#include "fuzz.hpp"

namespace sapwood::fuzz {
namespace {

namespace api = sapwood::v1;

constexpr size_t kRows = 24;

// A count of trees or of draws asks for memory and time in earnest, so large ones are left out.
bool asks_for_much(const std::string& name, const std::string& value) {
  return (name == "n_estimators" || name.ends_with("max_samples") || name == "max_features") &&
         std::strtod(value.c_str(), nullptr) > 200;
}

api::Model train(const std::string& input) {
  std::istringstream words(input);
  std::string family, task, category;
  for (std::string* word : {&family, &task, &category}) std::getline(words, *word, ';');
  api::Settings settings(family.c_str());
  for (std::string name, value;
       std::getline(words, name, '=') && std::getline(words, value, ';');) {
    if (!asks_for_much(name.c_str(), value)) settings.set(name.c_str(), value.c_str());
  }
  settings.set("n_jobs", 1);

  std::vector<double> numbers, targets;
  std::vector<int64_t> groups;
  std::vector<std::string> texts;
  for (size_t row = 0; row < kRows; ++row) {
    numbers.push_back(row % 7 == 0 ? kNaN : double(row * 5 % 11));
    targets.push_back(double(1 + row % 4));
    groups.push_back(int64_t(row % 3));
    texts.push_back(row % 2 == 0 ? category : "other");
  }
  api::Table table(kRows);
  if (family != "id3") table.add_numbers("number", numbers);
  table.add_text("text", texts);
  task == "labels" ? table.add_labels(groups) : table.add_target(targets);
  if (task == "queries") table.set_queries(groups);
  return api::train(settings, table);
}

void run(const std::string& input) {
  std::string saved;
  try {
    saved = train(input).to_bytes();
  } catch (const api::Error& error) {
    return require(error.status() == SAPWOOD_INVALID_INPUT, error.what());
  }
  require(api::Model::from_bytes(saved).to_bytes() == saved, "a trained model loads as it was");
}

}  // namespace
}  // namespace sapwood::fuzz

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  sapwood::fuzz::run({data, size});
  return 0;
}
