#pragma once

#include <span>

#include "models/step.h"

namespace elf {

// Gives each value the Form that its readers need. Shuffles cost nothing until one does: a chain of
// them then becomes one Gather, a part of reading the input, or nothing where memory already
// agrees.
//
// `shapes` are by value, at a batch of 1. `inputs` and `outputs` are values.
Routine choose_layouts(std::vector<Step> steps, const std::vector<Shape>& shapes,
                       std::span<const int> inputs, std::span<const int> outputs);

}  // namespace elf
