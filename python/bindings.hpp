// The parts of sapwood._core. src/sapwood/_core.pyi describes each to Python.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <functional>
#include <span>

namespace sapwood::python {

namespace py = pybind11;

template <class T>
using Contiguous = py::array_t<T, py::array::c_style>;

template <class T>
std::span<const T> span_of(const Contiguous<T>& array) {
  return {array.data(), static_cast<size_t>(array.size())};
}

template <class T>
std::span<T> writable_span_of(Contiguous<T>& array) {
  return {array.mutable_data(), static_cast<size_t>(array.size())};
}

// A new array of each item, or of one part of each.
template <class Items, class Part = std::identity>
auto array_of(const Items& items, Part part = {}) {
  using T = std::remove_cvref_t<std::invoke_result_t<Part, decltype(items[0])>>;
  Contiguous<T> array(static_cast<py::ssize_t>(items.size()));
  T* out = array.mutable_data();
  for (size_t i = 0; i < items.size(); ++i) out[i] = std::invoke(part, items[i]);
  return array;
}

// Sets `field` if the dict has it.
template <class T>
void read_item(const py::dict& given, const char* name, T& field) {
  if (given.contains(name)) field = given[name].cast<T>();
}

void bind_tables(py::module_& module);
void bind_models(py::module_& module);
void bind_datasets(py::module_& module);
void bind_losses(py::module_& module);
void bind_training_sets(py::module_& module);
void bind_training(py::module_& module);
void bind_shap(py::module_& module);

}  // namespace sapwood::python
