#pragma once

#include <string>
#include <vector>

#include "models/model_file.h"
#include "models/step.h"

namespace elf {

// Consecutive operations that are either all compiled or all left to LibTorch.
struct Segment {
  bool compiled() const { return !steps.empty(); }

  std::vector<int> operations;
  std::vector<std::string> reasons;  // Why each operation is not compiled.
  std::vector<Step> steps;
  std::vector<int> inputs;   // If compiled: the values that it reads from outside.
  std::vector<int> outputs;  // If compiled: its values that are needed outside.
};

// Leaves out the operations whose results are not needed.
std::vector<Segment> partition(const Graph& graph, const Weights& weights);

}  // namespace elf
