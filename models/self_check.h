#pragma once

#include "models/program.h"

// Compares a program with its uncompiled graph, on fixed random inputs at batches of 2 and 3.
namespace elf {

inline constexpr std::string_view kCheckPrefix = "check/";

// Floats are from -1 to 1, and all else is 0 or 1, which suits an index.
std::vector<Tensor> probe_inputs(const Graph& graph, std::int64_t rows);

// The operations of each segment that disagrees. Throws if the uncompiled graph cannot run.
Refusals find_disagreements(const Program& program);

// The uncompiled graph's outputs, for a model file to keep: a program that gives them again has
// passed without loading LibTorch. Empty if they are large, or if the graph cannot run.
Weights reference_outputs(const Program& program);
bool reproduces(const Program& program, const Weights& references);

// Throws if a GPU's outputs differ from the CPU's by more than its precision explains.
void require_gpus_to_agree(const Program& program, const Placement& placement);

}  // namespace elf
