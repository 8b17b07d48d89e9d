#pragma once

#include <cstdint>

// Dense products of a small matrix and long vectors.
namespace elf::cpu {

// out[r] = Σ mix[r][d] · in[d] over vectors of `length` floats, a multiple of 8. The rows of
// each matrix lie its stride apart.
void mix_vectors(const float* mix, std::int64_t mix_stride, int rows, int depth, const float* in,
                 std::int64_t in_stride, float* out, std::int64_t out_stride, int length);

// Element [r][c] is data[r * row_stride + c * column_stride].
template <class Float>
struct Matrix {
  Float* data;
  int rows;
  int columns;
  std::int64_t row_stride;
  std::int64_t column_stride;
};

// These take vectors of a multiple of 16 floats, all `stride` apart. The first is out[r] += Σ
// mix[r][c] · in[c], and the second sums[r][c] += left[r] · right[c].
void add_mixed_vectors(const Matrix<const float>& mix, const float* in, float* out,
                       std::int64_t stride, int length);
void add_dot_products(const Matrix<float>& sums, const float* left, const float* right,
                      std::int64_t stride, int length);

}  // namespace elf::cpu
