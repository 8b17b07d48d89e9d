#pragma once

#include <cstdint>

#include "kernels/layout.h"

// Block-sparse products on row-major activations. Each sum runs in one order whatever the number
// of rows, so a row's result does not depend on its batch.
namespace elf::cpu {

// y[rows][outputs] = x[rows][inputs] · W. With the transposed layout and weights, this is the
// input gradient.
void multiply(const Layout& layout, const float* weights, const float* x, float* y,
              std::int64_t rows);

// dW += xᵀ · dy, for the stored blocks.
void add_weight_gradient(const Layout& layout, const float* x, const float* dy, float* dw,
                         std::int64_t rows);

// out[r] = Σ mix[r][d] · in[d] over vectors of `length` floats, a multiple of 16, which lie
// `in_stride` and `out_stride` apart.
void mix_vectors(const float* mix, int rows, int depth, const float* in, std::int64_t in_stride,
                 float* out, std::int64_t out_stride, int length);

// Element [r][c] is data[r * row_stride + c * column_stride].
template <class Float>
struct Matrix {
  Float* data;
  int rows;
  int columns;
  std::int64_t row_stride;
  std::int64_t column_stride;
};

// These take vectors as `mix_vectors` does, all `stride` apart. The first is out[r] += Σ mix[r][c]
// · in[c], and the second sums[r][c] += left[r] · right[c].
void add_mixed_vectors(const Matrix<const float>& mix, const float* in, float* out,
                       std::int64_t stride, int length);
void add_dot_products(const Matrix<float>& sums, const float* left, const float* right,
                      std::int64_t stride, int length);

}  // namespace elf::cpu
