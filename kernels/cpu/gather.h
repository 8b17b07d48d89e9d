#pragma once

#include <cstdint>
#include <span>

namespace elf::cpu {

// Evenly spaced floats of one source, or zeros.
struct Run {
  static constexpr std::int32_t kZeros = -1;

  std::int32_t source;
  std::int32_t start;
  std::int32_t stride;
  std::int32_t length;
};

// Writes the runs one after another. It may read and write up to 7 floats past each array.
void gather(std::span<const Run> runs, const float* const* sources, float* y);

}  // namespace elf::cpu
