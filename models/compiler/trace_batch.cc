#include "models/compiler/trace_batch.h"

#include <algorithm>

namespace elf {

void trace_batch(Graph& graph) {
  const auto has_rows = [&](int index) {
    return graph.values[index].is_batched() && graph.values[index].row_size() > 0;
  };
  for (const Graph::Operation& operation : graph.operations) {
    const std::vector<int> inputs = operation.inputs();
    const auto first = std::ranges::find_if(inputs, has_rows);
    if (first == inputs.end()) continue;
    const Value& source = graph.values[*first];
    for (const int output : operation.outputs) {
      if (!has_rows(output)) continue;
      Value& result = graph.values[output];
      const std::int64_t multiple = -result.shape[result.batch_axis()];
      // A reshape keeps the number of elements before the batch. All else keeps the axis whole.
      std::int64_t outer = source.shape[source.batch_axis()] == -multiple ? source.outer : 1;
      if (operation.op == "aten.reshape.default") outer = source.pieces() / result.pieces();
      if (outer > 0 && multiple % outer == 0) result.outer = outer;
    }
  }
}

}  // namespace elf
