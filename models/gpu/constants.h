#pragma once

#include <vector>

#include "kernels/gpu.h"
#include "models/compiler/plan_memory.h"

namespace elf::gpu {

// All the weights and tables of a routine, in one piece of a GPU's memory. It is immutable.
struct Constants {
  // In bytes from the start, or 0 for none.
  struct Offsets {
    std::size_t gain = 0;
    std::size_t bias = 0;
    std::size_t classes = 0;
    std::size_t table = 0;    // Tiles, origins or windows.
    std::size_t sources = 0;  // A convolution's, or a pooling's reads.
    std::size_t weights = 0;
    Tiles tiles{};  // A product's, without their table.
  };

  Constants(const Gpu& gpu, Precision precision, const Routine& routine, const MemoryPlan& scratch);

  std::vector<Offsets> steps;
  Gpu::Memory memory;
  std::size_t bytes = 0;
};

}  // namespace elf::gpu
