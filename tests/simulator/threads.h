#pragma once

#include "kernels/cuda/launch.h"

namespace elf::gpu {

// Runs a kernel on this thread, with a fiber for each of a block's threads.
void simulate(const Launch& launch, const Call& call);

}  // namespace elf::gpu
