#include "models/backprop.h"

#include <algorithm>
#include <ranges>

#include "elf_core/error.h"
#include "kernels/cpu/elementwise.h"
#include "kernels/cpu/vector_products.h"
#include "models/compiler/lower.h"

namespace elf {
namespace {

using std::int64_t;

// The rows that go through all the layers together. Their number is no power of two, so that the
// features of one row fall in different sets of the cache.
constexpr int kGroupRows = 144;

int lanes_for(int64_t rows) { return static_cast<int>((rows + 15) / 16 * 16); }

// Calls visit(group, first_row, rows).
template <class Visit>
void for_each_group(int64_t rows, const Visit& visit) {
  for (int64_t first = 0; first < rows; first += kGroupRows) {
    visit(first / kGroupRows, first, std::min<int64_t>(kGroupRows, rows - first));
  }
}

void add_scaled(const float* from, float factor, float* to, int features, int lanes) {
  for (int64_t start = 0; start < int64_t{features} * kGroupRows; start += kGroupRows) {
    for (int64_t at = start; at < start + lanes; ++at) to[at] += factor * from[at];
  }
}

}  // namespace

Backprop::Backprop(const Model& model, const std::map<std::string, Parameter>& parameters)
    : graph_(model.graph()) {
  const Lowered lowered = lower(graph_, model.file().weights);
  shapes_ = lowered.shapes;
  places_.resize(shapes_.size());
  for (const Value& input : graph_.input_values()) {
    require(input.has_rows_first(), "'{}' does not have its rows first", input.name);
  }
  for (const Graph::End& input : graph_.inputs) place(input.value, false);
  for (const int index : graph_.needed_operations()) {
    const Graph::Operation& operation = graph_.operations[index];
    const auto& [steps, reads, refusal] = lowered.operations[index];
    require(refusal.empty(), "{}: {}", operation.op, refusal);
    require(graph_.values[operation.outputs[0]].has_rows_first(), "{} moves the batch",
            operation.op);
    if (operation.op.ends_with("linear.default")) {
      nodes_.push_back(layer(operation, steps[0], parameters));
      continue;
    }
    for (const auto& [name, argument] : operation.arguments) {
      require(operation.weight_name(name) == nullptr, "{} has weights", operation.op);
    }
    for (const Step& step : steps) add_step(step);
  }
  gradients_.reserve(features_ * kGroupRows);
}

void Backprop::add_step(const Step& step) {
  const auto* shuffle = step.as<Step::Shuffle>();
  if (shuffle != nullptr && shuffle->indices.empty()) {
    places_[step.output] = places_[step.inputs[0]];
    return;
  }
  const auto* scale = step.as<Step::Scale>();
  const auto* binary = step.as<cpu::Binary>();
  const bool scales =
      scale != nullptr && scale->gain.values.size() == 1 && scale->bias.values == std::vector{0.0F};
  const bool adds = binary != nullptr && binary->kind == cpu::Binary::Kind::kAdd &&
                    shapes_[step.inputs[0]] == shapes_[step.inputs[1]];
  require(scales || adds || (step.activation && step.activation.has_gradient()),
          "it is not a perceptron");
  Node node{.input = places_[step.inputs[0]], .output = {}, .activation = step.activation};
  if (adds) node.other = places_[step.inputs[1]];
  if (scales) node.factor = scale->gain.values[0];
  node.output =
      place(step.output, node.input.needs_gradient || (node.other && node.other->needs_gradient));
  nodes_.push_back(std::move(node));
}

Backprop::Place Backprop::place(int value, bool needs_gradient) {
  const auto features = static_cast<int>(element_count(shapes_[value]));
  places_[value] = {features_ * kGroupRows, features, needs_gradient};
  features_ += features;
  return places_[value];
}

Backprop::Node Backprop::layer(const Graph::Operation& operation, const Step& step,
                               const std::map<std::string, Parameter>& parameters) {
  const auto parameter = [&](const char* argument, int64_t size) -> Parameter {
    const std::string* name = operation.weight_name(argument);
    if (name == nullptr) return {};
    const auto found = parameters.find(*name);
    require(found != parameters.end() && found->second.size == size, "'{}' is not trained", *name);
    return found->second;
  };
  const auto* product = step.as<Step::Product>();
  require(product != nullptr && !product->filters->gates && shapes_[step.output].size() == 2,
          "{} has gates, or more than two axes", operation.op);
  const Filters& filters = *product->filters;
  Node node{places_[step.inputs[0]], place(operation.outputs[0], true), true};
  const int inputs = node.input.features;
  const int outputs = node.output.features;
  if (filters.layout) {
    const int block = filters.layout->block();
    for (const Layout::Cell& cell : filters.layout->cells()) {
      node.blocks.push_back({cell.input * block, cell.output * block, block, block,
                             std::ssize(node.blocks) * block * block, block, 1});
    }
  } else {
    node.blocks = {{0, 0, inputs, outputs, 0, 1, inputs}};
  }
  node.weight = parameter("weight", filters.weight.size());
  node.bias = parameter("bias", outputs);
  return node;
}

std::vector<Tensor> Backprop::forward(std::span<const Tensor> inputs) {
  const int64_t rows = batch_of(graph_.input_values(), inputs);
  std::vector<Tensor> floats;
  floats.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    floats.push_back(input.dtype == DType::kFloat32 ? input : input.converted(DType::kFloat32));
  }
  std::vector<Tensor> outputs;
  outputs.reserve(graph_.outputs.size());
  for (const Graph::End& output : graph_.outputs) {
    outputs.push_back(Tensor::empty(DType::kFloat32, {rows, places_[output.value].features}));
  }
  rows_ = rows;
  values_.reserve((rows / kGroupRows + 1) * features_ * kGroupRows);
  for_each_group(rows, [&](int64_t group, int64_t first, int64_t count) {
    float* values = values_.data() + group * features_ * kGroupRows;
    // Spare lanes must be finite, since their zero gradients are multiplied by them.
    if (count < kGroupRows) std::fill_n(values, features_ * kGroupRows, 0.0F);
    for (std::size_t input = 0; input < floats.size(); ++input) {
      const Place& to = places_[input];
      cpu::transpose(floats[input].data<float>() + first * to.features, to.features, count,
                     to.features, values + to.first, kGroupRows);
    }
    for (const Node& node : nodes_) run(node, values, lanes_for(count));
    for (std::size_t output = 0; output < outputs.size(); ++output) {
      const Place& from = places_[graph_.outputs[output].value];
      cpu::transpose(values + from.first, kGroupRows, from.features, count,
                     outputs[output].data<float>() + first * from.features, from.features);
    }
  });
  return outputs;
}

