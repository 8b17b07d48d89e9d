#include "models/compiler/lower.h"

#include <algorithm>

#include "models/compiler/operands.h"

namespace elf {
namespace {

std::string short_name(std::string op) {
  if (op.starts_with("aten.")) op.erase(0, op.find('.') + 1);
  if (op.ends_with(".default")) op.erase(op.rfind('.'));
  return op;
}

Lowerings computing_lowerings() {
  Lowerings all = layer_lowerings();
  all.merge(pooling_lowerings());
  all.merge(elementwise_lowerings());
  all.merge(recurrent_lowerings());
  return all;
}

bool is_exact_in_floats(const Value& value) {
  return value.dtype == DType::kFloat32 || value.dtype == DType::kUint8 ||
         value.dtype == DType::kBool;
}

// Whether row r of the result can come from row r of the source alone.
bool rows_agree(const Value& source, const Value& result, bool reshapes) {
  if (source.batch_axis() < 0) return true;
  if (reshapes) return source.pieces() == result.pieces();
  return source.outer == result.outer &&
         source.shape[source.batch_axis()] == result.shape[result.batch_axis()];
}

Lowered::Operation lower_one(const Graph& graph, const Graph::Operation& operation,
                             const Weights& weights, const std::vector<bool>& needed,
                             Builder& builder) {
  static const Lowerings computing = computing_lowerings();
  static const Lowerings views = view_lowerings();
  const std::string name = short_name(operation.op);
  const bool is_view = views.contains(name);
  require(is_view || computing.contains(name), "the compiler has no kernel for it");
  builder.charge(1);  // Past the limit, nothing more is worked out.
  std::vector<int> used;
  for (int index = 0; index < std::ssize(operation.outputs); ++index) {
    const Value& result = graph.values[operation.outputs[index]];
    if (!needed[operation.outputs[index]]) continue;
    require(result.is_known(), "its result is not a batch of rows of a fixed shape");
    require(result.is_batched(), "its result has no batch axis");
    require(is_view || result.dtype == DType::kFloat32, "its result is not float32");
    used.push_back(index);
  }

  const std::vector<int> results =
      (is_view ? views : computing).at(name)({graph, operation, weights, builder});
  require(used.back() < std::ssize(results), "more than its first result is used");
  for (const int index : used) builder.bind(results[index], operation.outputs[index]);
  Lowered::Operation lowered{builder.take_steps(), {}, {}};
  for (const Step& step : lowered.steps) {
    for (const int value : step.inputs) {
      if (value < std::ssize(graph.values)) lowered.reads.push_back(value);
    }
  }
  std::ranges::sort(lowered.reads);
  lowered.reads.erase(std::ranges::unique(lowered.reads).begin(), lowered.reads.end());
  for (const int index : used) {
    const Value& result = graph.values[operation.outputs[index]];
    for (const int value : lowered.reads) {
      const Value& source = graph.values[value];
      require(rows_agree(source, result, name == "reshape"), "it moves elements between rows");
    }
    // Small integers stay exact when they are widened, and one_hot makes only those.
    const bool widens = name == "one_hot" || name == "_to_copy";
    require(is_exact_in_floats(result) || widens, "its result is {}", result.text());
  }
  return lowered;
}

}  // namespace

Lowered lower(const Graph& graph, const Weights& weights) {
  std::vector<Shape> shapes;
  shapes.reserve(graph.values.size());
  for (const Value& value : graph.values) shapes.push_back(value.shape_at(1));
  Builder builder(std::move(shapes));
  const std::vector<bool> needed = graph.needed_values();
  Lowered lowered{std::vector<Lowered::Operation>(graph.operations.size()), {}};
  for (const int index : graph.needed_operations()) {
    try {
      lowered.operations[index] =
          lower_one(graph, graph.operations[index], weights, needed, builder);
    } catch (const std::exception& refusal) {
      builder.take_steps();
      lowered.operations[index].refusal = refusal.what();
    }
  }
  lowered.shapes = builder.shapes();
  return lowered;
}

}  // namespace elf
