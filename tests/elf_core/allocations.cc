#include "tests/allocations.h"

#include <cstdlib>
#include <new>

namespace {

thread_local std::int64_t allocations = 0;

}  // namespace

// Counts the allocations of the whole test program. A sanitizer has an allocator of its own, which
// calls a hook.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
extern "C" void __sanitizer_malloc_hook(void* /*memory*/, std::size_t /*bytes*/) { ++allocations; }
#else
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  ++allocations;
  void* memory = nullptr;
  if (posix_memalign(&memory, static_cast<std::size_t>(alignment), bytes) != 0)
    throw std::bad_alloc();
  return memory;
}
// The standard operator delete frees these.
void* operator new(std::size_t bytes) { return operator new(bytes, std::align_val_t{16}); }
#endif

std::int64_t elf::allocation_count() { return allocations; }
