#include "kernels/cpu/winograd.h"

#include <algorithm>
#include <array>
#include <limits>
#include <span>

#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/winograd.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/epilogue-inl.h"
#include "kernels/cpu/winograd_formulas-inl.h"

HWY_BEFORE_NAMESPACE();
namespace elf::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

// Applies one formula down the columns and another along the rows.
template <class Down, class Across, class D, class Load, class Store>
HWY_INLINE void transform(D d, const Load& load, const Store& store) {
  hn::Vec<D> middle[Down::kOut][Across::kIn];
  ELF_UNROLL for (int j = 0; j < Across::kIn; ++j) {
    hn::Vec<D> in[Down::kIn];
    hn::Vec<D> out[Down::kOut];
    ELF_UNROLL for (int i = 0; i < Down::kIn; ++i) in[i] = load(i, j);
    Down::apply(d, in, out);
    ELF_UNROLL for (int i = 0; i < Down::kOut; ++i) middle[i][j] = out[i];
  }
  ELF_UNROLL for (int i = 0; i < Down::kOut; ++i) {
    hn::Vec<D> out[Across::kOut];
    Across::apply(d, middle[i], out);
    ELF_UNROLL for (int j = 0; j < Across::kOut; ++j) store(i, j, out[j]);
  }
}

// Walks the tiles of a run, keeping the place of each one's first output.
struct Cursor {
  Cursor(const Tiling& tiling, int64_t tile)
      : board(tile / tiling.tiles()),
        top(tile % tiling.tiles() / tiling.across * tiling.tile_height),
        left(tile % tiling.across * tiling.tile_width) {}

  void advance(const Tiling& tiling) {
    left += tiling.tile_width;
    if (left < tiling.result.width) return;
    left = 0;
    top += tiling.tile_height;
    if (top < tiling.result.height) return;
    top = 0;
    ++board;
  }

  int64_t board;
  int64_t top;
  int64_t left;
};

// Calls body(i, j, cell) for a patch of a board. The cell's index is negative off the board.
template <int Rows, int Columns, class Body>
HWY_INLINE void for_each_cell(Tiling::Board board, int64_t top, int64_t left, const Body& body) {
  constexpr int64_t kOff = std::numeric_limits<int64_t>::min() / 2;
  int64_t columns[Columns];
  ELF_UNROLL for (int j = 0; j < Columns; ++j) {
    columns[j] = left + j >= 0 && left + j < board.width ? left + j : kOff;
  }
  ELF_UNROLL for (int i = 0; i < Rows; ++i) {
    const int64_t row = top + i >= 0 && top + i < board.height ? (top + i) * board.width : kOff;
    ELF_UNROLL for (int j = 0; j < Columns; ++j) body(i, j, row + columns[j]);
  }
}

// From boards to the transformed space.
template <template <int> class Formula>
struct Gather {
  const float* boards;
  Tiling::Board size;
  int top_margin = 0;  // How far before its tile a patch starts.
  int left_margin = 0;

  template <int H, int W, class D>
  void run(D d, const Tiling tiling, const TileRun run) const {
    using Down = Formula<H>;
    using Across = Formula<W>;
    thread_local std::vector<float> zeros;
    zeros.resize(run.channels);
    const float* const padding = zeros.data();
    Cursor at(tiling, run.first);
    for (int64_t tile = 0; tile < run.count; ++tile, at.advance(tiling)) {
      const float* cells[Down::kIn][Across::kIn];
      const float* const board = boards + at.board * size.height * size.width * run.channels;
      for_each_cell<Down::kIn, Across::kIn>(
          size, at.top - top_margin, at.left - left_margin, [&](int i, int j, int64_t cell) {
            cells[i][j] = cell < 0 ? padding : board + cell * run.channels;
          });
      for (int64_t channel = 0; channel < run.channels; channel += hn::MaxLanes(d)) {
        float* out = run.data + tile * run.channels + channel;
        transform<Down, Across>(
            d, [&](int i, int j) HWY_ATTR { return hn::LoadU(d, cells[i][j] + channel); },
            [&](int, int, auto value) HWY_ATTR {
              hn::StoreU(value, d, out);
              out += run.point_stride;
            });
      }
    }
  }
};

// From the transformed space to boards, through the epilogue.
struct Scatter {
  Epilogue epilogue;
  float* boards;

  template <int H, int W, class D>
  void run(D d, const Tiling tiling, const TileRun run) const {
    const Epilogue after = epilogue;  // Copies, which no store can alias.
    float* const y = boards;
    Cursor at(tiling, run.first);
    for (int64_t tile = 0; tile < run.count; ++tile, at.advance(tiling)) {
      int64_t elements[H][W];  // Negative past the board's edge.
      int64_t parameters[H][W];
      const int64_t start = at.board * tiling.result.height * tiling.result.width;
      for_each_cell<H, W>(tiling.result, at.top, at.left, [&](int i, int j, int64_t cell) {
        elements[i][j] = cell < 0 ? -1 : (start + cell) * run.channels;
        parameters[i][j] = class_offset(after.classes, std::max<int64_t>(cell, 0), run.channels);
      });
      for (int64_t channel = 0; channel < run.channels; channel += hn::MaxLanes(d)) {
        const float* in = run.data + tile * run.channels + channel;
        transform<OutputFormula<H>, OutputFormula<W>>(
            d,
            [&](int i, int j)
                HWY_ATTR { return hn::LoadU(d, in + (i * (W + 2) + j) * run.point_stride); },
            [&](int i, int j, auto value) HWY_ATTR {
              if (elements[i][j] < 0) return;
              const int64_t element = elements[i][j] + channel;
              hn::StoreU(finish(d, after, value, parameters[i][j] + channel, element), d,
                         y + element);
            });
      }
    }
  }
};

