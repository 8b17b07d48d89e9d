#include "models/compiler/windows.h"

namespace elf {
namespace {

using std::int64_t;

// Adds the windows that continue `outer` along the remaining axes.
void add_windows(const AxisWindows::Window& outer, std::span<const AxisWindows> axes,
                 cpu::Pooling& pooling) {
  if (axes.empty()) {
    pooling.windows.push_back(
        {static_cast<std::int32_t>(outer.reads.size()), 1 / static_cast<float>(outer.divisor)});
    pooling.reads.insert(pooling.reads.end(), outer.reads.begin(), outer.reads.end());
    return;
  }
  AxisWindows::Window both;
  for (const AxisWindows::Window& inner : axes[0].windows) {
    both.reads.clear();
    both.divisor = outer.divisor * inner.divisor;
    for (const cpu::Pooling::Read a : outer.reads) {
      for (const cpu::Pooling::Read b : inner.reads) {
        both.reads.push_back({static_cast<std::int32_t>(a.cell * axes[0].source + b.cell),
                              static_cast<std::int32_t>(a.tap * axes[0].taps + b.tap)});
      }
    }
    add_windows(both, axes.subspan(1), pooling);
  }
}

}  // namespace

AxisWindows AxisWindows::identity(int64_t size) {
  AxisWindows axis{size};
  for (std::int32_t cell = 0; cell < size; ++cell) axis.windows.push_back({{{cell, 0}}});
  return axis;
}

AxisWindows AxisWindows::of(const Geometry& geometry, const Geometry::Axis& axis, Builder& build) {
  build.charge(int64_t{axis.result} * (2 * axis.taps + 16));
  AxisWindows along{axis.source, axis.taps, std::vector<Window>(axis.result)};
  for (int position = 0; position < axis.result; ++position) {
    for (int tap = 0; tap < axis.taps; ++tap) {
      const int cell = geometry.read(axis, position, tap);
      if (cell >= 0) along.windows[position].reads.push_back({cell, tap});
    }
  }
  return along;
}

int pool(Builder& build, int x, int channel_axis, const std::vector<AxisWindows>& axes,
         cpu::Pooling pooling) {
  Shape shape;
  Shape reads;
  for (const AxisWindows& axis : axes) {
    shape.push_back(std::ssize(axis.windows));
    reads.push_back(0);
    for (const auto& window : axis.windows)
      reads.back() += std::max<int64_t>(std::ssize(window.reads), 1);
  }
  build.charge(4 * element_count(reads));
  add_windows({{{0, 0}}}, axes, pooling);
  shape.insert(shape.begin() + channel_axis, build.shape(x)[channel_axis]);
  return build.emit(std::move(pooling), {x}, shape, channel_axis);
}

}  // namespace elf
