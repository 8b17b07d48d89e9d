#pragma once

#include <map>
#include <string>
#include <vector>

#include "models/compiler/lower.h"

namespace elf {

// Operations that are either compiled together or all left to LibTorch.
struct Segment {
  bool is_compiled() const { return reasons.empty(); }

  std::vector<int> operations;
  std::vector<std::string> reasons;  // Why each operation is not compiled.
  std::vector<int> inputs;           // The values that it reads from outside.
  std::vector<int> outputs;          // Its values that are needed outside.
};

// By operation, why it must not be compiled.
using Refusals = std::map<int, std::string>;

// Returns the segments in an order in which they can run, without the operations that nothing
// needs. Each grows as far as it can without a path that leaves it and comes back.
std::vector<Segment> partition(const Graph& graph, const Lowered& lowered,
                               const CompileSettings& settings, Refusals refusals);

}  // namespace elf
