#include "kernels/cpu/product.h"

#include <algorithm>

#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/product.cc"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace elf::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using std::int64_t;

// Rows handled between two passes over the weights. Their activations stay in cache meanwhile.
constexpr int64_t kChunkRows = 72;

template <int Width>
constexpr int kVectorsIn = Width / hn::MaxLanes(hn::CappedTag<float, Width>());

// Twelve sums hide the latency of two multiply-add units and leave registers for the operands.
// With one vector a row, eight rows are as many as fit one set of the cache.
template <int Width>
constexpr int kMaxRows = std::clamp(12 / kVectorsIn<Width>, 1, 8);

// Rows × Width sums, held in registers.
template <int Rows, int Width>
class Tile {
 public:
  HWY_INLINE void clear() {
    ELF_UNROLL for (int n = 0; n < Rows * kVectors; ++n) sums_[n] = hn::Zero(D());
  }

  // Adds the outer product of a column, whose elements lie `stride` apart, and a row.
  HWY_INLINE void add_outer(const float* column, int64_t stride, const float* row) {
    hn::Vec<D> right[kVectors];
    ELF_UNROLL for (int v = 0; v < kVectors; ++v) right[v] = hn::LoadU(D(), row + v * kLanes);
    ELF_UNROLL for (int r = 0; r < Rows; ++r) {
      const auto left = hn::Set(D(), column[r * stride]);
      ELF_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums_[r * kVectors + v] = hn::MulAdd(left, right[v], sums_[r * kVectors + v]);
      }
    }
  }

  template <bool Add>
  HWY_INLINE void store(float* out, int64_t stride) const {
    ELF_UNROLL for (int r = 0; r < Rows; ++r) {
      ELF_UNROLL for (int v = 0; v < kVectors; ++v) {
        float* to = out + r * stride + v * kLanes;
        const auto sum = sums_[r * kVectors + v];
        hn::StoreU(Add ? hn::Add(hn::LoadU(D(), to), sum) : sum, D(), to);
      }
    }
  }

 private:
  using D = hn::CappedTag<float, Width>;
  static constexpr int kVectors = kVectorsIn<Width>;
  static constexpr int64_t kLanes = Width / kVectors;
  hn::Vec<D> sums_[Rows * kVectors];
};

// Runs `job.run<Rows>(first_row)` over `count` rows, in `tiles` tiles of nearly equal height: a
// short last tile would be bound by latency.
template <int Rows, class Job>
HWY_INLINE void run_tiles(const Job& job, int first, int count, int tiles) {
  for (; count > (Rows - 1) * tiles; first += Rows, count -= Rows, --tiles) {
    job.template run<Rows>(first);
  }
  if constexpr (Rows > 1) {
    if (count > 0) run_tiles<Rows - 1>(job, first, count, tiles);
  }
}

template <int Width, class Job>
HWY_INLINE void for_each_tile(const Job& job, int rows) {
  constexpr int kRows = kMaxRows<Width>;
  run_tiles<kRows>(job, 0, rows, (rows + kRows - 1) / kRows);
}

// `Width` outputs of one segment.
template <int Width>
struct SegmentJob {
  const Layout::Cell* cells;
  int length;
  int64_t block;
  const float* weights;
  const float* x;
  int64_t x_stride;
  float* y;
  int64_t y_stride;
  bool add;
  int64_t fetch_per_row;  // Bytes to prefetch at each step, for each row of a tile.

  template <int Rows>
  HWY_INLINE void run(int row) const {
    Tile<Rows, Width> tile;
    tile.clear();
    const float* w = weights;
    // Weights come from far off. The tiles share the fetching of those that follow the segment's.
    const char* ahead = reinterpret_cast<const char*>(w + length * block * block) +
                        row * fetch_per_row * length * block;
    for (int n = 0; n < length; ++n) {
      const float* in = x + row * x_stride + cells[n].input * block;
      // Not unrolled: the compiler would reorder the body and spill the sums.
      for (const float* const end = in + block; in != end; ++in, w += block) {
        tile.add_outer(in, x_stride, w);
        hwy::Prefetch(ahead);
        ahead += Rows * fetch_per_row;
      }
    }
    if (add) {
      tile.template store<true>(y + row * y_stride, y_stride);
    } else {
      tile.template store<false>(y + row * y_stride, y_stride);
    }
  }
};

// `Width` columns of a dense product, with any strides.
template <int Width, bool Add>
struct DenseJob {
  const float* a;
  int64_t a_row_stride;
  int64_t a_depth_stride;
  const float* b;
  int64_t b_stride;
  int64_t depth;
  float* out;
  int64_t out_stride;

