#include "kernels/cpu/vector_products.h"

#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/vector_products.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace elf::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

void mix_columns(const Matrix<const float>& mix, const float* in, int64_t in_stride, float* out,
                 int64_t out_stride, int length, bool add) {
  int column = 0;
  const auto take = [&]<int Width, int Count>() HWY_ATTR {
    for (; column + Count * Width <= length; column += Count * Width) {
      for_each_tile<Width>(DenseJob<Width, Count>{mix.data, mix.row_stride, mix.column_stride,
                                                  in + column, in_stride, mix.columns, out + column,
                                                  out_stride, add, Width, Width},
                           mix.rows);
    }
  };
  if constexpr (kWantsTwins<16>) take.template operator()<16, 2>();
  take.template operator()<16, 1>();
  take.template operator()<8, 1>();
}

void mix_vectors(const float* mix, int64_t mix_stride, int rows, int depth, const float* in,
                 int64_t in_stride, float* out, int64_t out_stride, int length) {
  mix_columns({mix, rows, depth, mix_stride, 1}, in, in_stride, out, out_stride, length, false);
}

void add_mixed_vectors(const Matrix<const float>& mix, const float* in, float* out, int64_t stride,
                       int length) {
  mix_columns(mix, in, stride, out, stride, length, true);
}

// The dot products of some left vectors with `Columns` right ones.
template <int Columns>
struct DotJob {
  Matrix<float> sums;
  const float* left;
  const float* right;
  int64_t stride;
  int length;

  template <int Rows>
  HWY_INLINE void run(int row) const {
    const hn::CappedTag<float, 16> d;
    hn::Vec<decltype(d)> tile[Rows * Columns];
    ELF_UNROLL for (int n = 0; n < Rows * Columns; ++n) tile[n] = hn::Zero(d);
    for (int64_t at = 0; at < length; at += hn::MaxLanes(d)) {
      hn::Vec<decltype(d)> others[Columns];
      ELF_UNROLL for (int c = 0; c < Columns; ++c) others[c] =
          hn::LoadU(d, right + c * stride + at);
      ELF_UNROLL for (int r = 0; r < Rows; ++r) {
        const auto own = hn::LoadU(d, left + (row + r) * stride + at);
        ELF_UNROLL for (int c = 0; c < Columns; ++c) {
          tile[r * Columns + c] = hn::MulAdd(own, others[c], tile[r * Columns + c]);
        }
      }
    }
    ELF_UNROLL for (int n = 0; n < Rows * Columns; ++n) {
      sums.data[(row + n / Columns) * sums.row_stride + n % Columns * sums.column_stride] +=
          hn::GetLane(hn::SumOfLanes(d, tile[n]));
    }
  }
};

// Takes the columns in tiles, and each tile's rows in tiles of four.
struct DotColumnsJob {
  DotJob<1> all;

  template <int Columns>
  HWY_INLINE void run(int column) const {
    Matrix<float> sums = all.sums;
    sums.data += column * sums.column_stride;
    run_tiles<4>(
        DotJob<Columns>{sums, all.left, all.right + column * all.stride, all.stride, all.length}, 0,
        sums.rows, (sums.rows + 3) / 4);
  }
};

void add_dot_products(const Matrix<float>& sums, const float* left, const float* right,
                      int64_t stride, int length) {
  run_tiles<3>(DotColumnsJob{{sums, left, right, stride, length}}, 0, sums.columns,
               (sums.columns + 2) / 3);
}

}  // namespace
}  // namespace elf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace elf::cpu {

HWY_EXPORT(mix_vectors);
HWY_EXPORT(add_mixed_vectors);
HWY_EXPORT(add_dot_products);

void mix_vectors(const float* mix, std::int64_t mix_stride, int rows, int depth, const float* in,
                 std::int64_t in_stride, float* out, std::int64_t out_stride, int length) {
  HWY_DYNAMIC_DISPATCH(mix_vectors)(mix, mix_stride, rows, depth, in, in_stride, out, out_stride,
                                    length);
}

void add_mixed_vectors(const Matrix<const float>& mix, const float* in, float* out,
                       std::int64_t stride, int length) {
  HWY_DYNAMIC_DISPATCH(add_mixed_vectors)(mix, in, out, stride, length);
}

void add_dot_products(const Matrix<float>& sums, const float* left, const float* right,
                      std::int64_t stride, int length) {
  HWY_DYNAMIC_DISPATCH(add_dot_products)(sums, left, right, stride, length);
}

}  // namespace elf::cpu
#endif
