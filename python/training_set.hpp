// Describes a sapwood.data.TrainingSet to the training layer. Its arrays are borrowed.
#pragma once

#include "bindings.hpp"
#include "train/targets.hpp"

namespace sapwood::python {

// `reader` has the methods of a sapwood.data.TableReader.
std::shared_ptr<train::Table> to_table(const py::object& reader);

// `owners` gets whatever must stay alive for as long as the result does.
train::TrainingSet to_training_set(Context& context, const py::object& set, py::list& owners);

// None for a mask that selects every row.
py::object to_python(const train::RowMask& mask);
train::RowMask to_mask(const py::object& mask);

// Copies of the targets, weights, offsets and queries, as a sapwood.data.CodedTargets has them.
py::tuple to_python(const train::CodedTargets& targets);

}  // namespace sapwood::python