  template <int Rows>
  HWY_INLINE void run(int row) const {
    Tile<Rows, Width> tile;
    tile.clear();
    const float* column = a + row * a_row_stride;
    for (int64_t n = 0; n < depth; ++n) {
      tile.add_outer(column + n * a_depth_stride, a_row_stride, b + n * b_stride);
    }
    tile.template store<Add>(out + row * out_stride, out_stride);
  }
};

template <int Width>
void multiply_chunk(const Layout& layout, const float* weights, const float* x, float* y,
                    int rows) {
  const int64_t block = layout.block();
  const int64_t fetch_per_row = (Width * int64_t{sizeof(float)} + rows - 1) / rows;
  int previous_lock = 0;
  for (const Layout::Segment& segment : layout.segments()) {
    const bool continues = segment.lock != 0 && segment.lock == previous_lock;
    previous_lock = segment.lock;
    for (int64_t column = 0; column < block; column += Width) {
      for_each_tile<Width>(
          SegmentJob<Width>{layout.cells().data() + segment.start, segment.length, block,
                            weights + segment.start * block * block + column, x, layout.inputs(),
                            y + segment.output * block + column, layout.outputs(), continues,
                            fetch_per_row},
          rows);
    }
  }
}

template <int Width>
void weight_gradient_chunk(const Layout& layout, const float* x, const float* dy, float* dw,
                           int rows) {
  const int64_t block = layout.block();
  for (const Layout::Cell& cell : layout.cells()) {
    for (int64_t column = 0; column < block; column += Width) {
      for_each_tile<Width>(DenseJob<Width, true>{x + cell.input * block, 1, layout.inputs(),
                                                 dy + cell.output * block + column,
                                                 layout.outputs(), rows, dw + column, block},
                           layout.block());
    }
    dw += block * block;
  }
}

int chunk_size(int64_t rows_left) { return static_cast<int>(std::min(kChunkRows, rows_left)); }

void multiply(const Layout& layout, const float* weights, const float* x, float* y, int64_t rows) {
  const auto kernel = layout.block() == 8 ? multiply_chunk<8> : multiply_chunk<16>;
  for (int64_t row = 0; row < rows; row += kChunkRows) {
    kernel(layout, weights, x + row * layout.inputs(), y + row * layout.outputs(),
           chunk_size(rows - row));
  }
}

void add_weight_gradient(const Layout& layout, const float* x, const float* dy, float* dw,
                         int64_t rows) {
  const auto kernel = layout.block() == 8 ? weight_gradient_chunk<8> : weight_gradient_chunk<16>;
  for (int64_t row = 0; row < rows; row += kChunkRows) {
    kernel(layout, x + row * layout.inputs(), dy + row * layout.outputs(), dw,
           chunk_size(rows - row));
  }
}

void mix_vectors(const float* mix, int rows, int depth, const float* in, int64_t in_stride,
                 float* out, int64_t out_stride, int length) {
  for (int column = 0; column < length; column += 16) {
    for_each_tile<16>(
        DenseJob<16, false>{mix, depth, 1, in + column, in_stride, depth, out + column, out_stride},
        rows);
  }
}

void add_mixed_vectors(const Matrix<const float>& mix, const float* in, float* out, int64_t stride,
                       int length) {
  for (int column = 0; column < length; column += 16) {
    for_each_tile<16>(DenseJob<16, true>{mix.data, mix.row_stride, mix.column_stride, in + column,
                                         stride, mix.columns, out + column, stride},
                      mix.rows);
  }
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

HWY_EXPORT(multiply);
HWY_EXPORT(add_weight_gradient);
HWY_EXPORT(mix_vectors);
HWY_EXPORT(add_mixed_vectors);
HWY_EXPORT(add_dot_products);

void multiply(const Layout& layout, const float* weights, const float* x, float* y,
              std::int64_t rows) {
  HWY_DYNAMIC_DISPATCH(multiply)(layout, weights, x, y, rows);
}

void add_weight_gradient(const Layout& layout, const float* x, const float* dy, float* dw,
                         std::int64_t rows) {
  HWY_DYNAMIC_DISPATCH(add_weight_gradient)(layout, x, dy, dw, rows);
}

void mix_vectors(const float* mix, int rows, int depth, const float* in, std::int64_t in_stride,
                 float* out, std::int64_t out_stride, int length) {
  HWY_DYNAMIC_DISPATCH(mix_vectors)(mix, rows, depth, in, in_stride, out, out_stride, length);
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
