#include "models/compiler/trace_batch.h"

namespace elf {

void trace_batch(Graph& graph) {
  for (const Graph::Operation& operation : graph.operations) {
    for (const int output : operation.outputs) {
      Value& result = graph.values[output];
      if (!result.is_batched() || result.row_size() == 0) continue;
      const std::int64_t multiple = -result.shape[result.batch_axis()];
      for (const int input : operation.inputs()) {
        const Value& source = graph.values[input];
        if (!source.is_batched() || source.row_size() == 0) continue;
        // A reshape keeps the number of elements before the batch. All else keeps the axis whole.
        std::int64_t outer = source.shape[source.batch_axis()] == -multiple ? source.outer : 1;
        if (operation.op == "aten.reshape.default") outer = source.pieces() / result.pieces();
        if (outer > 0 && multiple % outer == 0) result.outer = outer;
        break;
      }
    }
  }
}

}  // namespace elf
