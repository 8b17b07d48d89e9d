#include "kernels/gpu.h"

#include <dlfcn.h>

#include <map>
#include <mutex>

#include "elf_core/error.h"

namespace elf::gpu {
namespace {

Gpu* load(int index) {
  // The run path finds it beside this library. It is never unloaded.
  void* library = dlopen("libelf_cuda.so", RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, "elf_new_gpu") : nullptr;
  if (entry != nullptr) return reinterpret_cast<decltype(&elf_new_gpu)>(entry)(index);
  const std::string_view reason = dlerror();
  require(!reason.starts_with("libelf_cuda.so: cannot open"),
          "elf-rl was built without CUDA; put nvcc on the PATH and build it again");
  require(!reason.starts_with("libcuda.so"), "this machine has no NVIDIA driver");
  fail("{}", reason);
}

}  // namespace

const Gpu& Gpu::open(int index) {
  static std::mutex mutex;
  static auto& opened = *new std::map<int, const Gpu*>;
  const std::scoped_lock lock(mutex);
  try {
    if (!opened.contains(index)) opened.emplace(index, load(index));
  } catch (const Error& error) {
    fail("device 'cuda:{}' is not available: {}", index, error.what());
  }
  return *opened.at(index);
}

}  // namespace elf::gpu
