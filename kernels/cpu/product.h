#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "kernels/layout.h"
#include "kernels/stencil.h"

// Block-sparse products on row-major activations. Each sum runs in one order whatever the number
// of rows or parts, so a row's result depends on neither its batch nor the threads.
namespace elf::cpu {

// One of several nearly equal shares of a call's work, which may run side by side.
struct Part {
  std::int64_t begin(std::int64_t total) const { return total * index / count; }
  std::int64_t end(std::int64_t total) const { return total * (index + 1) / count; }

  std::int64_t index = 0;
  std::int64_t count = 1;
};

// Rows handled between two passes over the weights. Their activations stay in cache meanwhile.
inline constexpr std::int64_t kChunkRows = 48;

// Calls body(first, count) on nearly equal chunks, in whole tiles of six rows.
template <class Body>
void for_each_chunk(std::int64_t rows, const Body& body) {
  std::int64_t first = 0;
  for (std::int64_t chunks = (rows + kChunkRows - 1) / kChunkRows; first < rows; --chunks) {
    const std::int64_t left = rows - first;
    const std::int64_t count = std::min(((left + chunks - 1) / chunks + 5) / 6 * 6, left);
    body(first, count);
    first += count;
  }
}

// y[rows][outputs] = x[rows][inputs] · W + bias, which may be null. With the transposed layout and
// weights, this is the input gradient.
void multiply(const Layout& layout, const float* weights, const float* bias, const float* x,
              float* y, std::int64_t rows, Part part = {});

// Some rows of the input, and the row of the output that goes with each.
struct RowList {
  const std::int64_t* inputs;
  const std::int64_t* outputs;
  std::int64_t count;
};

// The sum of one product for each of the `live` taps of [blocks][taps][block][block], on up to
// kChunkRows rows.
void multiply_taps(const Layout& layout, const float* filters, std::int64_t taps,
                   std::span<const Tap> live, const float* x, float* y, const RowList& rows);

}  // namespace elf::cpu
