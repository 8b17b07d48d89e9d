#include <malloc.h>

#include "elf_core/cpus.h"
#include "elf_core/error.h"
#include "python/bindings/bindings.h"

PYBIND11_MODULE(_native, module) {
  using namespace elf;
  using namespace elf::python;
  py::register_exception<Error>(module, "Error", PyExc_RuntimeError);
  module.attr("VERSION") = ELF_VERSION;
  module.attr("TORCH_VERSION") = ELF_TORCH_VERSION;
  module.def("resolve_threads", resolve_threads);
  // By default glibc returns a step's activations to the system, and the next step spends a tenth
  // of its time faulting them in again.
  module.def("keep_freed_memory", [] {
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 512 << 20);
  });
  bind_games(module);
  bind_python_games(module);
  bind_models(module);
  bind_self_play(module);
  bind_envs(module);
  bind_context(module);
  bind_learning(module);
}