// Picks the instantiation for the tile's size, and the widest vector that divides the channels.
template <int H = 2, int W = 2, class Job>
void dispatch(const Job& job, const Tiling& tiling, const TileRun& run) {
  if constexpr (H < Tiling::kLargestTile) {
    if (tiling.tile_height > H) return dispatch<H + 1, W>(job, tiling, run);
  }
  if constexpr (W < Tiling::kLargestTile) {
    if (tiling.tile_width > W) return dispatch<H, W + 1>(job, tiling, run);
  }
  if (run.channels % 16 == 0)
    return job.template run<H, W>(hn::CappedTag<float, 16>(), tiling, run);
  job.template run<H, W>(hn::CappedTag<float, 8>(), tiling, run);
}

void transform_inputs(const Tiling& tiling, const float* x, const TileRun& run) {
  const auto margin = [&](int Tiling::Board::* side) {
    return (tiling.result.*side - tiling.source.*side) / 2 + 1;
  };
  dispatch(Gather<InputFormula>{x, tiling.source, margin(&Tiling::Board::height),
                                margin(&Tiling::Board::width)},
           tiling, run);
}

void transform_outputs(const Tiling& tiling, const TileRun& run, const Epilogue& epilogue,
                       float* y) {
  dispatch(Scatter{epilogue, y}, tiling, run);
}

void transform_output_gradients(const Tiling& tiling, const float* dy, const TileRun& run) {
  dispatch(Gather<GradientFormula>{dy, tiling.result}, tiling, run);
}

}  // namespace
}  // namespace elf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace elf::cpu {
namespace {

int tiles_along(int size, int tile) { return (size + tile - 1) / tile; }

// A tile of 5 has dearer transforms and more weights, so it must save a tenth of the products.
int best_tile(int size) {
  return std::ranges::min({2, 3, 4, 5}, {}, [size](int tile) {
    return tiles_along(size, tile) * (tile + 2) * (tile == 5 ? 11 : 10);
  });
}

// The weight of each filter tap at each of the m + 2 points: p^tap / Π (p - q) over the others.
std::vector<std::array<double, 3>> filter_weights(int m) {
  constexpr std::array<double, 6> kPoints = {0, 1, -1, 2, -2, 0.5};
  const std::span points = std::span(kPoints).first(m + 1);
  std::vector<std::array<double, 3>> weights;
  for (const double p : points) {
    double product = 1;
    for (const double q : points) product *= q == p ? 1 : p - q;
    weights.push_back({1 / product, p / product, p * p / product});
  }
  weights.push_back({0, 0, 1});  // At infinity.
  return weights;
}

}  // namespace

bool Tiling::suits(const Geometry& geometry) {
  return geometry.axes.size() == 2 && std::ranges::all_of(geometry.axes, [](const auto& axis) {
           return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1 && axis.padding <= 2;
         });
}

Tiling::Tiling(const Geometry& geometry)
    : source{geometry.axes[0].source, geometry.axes[1].source},
      result{geometry.axes[0].result, geometry.axes[1].result},
      flipped(geometry.transposed),
      tile_height(best_tile(result.height)),
      tile_width(best_tile(result.width)),
      down(tiles_along(result.height, tile_height)),
      across(tiles_along(result.width, tile_width)) {}

std::vector<float> Tiling::filter_transform() const {
  std::vector<float> matrix;
  const auto columns = filter_weights(tile_width);
  for (const auto& row : filter_weights(tile_height)) {
    for (const auto& column : columns) {
      for (int stored = 0; stored < 9; ++stored) {
        const int tap = flipped ? 8 - stored : stored;
        matrix.push_back(static_cast<float>(row[tap / 3] * column[tap % 3]));
      }
    }
  }
  return matrix;
}

HWY_EXPORT(transform_inputs);
HWY_EXPORT(transform_outputs);
HWY_EXPORT(transform_output_gradients);

void transform_inputs(const Tiling& tiling, const float* x, const TileRun& run) {
  HWY_DYNAMIC_DISPATCH(transform_inputs)(tiling, x, run);
}

void transform_outputs(const Tiling& tiling, const TileRun& run, const Epilogue& epilogue,
                       float* y) {
  HWY_DYNAMIC_DISPATCH(transform_outputs)(tiling, run, epilogue, y);
}

void transform_output_gradients(const Tiling& tiling, const float* dy, const TileRun& run) {
  HWY_DYNAMIC_DISPATCH(transform_output_gradients)(tiling, dy, run);
}

}  // namespace elf::cpu
#endif
