#pragma once

#include "kernels/geometry.h"
#include "models/compiler/builder.h"

namespace elf {

// Along one axis, the cells that each result reads, and what their sum is divided by.
struct AxisWindows {
  struct Window {
    std::vector<cpu::Pooling::Read> reads;
    std::int64_t divisor = 1;
  };

  // Each result reads the cell in its own place.
  static AxisWindows identity(std::int64_t size);
  static AxisWindows of(const Geometry& geometry, const Geometry::Axis& axis, Builder& build);

  std::int64_t source;
  std::int64_t taps = 1;
  std::vector<Window> windows{};
};

// Pools `x`, which has windows for each of its axes but `channel_axis`.
int pool(Builder& build, int x, int channel_axis, const std::vector<AxisWindows>& axes,
         cpu::Pooling pooling);

}  // namespace elf
