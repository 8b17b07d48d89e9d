#include "elf_core/process_bound.h"

#include <pthread.h>

namespace elf {

int fork_depth() {
  static int depth = 0;  // Written only in a new child, which has one thread.
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth;
}

}  // namespace elf
