// Loading, saving and freeing models.
#include "capi/model.hpp"

#include "model/file.hpp"
#include "serve/inputs.hpp"

using namespace sapwood;
using namespace sapwood::capi;

sapwood_model::sapwood_model(FrozenModel frozen)
    : predictor_(std::move(frozen)),
      cells_(model().schema, empty_columns(model())),
      needs_offsets_(model().settings.contains(kOffsetSetting)) {
  for (size_t id = 0; id < model().schema.features.size(); ++id)
    names_.push_back(model().schema.name(id));
}

void sapwood_model::check_offsets(size_t count) const {
  if (count == 0) {
    if (!needs_offsets_) return;
    fail("the model was trained with offsets. Set these rows' offsets, even if they are 0.");
  }
  if (model().blend != Blend::kSum || !model().parts.empty())
    fail("only a model that sums its trees takes offsets.");
  if (count != model().outputs()) {
    fail("a row has ", count, " offsets, but it must have ", model().outputs(),
         ": one for each raw score.");
  }
}

sapwood_status sapwood_model_load(const char* path, const sapwood_model** model) {
  return guarded_new(model, [&] { return new sapwood_model(load(given_text(path, "path"))); });
}

sapwood_status sapwood_model_from_bytes(const void* bytes, size_t length,
                                        const sapwood_model** model) {
  return guarded_new(model, [&] {
    const auto all = given(static_cast<const char*>(bytes), length, "bytes");
    return new sapwood_model(from_bytes({all.data(), all.size()}));
  });
}

sapwood_status sapwood_model_save(const sapwood_model* model, const char* path) {
  return guarded([&] { save(given(model, "model").model(), given_text(path, "path")); });
}

sapwood_status sapwood_model_to_bytes(const sapwood_model* model, void** bytes, size_t* length) {
  return guarded_new(bytes, [&] {
    given(length, "length") = 0;
    const std::string saved = to_bytes(given(model, "model").model());
    char* const copy = new char[saved.size()];
    *length = saved.copy(copy, saved.size());
    return copy;
  });
}

void sapwood_bytes_free(void* bytes) { delete[] static_cast<char*>(bytes); }

const sapwood_model* sapwood_model_retain(const sapwood_model* model) {
  if (model) ++model->references;
  return model;
}

void sapwood_model_free(const sapwood_model* model) {
  if (model && --model->references == 0) delete model;
}
