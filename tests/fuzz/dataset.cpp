// Any bytes are refused, or are a dataset that saves, and that a booster can learn from.
#include "learn/dataset.hpp"

#include "fuzz.hpp"
#include "learn/booster.hpp"

namespace sapwood::fuzz {
namespace {

void learn_from(Context& context, const Dataset& dataset) {
  const std::vector<uint64_t> hashes = row_hashes(*dataset.table);
  std::vector<double> targets;
  for (const uint64_t hash : hashes) targets.push_back(static_cast<double>(hash % 16));
  BoostData data{dataset.binning, {}, {{}, {targets}}};
  data.training.features.binned = dataset.table.get();
  const Parameters settings{{"min_samples_leaf", int64_t{1}}, {"max_depth", int64_t{3}}};
  Booster booster(context, read_boost_settings(settings, {}), data);
  booster.step();
  freeze(booster.model());
}

void run(std::string_view input) {
  Context context({});
  Dataset dataset;
  try {
    dataset = dataset_from_bytes(context, resealed(input, {"SAPDATA\0", 8}, kDatasetVersion));
  } catch (const InvalidInput&) {
    return;
  }
  const std::string saved = to_bytes(dataset);
  require(to_bytes(dataset_from_bytes(context, saved)) == saved, "a dataset loads as it was saved");
  learn_from(context, dataset);
}

}  // namespace
}  // namespace sapwood::fuzz

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  sapwood::fuzz::run({data, size});
  return 0;
}
