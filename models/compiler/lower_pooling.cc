// Pooling and reductions.

#include <algorithm>

#include "models/compiler/operands.h"
#include "models/compiler/windows.h"

namespace elf {
namespace {

using std::int64_t;
using Values = std::vector<int>;
using Kind = cpu::Pooling::Kind;

// The cells from `begin` to `end`.
AxisWindows::Window stretch(int64_t begin, int64_t end, bool averages) {
  AxisWindows::Window window{{}, averages ? end - begin : 1};
  for (auto cell = static_cast<std::int32_t>(begin); cell < end; ++cell)
    window.reads.push_back({cell, 0});
  return window;
}

Shape boards_of(const Operands& o, int x, int rank) {
  require(o.build.rank(x) == rank + 2 && o.result().shape.size() == o.build.shape(x).size(),
          "its input is not a batch of boards");
  Operands::require_batch_before(1, o.value("self"));
  return o.build.shape(x);
}

template <Kind Is, int Rank>
Values windowed(const Operands& o) {
  const int x = o.tensor("self");
  const Shape from = boards_of(o, x, Rank);
  const Shape kernel = o.integers("kernel_size");
  Geometry::Settings settings{o.integers("stride"), o.integers("padding")};
  if (settings.stride.empty()) settings.stride = kernel;
  if (!o.is_none("dilation")) settings.dilation = o.integers("dilation");
  require(o.is_none("divisor_override") && !settings.padding.empty(), "it overrides its divisor");
  Geometry geometry = Geometry::of({from.begin() + 2, from.end()}, kernel, settings);

  std::vector<AxisWindows> axes = {AxisWindows::identity(from[0])};
  for (Geometry::Axis& axis : geometry.axes) {
    // The last window may start within the board and end beyond its padding.
    if (o.flag("ceil_mode") && o.result_shape()[axes.size() + 1] > axis.result) ++axis.result;
    std::vector<AxisWindows::Window>& windows =
        axes.emplace_back(AxisWindows::of(geometry, axis, o.build)).windows;
    for (int64_t n = 0; Is == Kind::kSum && n < axis.result; ++n) {
      const int64_t padded =
          std::min<int64_t>(axis.taps, axis.source + 2 * int64_t{axis.padding} - n * axis.stride);
      windows[n].divisor = o.flag("count_include_pad") ? padded : std::ssize(windows[n].reads);
    }
  }
  return {pool(o.build, x, 1, axes, {Is})};
}

template <Kind Is, int Rank>
Values adaptive(const Operands& o) {
  const int x = o.tensor("self");
  const Shape from = boards_of(o, x, Rank);
  const Shape to = o.result_shape();
  std::vector<AxisWindows> axes = {AxisWindows::identity(from[0])};
  for (int axis = 2; axis < Rank + 2; ++axis) {
    o.build.charge(20 * to[axis] + 2 * from[axis]);
    AxisWindows& along = axes.emplace_back(from[axis]);
    for (int64_t n = 0; n < to[axis]; ++n) {
      along.windows.push_back(stretch(n * from[axis] / to[axis],
                                      ((n + 1) * from[axis] + to[axis] - 1) / to[axis],
                                      Is == Kind::kSum));
    }
  }
  return {pool(o.build, x, 1, axes, {Is})};
}

template <Kind Is, bool Averages>
Values reduce(const Operands& o) {
  const int x = o.tensor("self");
  const Shape shape = o.build.shape(x);
  const int rank = o.build.rank(x);
  std::vector<bool> reduced(rank);
  for (const int64_t dim : o.integers("dim"))
    reduced[Operands::row_axis(dim, o.value("self"))] = true;
  // Boards have their channels second, and all else last.
  int channels = rank >= 4 && !reduced[1] ? 1 : rank - 1;
  while (channels >= 0 && reduced[channels]) --channels;
  require(channels >= 0, "it leaves no axis");

  std::vector<AxisWindows> axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (axis == channels) continue;
    o.build.charge(16 * shape[axis]);
    axes.push_back(reduced[axis] ? AxisWindows{shape[axis], 1, {stretch(0, shape[axis], Averages)}}
                                 : AxisWindows::identity(shape[axis]));
  }
  return {o.build.reshape(pool(o.build, x, channels, axes, {Is}), o.result_shape())};
}

}  // namespace

Lowerings pooling_lowerings() {
  using enum cpu::Pooling::Kind;
  return {{"adaptive_avg_pool1d", adaptive<kSum, 1>}, {"adaptive_avg_pool2d", adaptive<kSum, 2>},
          {"adaptive_avg_pool3d", adaptive<kSum, 3>}, {"adaptive_max_pool1d", adaptive<kMax, 1>},
          {"adaptive_max_pool2d", adaptive<kMax, 2>}, {"amax", reduce<kMax, false>},
          {"avg_pool1d", windowed<kSum, 1>},          {"avg_pool2d", windowed<kSum, 2>},
          {"avg_pool3d", windowed<kSum, 3>},          {"max.dim", reduce<kMax, false>},
          {"max_pool1d", windowed<kMax, 1>},          {"max_pool2d", windowed<kMax, 2>},
          {"max_pool3d", windowed<kMax, 3>},          {"mean.dim", reduce<kSum, true>},
          {"sum.dim_IntList", reduce<kSum, false>}};
}

}  // namespace elf
