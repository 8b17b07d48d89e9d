#pragma once

#include "models/step.h"

namespace elf {

// Folds each bias, norm, edge bias, residual sum and activation into the step before it, where
// nothing else needs the buffer in between.
void fuse(Routine& routine);

}  // namespace elf
