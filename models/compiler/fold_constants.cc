#include "models/compiler/fold_constants.h"

#include <algorithm>
#include <set>

#include "models/interpreter.h"

namespace elf {

void fold_constants(Graph& graph, Weights& weights) {
  std::vector<bool> constant(graph.values.size());
  std::vector<bool> returned(graph.values.size());
  for (const Graph::End& output : graph.outputs) returned[output.value] = true;
  const auto is_fixed = [&](const Graph::Item& item) {
    const auto* value = std::get_if<Graph::ValueRef>(&item);
    return value != nullptr ? constant[value->index]
                            : !std::holds_alternative<Graph::BatchSize>(item);
  };
  const auto can_store = [&](int value) {
    return graph.values[value].dtype && graph.values[value].batch_axis() < 0 && !returned[value];
  };

  std::vector<int> folded;
  std::vector<Graph::Item*> uses;
  std::set<int> used;
  for (const int index : graph.needed_operations()) {
    Graph::Operation& operation = graph.operations[index];
    const bool fixed = std::ranges::all_of(operation.arguments, [&](const auto& argument) {
      return std::ranges::all_of(argument.second.items, is_fixed);
    });
    if (fixed && std::ranges::all_of(operation.outputs, can_store)) {
      folded.push_back(index);
      for (const int value : operation.outputs) constant[value] = true;
      continue;
    }
    for (auto& [name, argument] : operation.arguments) {
      for (Graph::Item& item : argument.items) {
        const auto* value = std::get_if<Graph::ValueRef>(&item);
        if (value == nullptr || !constant[value->index]) continue;
        uses.push_back(&item);
        used.insert(value->index);
      }
    }
  }
  if (folded.empty()) return;

  const auto interpreter = Interpreter::create(graph, weights, folded, {used.begin(), used.end()});
  const auto frame = interpreter->start(1, 1);
  frame->run(folded);
  const auto name_of = [&](int value) { return "folded/" + graph.values[value].name; };
  for (const int value : used)
    weights[name_of(value)] = frame->get(value, Interpreter::Order::kRowMajor);
  for (Graph::Item* item : uses)
    *item = Graph::WeightRef{name_of(std::get<Graph::ValueRef>(*item).index)};
}

}  // namespace elf
