#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "elf_core/table.h"

namespace elf::python {

namespace py = pybind11;
using ReleaseGil = py::call_guard<py::gil_scoped_release>;

// Shares the tensor's memory.
py::array to_numpy(const Tensor& tensor);
py::dict to_numpy(const Table& table);

// Borrows a C-contiguous array, which the caller keeps alive.
Tensor borrow(const py::array& array);
// Copies any array.
Tensor copy_of(const py::array& array);

void bind_games(py::module_& module);
void bind_models(py::module_& module);
void bind_self_play(py::module_& module);

}  // namespace elf::python
