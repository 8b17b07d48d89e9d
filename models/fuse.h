#pragma once

#include <span>
#include <vector>

#include "models/step.h"

namespace elf {

// Folds each bias, norm, edge bias, residual sum and activation into the step before it, where
// nothing else needs the value in between. `outputs` are needed from outside.
std::vector<Step> fuse(std::vector<Step> steps, std::span<const int> outputs);

}  // namespace elf
