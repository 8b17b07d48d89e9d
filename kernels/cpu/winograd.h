#pragma once

#include <cstdint>
#include <vector>

#include "kernels/cpu/elementwise.h"
#include "kernels/geometry.h"

// Winograd's F(m, 3) along each axis of a board. A tile of m outputs reads m + 2 inputs, and in the
// transformed space the 3×3 convolution is one product over channels at each of its points.
namespace elf::cpu {

// How a board is cut into tiles. Each axis takes its cheapest tile size.
struct Tiling {
  static constexpr int kLargestTile = 5;  // Larger ones lose too much precision.

  // Whether it has a 3×3 filter, no stride or dilation, and a padding of at most 2.
  static bool suits(const Geometry& geometry);
  explicit Tiling(const Geometry& geometry);

  int tiles() const { return down * across; }
  int points() const { return (tile_height + 2) * (tile_width + 2); }

  // [points][9]: takes a 3×3 filter to the transformed space.
  std::vector<float> filter_transform() const;

  struct Board {
    int height;
    int width;
  };

  Board source;
  Board result;
  bool flipped;  // A transposed convolution reads its taps backwards.
  int tile_height;
  int tile_width;
  int down;
  int across;
};

// Transformed tiles, as [points][count][channels]. Tiles are numbered through all boards.
struct TileRun {
  std::int64_t first;
  int count;
  int channels;  // A multiple of 8.
  float* data;
  std::int64_t point_stride;
};

// Boards are [boards][height][width][channels].
void transform_inputs(const Tiling& tiling, const float* x, const TileRun& run);
void transform_outputs(const Tiling& tiling, const TileRun& run, const Epilogue& epilogue,
                       float* y);
// The adjoint of the output transform.
void transform_output_gradients(const Tiling& tiling, const float* dy, const TileRun& run);

}  // namespace elf::cpu
