#pragma once

#include <vector>

#include "models/compiler/plan_memory.h"

namespace elf::gpu {

// Runs of products, each on the result of the one before, that keep their boards in shared memory.
struct Towers {
  // With 0 bytes there are none.
  Towers(const Routine& routine, int shared_bytes);

  // By step: where the run that starts there ends. A step by itself is a run of one.
  std::vector<std::size_t> ends;
  std::vector<bool> adds_skipped;  // By step, as in Tower::Layer.
  std::vector<bool> resident;      // By buffer: whether it never leaves shared memory.
  MemoryPlan memory;
};

}  // namespace elf::gpu
