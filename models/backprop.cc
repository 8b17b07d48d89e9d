#include "models/backprop.h"

#include <algorithm>
#include <ranges>

#include "elf_core/error.h"
#include "kernels/cpu/elementwise.h"
#include "kernels/cpu/vector_products.h"
#include "models/lower.h"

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

const std::string* weight_name(const Graph::Argument& argument) {
  const auto* reference = std::get_if<Graph::WeightRef>(std::get_if<Graph::Item>(&argument));
  return reference != nullptr ? &reference->name : nullptr;
}

void add_scaled(const float* from, float factor, float* to, int features, int lanes) {
  for (int64_t start = 0; start < int64_t{features} * kGroupRows; start += kGroupRows) {
    for (int64_t at = start; at < start + lanes; ++at) to[at] += factor * from[at];
  }
}

}  // namespace

Backprop::Backprop(const Model& model, const std::map<std::string, Parameter>& parameters)
    : graph_(model.graph()), places_(graph_.values.size()) {
  for (int input = 0; input < graph_.inputs; ++input) place(input, false);
  for (const Graph::Operation& operation : graph_.operations) {
    const auto lowered = lower(graph_, operation, model.file().weights);
    const Step* step = std::get_if<Step>(&lowered);
    if (step == nullptr) fail("{}: {}", operation.op, std::get<std::string>(lowered));
    if (step->has_weights()) {
      nodes_.push_back(layer(operation, *step, parameters));
      continue;
    }
    for (const auto& [name, argument] : operation.arguments) {
      require(weight_name(argument) == nullptr, "{} has weights", operation.op);
    }
    Node node{.input = places_[step->input], .output = {}, .activation = step->activation};
    if (step->residual) node.other = places_[*step->residual];
    if (step->affine) node.factor = step->affine->gain[0];
    if (!node.other && !step->affine && node.activation == cpu::Activation::kNone) {
      places_[step->output] = node.input;  // A copy or a reshape.
      continue;
    }
    node.output = place(step->output,
                        node.input.needs_gradient || (node.other && node.other->needs_gradient));
    nodes_.push_back(std::move(node));
  }
  gradients_.reserve(features_ * kGroupRows);
}

Backprop::Place Backprop::place(int value, bool needs_gradient) {
  require(graph_.values[value].is_batched(), "'{}' has no batch", graph_.values[value].name);
  const auto features = static_cast<int>(element_count(graph_.values[value].row_shape()));
  places_[value] = {features_ * kGroupRows, features, needs_gradient};
  features_ += features;
  return places_[value];
}

Backprop::Node Backprop::layer(const Graph::Operation& operation, const Step& step,
                               const std::map<std::string, Parameter>& parameters) {
  const auto parameter = [&](const char* argument, int64_t size) -> Parameter {
    const auto given = operation.arguments.find(argument);
    if (given == operation.arguments.end() || weight_name(given->second) == nullptr) return {};
    const auto found = parameters.find(*weight_name(given->second));
    require(found != parameters.end() && found->second.size == size, "'{}' is not trained",
            *weight_name(given->second));
    return found->second;
  };
  require(graph_.values[step.input].shape.size() == 2, "{} is a convolution", operation.op);
  Node node{places_[step.input], place(step.output, true), true};
  const int inputs = node.input.features;
  const int outputs = node.output.features;
  int64_t weights = 0;
  if (step.layout && operation.arguments.contains("layout")) {
    const int block = step.layout->block();
    for (const Layout::Cell& cell : step.layout->cells()) {
      node.blocks.push_back(
          {cell.input * block, cell.output * block, block, block, weights, block, 1});
      weights += int64_t{block} * block;
    }
  } else {
    node.blocks = {{0, 0, inputs, outputs, 0, 1, inputs}};
    weights = int64_t{inputs} * outputs;
  }
  node.weight = parameter("weight", weights);
  node.bias = parameter("bias", outputs);
  return node;
}

std::vector<Tensor> Backprop::forward(std::span<const Tensor> inputs) {
  require(std::ssize(inputs) == graph_.inputs && !inputs[0].shape.empty(),
          "the network takes {} batched input(s)", graph_.inputs);
  const int64_t rows = inputs[0].shape[0];
  std::vector<Tensor> floats;
  for (const Tensor& input : inputs) {
    graph_.values[floats.size()].check(input, rows);
    floats.push_back(input.dtype == DType::kFloat32 ? input : input.converted(DType::kFloat32));
  }
  std::vector<Tensor> outputs;
  outputs.reserve(graph_.outputs.size());
  for (const Graph::Output& output : graph_.outputs) {
    outputs.push_back(Tensor::empty(DType::kFloat32, {rows, places_[output.value].features}));
  }
  rows_ = rows;
  values_.reserve((rows / kGroupRows + 1) * features_ * kGroupRows);
  for_each_group(rows, [&](int64_t group, int64_t first, int64_t count) {
    float* values = values_.data() + group * features_ * kGroupRows;
    // Spare lanes must be finite, since their zero gradients are multiplied by them.
    if (count < kGroupRows) std::fill_n(values, features_ * kGroupRows, 0.0F);
    for (int input = 0; input < graph_.inputs; ++input) {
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
  if (node.activation != cpu::Activation::kNone) {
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
  if (node.activation != cpu::Activation::kNone) {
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
