#pragma once

#include <string>
#include <variant>

#include "models/model_file.h"
#include "models/step.h"

namespace elf {

// The step that does an operation's work, or the reason why none can. Every shape and index that
// a kernel will rely on is checked here, since a model file may say anything.
std::variant<Step, std::string> lower(const Graph& graph, const Graph::Operation& operation,
                                      const Weights& weights);

}  // namespace elf
