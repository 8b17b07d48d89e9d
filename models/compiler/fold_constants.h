#pragma once

#include "models/graph.h"
#include "models/model_file.h"

namespace elf {

// Runs once each operation that depends only on weights, and makes weights of its results. The
// operations stay in the graph, where nothing needs them any more.
void fold_constants(Graph& graph, Weights& weights);

}  // namespace elf
