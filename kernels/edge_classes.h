#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace elf {

// One spatial axis of a convolution or, if it is transposed, of the convolution that it transposes.
struct ConvolutionAxis {
  int input;
  int output;
  int taps;
  int stride = 1;
  int dilation = 1;
  int padding = 0;  // Before the first cell.
};

// Groups the positions of a layer's result by the set of filter taps that fall on padding.
struct EdgeClasses {
  int count = 0;
  // For each position in row-major order, its class: from 1 by first appearance, or 0 where no
  // tap is lost.
  std::vector<std::int32_t> of_position;
};

// The result of a transposed convolution lies on the `input` side of its axes.
EdgeClasses find_edge_classes(std::span<const ConvolutionAxis> axes, bool transposed);

}  // namespace elf
