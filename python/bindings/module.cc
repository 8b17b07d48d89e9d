#include <malloc.h>
#include <pybind11/stl/filesystem.h>

#include "elf_core/cpus.h"
#include "elf_core/error.h"
#include "elf_core/file.h"
#include "python/bindings/bindings.h"

namespace elf::python {

py::array to_numpy(const Tensor& tensor) {
  using Owner = std::shared_ptr<std::byte>;
  const py::capsule owner(new Owner(tensor.memory),
                          [](void* held) { delete static_cast<Owner*>(held); });
  return {py::dtype(std::string(dtype_name(tensor.dtype))), tensor.shape, tensor.memory.get(),
          owner};
}

py::dict to_numpy(const Table& table) {
  py::dict arrays;
  for (std::size_t key = 0; key < table.specs().size(); ++key) {
    arrays[py::str(table.specs()[key].name)] = to_numpy(table.tensors()[key]);
  }
  return arrays;
}

Tensor borrow(const py::array& array) {
  require((array.flags() & py::array::c_style) != 0, "the array is not contiguous");
  // Asking NumPy for a dtype's name takes microseconds, which the usual one is spared.
  const DType dtype = array.dtype().is(py::dtype::of<float>())
                          ? DType::kFloat32
                          : parse_dtype(std::string(py::str(array.dtype())));
  auto* data = static_cast<std::byte*>(const_cast<void*>(array.data()));
  return {dtype, Shape(array.shape(), array.shape() + array.ndim()),
          std::shared_ptr<std::byte>(std::shared_ptr<void>(), data)};
}

Tensor copy_of(const py::array& array) {
  const py::array contiguous = py::array::ensure(array, py::array::c_style);
  const Tensor view = borrow(contiguous);
  return view.converted(view.dtype);
}

}  // namespace elf::python

PYBIND11_MODULE(_native, module) {
  using namespace elf;
  using namespace elf::python;
  py::register_exception<Error>(module, "Error", PyExc_RuntimeError);
  module.attr("VERSION") = ELF_VERSION;
  module.attr("TORCH_VERSION") = ELF_TORCH_VERSION;
  module.def("resolve_threads", resolve_threads);
  module.def("replace_file", replace_file, ReleaseGil());
  // By default glibc returns a step's activations to the system, and the next step spends a tenth
  // of its time faulting them in again.
  module.def("keep_freed_memory", [] {
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 512 << 20);
  });
  bind_games(module);
  bind_models(module);
  bind_self_play(module);
}
