#pragma once

#include <map>
#include <span>
#include <vector>

#include "kernels/floats.h"
#include "models/model.h"
#include "models/step.h"

namespace elf {

// The forward and backward pass of a perceptron: linear layers, activations, sums and scalings.
// Autograd spends most of a small network's time between its operations, and this spends none.
//
// It reads the weights where the optimiser keeps them. Values lie feature by feature, with the rows
// along the vectors, so that no weight needs packing and no narrow layer needs padding.
class Backprop {
 public:
  // Row-major memory that outlives this object.
  struct Parameter {
    const float* value;
    float* gradient;
    std::int64_t size;
  };

  // Throws the reason if the model is not such a perceptron of these parameters.
  Backprop(const Model& model, const std::map<std::string, Parameter>& parameters);

  // Returns the graph's outputs, and keeps what `backward` needs.
  std::vector<Tensor> forward(std::span<const Tensor> inputs);
  // Adds to the parameters' gradients, given one for each output of the last `forward`.
  void backward(std::span<const Tensor> gradients);

 private:
  // A dense piece of a layer, as offsets and strides into its weights.
  struct Block {
    int input;
    int output;
    int inputs;
    int outputs;
    std::int64_t start;
    std::int64_t input_stride;
    std::int64_t output_stride;
  };

  // Where a value's features lie in a group's memory.
  struct Place {
    std::int64_t first = 0;
    int features = 0;
    bool needs_gradient = false;
  };

  // A layer, an activation, or factor · input + other.
  struct Node {
    Place input;
    Place output;
    bool is_layer = false;
    std::vector<Block> blocks{};
    Parameter weight{};
    Parameter bias{};
    std::optional<Place> other{};
    float factor = 1;
    cpu::Activation activation{};
  };

  void add_step(const Step& step);
  Place place(int value, bool needs_gradient);
  Node layer(const Graph::Operation& operation, const Step& step,
             const std::map<std::string, Parameter>& parameters);
  void run(const Node& node, float* values, int lanes) const;
  void run_backward(const Node& node, const float* values, float* gradients, int lanes) const;

  Graph graph_;
  std::vector<Shape> shapes_;  // By value, as are the places.
  std::vector<Place> places_;
  std::int64_t features_ = 0;
  std::vector<Node> nodes_;
  std::int64_t rows_ = 0;
  Floats values_;     // [groups][features][stride]
  Floats gradients_;  // Of one group.
};

}  // namespace elf
