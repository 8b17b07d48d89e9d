#pragma once

#include <cstdint>

#include "kernels/cpu/elementwise.h"

// These work on the first `used` channels of each cell, out of a multiple of 8. They may read and
// rewrite up to 7 floats past their arrays, and leave the other channels unspecified.
namespace elf::cpu {

// Layer, group and RMS norms, without their gains.
struct Normalization {
  std::int64_t cells;     // So many consecutive cells,
  std::int64_t channels;  // and so many consecutive channels, share their statistics.
  float epsilon;
  bool centred = true;
};

void normalize(const Normalization& norm, const Extent& extent, std::int64_t used, const float* x,
               float* y);

void softmax(bool log, const Extent& extent, std::int64_t used, const float* x, float* y);

}  // namespace elf::cpu
