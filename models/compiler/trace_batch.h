#pragma once

#include "models/graph.h"

namespace elf {

// Finds where the batch lies within each axis that a reshape has merged it into: Value::outer.
void trace_batch(Graph& graph);

}  // namespace elf
