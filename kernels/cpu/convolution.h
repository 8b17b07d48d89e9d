#pragma once

#include <cstdint>

#include "kernels/cpu/winograd.h"
#include "kernels/floats.h"
#include "kernels/layout.h"

// The block-sparse 3×3 convolution with stride 1 and padding 1. Sparsity between channels commutes
// with the Winograd transform, so every transformed point is a product on the same layout.
// Boards are [boards][height][width][channels], and filters [blocks][3][3][block][block].
namespace elf::cpu {

// Filters transformed for one size of board. Immutable, so any number of threads may run it.
// With the transposed layout and filters, it is the input gradient.
class Convolution {
 public:
  Convolution(Layout layout, const float* filters, int height, int width);

  // y must not overlap x.
  void run(const float* x, const Epilogue& epilogue, float* y, std::int64_t boards) const;

  // How many boards to pass at once: enough to share each weight, few enough to stay in cache.
  int preferred_boards() const;

 private:
  Layout layout_;
  Tiling tiling_;
  Floats weights_;  // [points][blocks][block][block]
};

// Writes the gradient of the filters.
void filter_gradient(const Layout& layout, int height, int width, const float* x, const float* dy,
                     std::int64_t boards, float* dfilters);

}  // namespace elf::cpu
