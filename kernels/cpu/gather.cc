#include "kernels/cpu/gather.h"

#include <cstring>

namespace elf::cpu {

void gather(std::span<const Run> runs, const float* const* sources, float* y) {
  // Runs are short, so whole pieces are moved, and the next run overwrites the excess.
  constexpr std::int64_t kPiece = 8;
  static constexpr float kNothing[kPiece] = {};
  for (const Run run : runs) {
    const bool zeros = run.source == Run::kZeros;
    const float* from = zeros ? kNothing : sources[run.source] + run.start;
    if (zeros || run.stride == 1) {
      for (std::int64_t at = 0; at < run.length; at += kPiece) {
        std::memcpy(y + at, from + at * run.stride, sizeof(kNothing));
      }
    } else {
      for (std::int64_t at = 0; at < run.length; ++at) y[at] = from[at * run.stride];
    }
    y += run.length;
  }
}

}  // namespace elf::cpu
