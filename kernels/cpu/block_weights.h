#pragma once

#include "kernels/floats.h"
#include "kernels/layout.h"

// Changes to the weights of a layout, which are [blocks][taps][block][block].
namespace elf::cpu {

// The weights of the transposed layout. `order` is the layout's blocks_by_input().
void transpose_blocks(std::span<const int> order, std::int64_t taps, std::int64_t block,
                      const float* weights, float* transposed);

bool all_ones(std::span<const float> gates);

// The blocks whose gate is not 0, each multiplied by it.
struct OpenBlocks {
  OpenBlocks(const Layout& all, std::int64_t taps, const float* all_weights, const float* gates);

  Layout layout;
  Floats weights;
};

// For each output, with v all its weights: gain · v / sqrt(max(Σv², ε)).
void normalize_outputs(const Layout& layout, std::int64_t taps, const float* weights,
                       const float* gain, float* normalized);
void normalization_gradients(const Layout& layout, std::int64_t taps, const float* weights,
                             const float* gain, const float* incoming, float* dweights,
                             float* dgain);

}  // namespace elf::cpu
