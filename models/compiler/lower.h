#pragma once

#include <string>

#include "models/graph.h"
#include "models/model_file.h"
#include "models/step.h"

namespace elf {

// A graph as steps on one row. An operation has steps only if its rows cannot influence each other.
struct Lowered {
  struct Operation {
    std::vector<Step> steps;
    std::vector<int> reads;  // The values of the graph that they read.
    std::string refusal;     // Why it has none.
  };

  std::vector<Operation> operations;
  std::vector<Shape> shapes;  // At a batch of 1: the graph's values, and then those between steps.
};

// Lowers the operations that the outputs need. Every shape and index that a kernel will rely on is
// checked here, since a model file may say anything.
Lowered lower(const Graph& graph, const Weights& weights);

}  // namespace elf