void Backprop::backward(std::span<const Tensor> gradients) {
  require(gradients.size() == graph_.outputs.size(), "the network has {} outputs",
          graph_.outputs.size());
  for (std::size_t output = 0; output < gradients.size(); ++output) {
    require(gradients[output].dtype == DType::kFloat32 &&
                gradients[output].size() == rows_ * places_[graph_.outputs[output].value].features,
            "gradient {} does not fit its output", output);
  }
  for_each_group(rows_, [&](int64_t group, int64_t first, int64_t count) {
    std::fill_n(gradients_.data(), features_ * kGroupRows, 0.0F);
    for (std::size_t output = 0; output < gradients.size(); ++output) {
      const Place& to = places_[graph_.outputs[output].value];
      const float* from = gradients[output].data<float>() + first * to.features;
      for (int64_t feature = 0; feature < to.features; ++feature) {
        float* sums = gradients_.data() + to.first + feature * kGroupRows;
        for (int64_t row = 0; row < count; ++row) sums[row] += from[row * to.features + feature];
      }
    }
    for (const Node& node : std::views::reverse(nodes_)) {
      run_backward(node, values_.data() + group * features_ * kGroupRows, gradients_.data(),
                   lanes_for(count));
    }
  });
}

void Backprop::run(const Node& node, float* values, int lanes) const {
  const float* x = values + node.input.first;
  float* y = values + node.output.first;
  const int features = node.output.features;
  if (node.activation) {
    cpu::activate(node.activation, x, y, int64_t{features} * kGroupRows);
    return;
  }
  for (int64_t feature = 0; feature < features; ++feature) {
    std::fill_n(y + feature * kGroupRows, lanes,
                node.bias.value != nullptr ? node.bias.value[feature] : 0);
  }
  if (!node.is_layer) add_scaled(x, node.factor, y, features, lanes);
  if (node.other) add_scaled(values + node.other->first, 1, y, features, lanes);
  for (const Block& block : node.blocks) {
    cpu::add_mixed_vectors({node.weight.value + block.start, block.outputs, block.inputs,
                            block.output_stride, block.input_stride},
                           x + int64_t{block.input} * kGroupRows,
                           y + int64_t{block.output} * kGroupRows, kGroupRows, lanes);
  }
}

void Backprop::run_backward(const Node& node, const float* values, float* gradients,
                            int lanes) const {
  if (!node.output.needs_gradient) return;
  const float* x = values + node.input.first;
  const float* dy = gradients + node.output.first;
  float* dx = gradients + node.input.first;
  const int features = node.output.features;
  if (node.activation) {
    cpu::add_activation_gradient(node.activation, x, values + node.output.first, dy, dx,
                                 int64_t{features} * kGroupRows);
    return;
  }
  if (!node.is_layer) add_scaled(dy, node.factor, dx, features, lanes);
  if (node.other) add_scaled(dy, 1, gradients + node.other->first, features, lanes);
  if (node.bias.gradient != nullptr) {
    static const std::vector<float> ones(kGroupRows, 1);
    cpu::add_dot_products({node.bias.gradient, features, 1, 1, 0}, dy, ones.data(), kGroupRows,
                          lanes);
  }
  for (const Block& block : node.blocks) {
    const int64_t inputs = int64_t{block.input} * kGroupRows;
    const int64_t outputs = int64_t{block.output} * kGroupRows;
    cpu::add_dot_products({node.weight.gradient + block.start, block.outputs, block.inputs,
                           block.output_stride, block.input_stride},
                          dy + outputs, x + inputs, kGroupRows, lanes);
    if (!node.input.needs_gradient) continue;
    cpu::add_mixed_vectors({node.weight.value + block.start, block.inputs, block.outputs,
                            block.input_stride, block.output_stride},
                           dy + outputs, dx + inputs, kGroupRows, lanes);
  }
}

}  // namespace elf
