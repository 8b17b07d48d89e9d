#pragma once

#include <optional>
#include <vector>

#include "kernels/cpu/activation.h"
#include "kernels/geometry.h"
#include "kernels/layout.h"
#include "models/graph.h"

namespace elf {

// How one row of a value lies inside a plan: [cells][padded channels]. Axis 1 of the value is its
// channels, and the later axes are its cells. The padding is always zero.
struct Form {
  static Form of(const Graph::Value& value);

  std::int64_t padded() const { return Layout::padded(channels); }
  std::int64_t size() const { return cells * padded(); }

  int channels = 1;
  std::int64_t cells = 1;
};

// y = gain · x + bias, for each channel and each class of cells.
struct Affine {
  std::vector<float> gain;            // [classes][padded channels]
  std::vector<float> bias;            // [classes][padded channels]
  std::vector<std::int32_t> classes;  // By cell. Empty if there is one class.
};

// The unit of a compiled plan: output = activation(affine(core(input)) + residual). Each supported
// operation lowers to one step, and fusion folds the steps with no core into their producers.
struct Step {
  enum class Core : std::uint8_t { kNone, kReshape, kProduct, kConvolution };
  using Activation = cpu::Activation;

  bool has_weights() const { return core == Core::kProduct || core == Core::kConvolution; }

  Core core = Core::kNone;
  int input = 0;
  int output = 0;
  std::optional<Layout> layout{};
  std::optional<Geometry> geometry{};
  std::vector<float> weights{};  // [blocks][taps][block][block]
  std::optional<Affine> affine{};
  std::optional<int> residual{};
  Activation activation = Activation::kNone;
};

}  // namespace elf
