#pragma once

#include <vector>

#include "models/gpu/constants.h"
#include "models/gpu/towers.h"

namespace elf::gpu {

// The memory on which a routine runs, for one size of batch.
struct Workspace {
  Precision precision;
  int rows;
  Gpu::Memory constants;
  Gpu::Memory scratch;
  Gpu::Memory layers;       // A Tower::Layer for each step.
  Gpu::Memory faults;       // [steps][rows], as in Lookup.
  std::vector<Port> ports;  // The reads and then the writes.
};

// A routine as calls on a workspace. They depend on no weight that lies among the constants.
struct Recording {
  static Recording of(const Routine& routine, const Towers& towers, const Constants& constants,
                      const Workspace& workspace);
  bool operator==(const Recording&) const = default;

  std::vector<Call> calls;
  std::vector<Tower::Layer> layers;  // To be copied into the workspace.
};

}  // namespace elf::gpu
