#pragma once

#include <cstdint>
#include <span>

namespace elf::cpu {

// Activations are [boards][cells][channels]. A plain vector is a board of one cell.
struct Extent {
  std::int64_t boards;
  std::int64_t cells;
  std::int64_t channels;
};

// What follows a product: y = relu(gain · x + bias + residual). Bias, batch norm and edge bias all
// fold into the gain and the bias.
struct Epilogue {
  bool is_empty() const { return gain == nullptr && residual == nullptr && !relu; }

  const float* gain = nullptr;            // [classes][channels]; null, like the bias, for none.
  const float* bias = nullptr;            // [classes][channels]
  const std::int32_t* classes = nullptr;  // The class of each cell; null for class 0 throughout.
  const float* residual = nullptr;        // Shaped like y.
  bool relu = false;                      // Lets NaN through.
};

// y may be x.
void apply_epilogue(const Epilogue& epilogue, const Extent& extent, const float* x, float* y);

// In place, on the listed cells, which are numbered through all boards.
void apply_epilogue_at(const Epilogue& epilogue, std::int64_t cells, std::int64_t channels,
                       std::span<const std::int64_t> listed, float* y);

// Zeroes all but the first `used` of each cell's channels, which are a multiple of 8.
void clear_padding(const Extent& extent, std::int64_t used, float* y);

// Adds Σ dy · x to dgain and Σ dy to dbias, both [classes][channels], over the cells of each class.
// Null classes mean class 0 throughout.
void add_affine_gradient(const std::int32_t* classes, const Extent& extent, const float* x,
                         const float* dy, float* dgain, float* dbias);

// to[column][row] = from[row][column]. A stride is the distance between two rows of its matrix.
void transpose(const float* from, std::int64_t from_stride, std::int64_t rows, std::int64_t columns,
               float* to, std::int64_t to_stride);
// The same for `count` dense matrices.
void transpose_each(const float* from, std::int64_t count, std::int64_t rows, std::int64_t columns,
                    float* to);

}  // namespace elf::cpu
