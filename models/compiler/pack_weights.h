#pragma once

#include "kernels/floats.h"
#include "models/step.h"

namespace elf {

// Weights as the kernels read them, on padded channels. A dense layer is the full layout.
struct PackedWeights {
  Layout layout;
  const float* data;  // [blocks][taps][block][block], in `own` or in the model's tensor.
  Floats own{};
};

// The filters must outlive the result.
std::shared_ptr<const PackedWeights> pack_weights(const Filters& filters);

}  // namespace elf
