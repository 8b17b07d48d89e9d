#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "elf_core/table.h"

namespace elf::python {

namespace py = pybind11;
using ReleaseGil = py::call_guard<py::gil_scoped_release>;

py::dtype numpy_dtype(DType dtype);
Shape strides_of(DType dtype, const Shape& shape);  // Row-major, in bytes.

// These share the tensor's memory.
py::array view_of(const Tensor& tensor, Shape shape, Shape strides);
py::array to_numpy(const Tensor& tensor);
py::dict to_numpy(const Table& table);

// Borrows a C-contiguous array, which the caller keeps alive.
Tensor borrow(const py::array& array);
// Copies any array.
Tensor copy_of(const py::array& array);

// Copies an array, a torch tensor or a list that has `shape`, give or take axes of size 1. Throws
// rather than cut a float or a large number down to `dtype`.
void copy_numbers(const py::handle& numbers, DType dtype, std::span<const std::int64_t> shape,
                  void* to);

// NumPy arrays for games to write into, which nobody else refers to. Those that Python has let go
// of are used again, since making one costs more than stepping a small game.
class FreshArrays {
 public:
  // Without `rows` they have no batch axis.
  FreshArrays(const std::vector<TensorSpec>& specs, std::optional<std::int64_t> rows);

  // Moves on to other arrays.
  Row renew();
  const py::array& operator[](std::size_t key) const { return keys_[key].arrays[0]; }
  // The only array, or a dict of several.
  py::object result() const;

 private:
  struct Key {
    py::str name;
    DType dtype;
    Shape shape;
    std::vector<py::array> arrays{};  // The current one, and then the one before.
  };

  std::vector<Key> keys_;
  std::vector<Row::Column> columns_;
};

void bind_context(py::module_& module);
void bind_envs(py::module_& module);
void bind_games(py::module_& module);
void bind_learning(py::module_& module);
void bind_models(py::module_& module);
void bind_python_games(py::module_& module);
void bind_self_play(py::module_& module);

}  // namespace elf::python
