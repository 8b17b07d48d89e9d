#include "models/interpreter.h"

#include <dlfcn.h>

#include "elf_core/error.h"

namespace elf {

std::unique_ptr<Interpreter> Interpreter::create(const Graph& graph, const Weights& weights,
                                                 std::span<const int> operations,
                                                 const std::vector<int>& kept) {
  // The run path finds it beside this library. It is never unloaded.
  void* library = dlopen("libelf_torch.so", RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, "elf_new_interpreter") : nullptr;
  if (entry == nullptr) {
    fail(
        "the model needs LibTorch, which did not load; if torch has changed, reinstall elf-rl ({})",
        dlerror());
  }
  return std::unique_ptr<Interpreter>(
      reinterpret_cast<decltype(&elf_new_interpreter)>(entry)(graph, weights, operations, kept));
}

}  // namespace elf
