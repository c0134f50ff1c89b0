// The methods of sapwood._core.Model that build a model from pieces: imported trees, linear terms
// or other models.
#include "base/error.hpp"
#include "models.hpp"
#include "tables.hpp"
#include "tree_arrays.hpp"

namespace sapwood::python {
namespace {

using Indices = std::vector<uint32_t>;

// Each part's model, inputs, window offsets and pools.
using PartFields = std::vector<std::tuple<const Predictor*, Indices, Indices, Indices>>;

std::unique_ptr<Predictor> of_parts(std::string family, Parameters settings, SchemaFields schema,
                                    ClassFields classes, const PartFields& parts, uint32_t averaged,
                                    History history, Parameters findings) {
  Model model =
      to_outline(std::move(family), std::move(settings), std::move(schema), std::move(classes));
  size_t outputs = 0;
  for (const auto& [part, inputs, offsets, pools] : parts) {
    model.parts.push_back({part->frozen(), inputs, {offsets, pools}});
    outputs = model.parts.back().width() + (averaged > 0 ? 0 : outputs);
  }
  model.averaged_parts = averaged;
  model.base_scores.resize(outputs);
  model.history = std::move(history);
  model.findings = std::move(findings);
  return std::make_unique<Predictor>(freeze(std::move(model)));
}

std::unique_ptr<Predictor> linear(Parameters settings, SchemaFields schema, ClassFields classes,
                                  std::vector<double> intercepts, std::vector<double> slopes) {
  Model model = to_outline("linear", std::move(settings), std::move(schema), std::move(classes));
  if (!model.classes.empty())
    model.link = intercepts.size() == 1 ? Link::kLogistic : Link::kSoftmax;
  model.base_scores = std::move(intercepts);
  model.slopes = std::move(slopes);
  return std::make_unique<Predictor>(freeze(std::move(model)));
}

std::unique_ptr<Predictor> of_trees(std::string family, Parameters settings, SchemaFields schema,
                                    ClassFields classes, const py::iterable& trees,
                                    const py::dict& more) {
  Model model =
      to_outline(std::move(family), std::move(settings), std::move(schema), std::move(classes));
  uint8_t link = 0, blend = 0;
  read_item(more, "link", link);
  read_item(more, "blend", blend);
  if (Link(link) > kLastLink || Blend(blend) > kLastBlend) fail("there is no such link or blend.");
  model.link = Link(link);
  model.blend = Blend(blend);
  read_item(more, "base_scores", model.base_scores);
  read_item(more, "tree_weights", model.tree_weights);
  read_item(more, "slopes", model.slopes);
  read_item(more, "history", model.history);
  for (const py::handle arrays : trees)
    model.trees.push_back(binary_tree_of(arrays.cast<py::dict>(), model.schema));
  return std::make_unique<Predictor>(freeze(std::move(model)));
}

std::unique_ptr<Predictor> widened(const Predictor& self) {
  return std::make_unique<Predictor>(with_derived_as_inputs(self.model()));
}

}  // namespace

void bind_model_builders(ModelClass& model) {
  model.def_static("of_parts", of_parts)
      .def_static("of_trees", of_trees)
      .def_static("linear", linear)
      .def("with_derived_as_inputs", widened);
}

}  // namespace sapwood::python
