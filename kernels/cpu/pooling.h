#pragma once

#include <cstdint>
#include <vector>

#include "kernels/cpu/elementwise.h"

namespace elf::cpu {

// Each cell of a result combines some cells of its source, channel by channel: a pooling, a
// reduction or a depthwise convolution.
struct Pooling {
  enum class Kind : std::uint8_t { kMax, kSum, kWeighted };
  struct Read {
    std::int32_t cell;
    std::int32_t tap;
  };
  struct Window {
    std::int32_t reads;
    float factor;  // On a plain sum.
  };

  Kind kind;
  std::vector<Window> windows{};
  std::vector<Read> reads{};     // Those of one window after another.
  std::vector<float> weights{};  // [taps][channels]
};

// `source` has a multiple of 8 channels. A maximum lets NaN through.
void pool(const Pooling& pooling, const Extent& source, const float* x, float* y);

}  // namespace elf::cpu
