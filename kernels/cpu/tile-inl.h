// The register tile of every product. Highway includes this file once for each instruction set.
#if defined(ELF_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ELF_TILE_INL
#undef ELF_TILE_INL
#else
#define ELF_TILE_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>

#include "kernels/cpu/targets.h"
#include "kernels/layout.h"

HWY_BEFORE_NAMESPACE();
namespace elf::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <int Width>
constexpr int kVectorsIn = Width / hn::MaxLanes(hn::CappedTag<float, Width>());

// Twelve sums hide the latency of two multiply-add units and leave registers for the operands.
// With one vector a row, eight rows are as many as fit one set of the cache.
template <int Width>
constexpr int kMaxRows = std::clamp(12 / kVectorsIn<Width>, 1, 8);

// Where a tile is one vector wide, each multiply-add takes a load, unless a twin tile on the same
// inputs shares it. Twins go in pairs, and the last three of an odd number together.
template <int Width>
constexpr bool kWantsTwins = Width == 16 && kVectorsIn<Width> == 1;

HWY_INLINE bool have_equal_inputs(std::span<const Layout::Cell> a,
                                  std::span<const Layout::Cell> b) {
  return std::ranges::equal(a, b, {}, &Layout::Cell::input, &Layout::Cell::input);
}

// Rows × Width sums, held in registers.
template <int Rows, int Width>
class Tile {
 public:
  HWY_INLINE void clear() {
    ELF_UNROLL for (int n = 0; n < Rows * kVectors; ++n) sums_[n] = hn::Zero(D());
  }

  HWY_INLINE void fill_rows(const float* row) {
    ELF_UNROLL for (int n = 0; n < Rows * kVectors; ++n) {
      sums_[n] = hn::LoadU(D(), row + n % kVectors * kLanes);
    }
  }

  // Adds the outer product of column(0), column(1), ... and a row.
  template <class Column>
  HWY_INLINE void add_outer(const Column& column, const float* row) {
    hn::Vec<D> right[kVectors];
    ELF_UNROLL for (int v = 0; v < kVectors; ++v) right[v] = hn::LoadU(D(), row + v * kLanes);
    ELF_UNROLL for (int r = 0; r < Rows; ++r) {
      const auto left = hn::Set(D(), column(r));
      ELF_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums_[r * kVectors + v] = hn::MulAdd(left, right[v], sums_[r * kVectors + v]);
      }
    }
  }

  // row(r) is where row r goes.
  template <class Row>
  HWY_INLINE void store(const Row& row, bool add) const {
    add ? store<true>(row) : store<false>(row);
  }

  template <bool Add, class Row>
  HWY_INLINE void store(const Row& row) const {
    ELF_UNROLL for (int r = 0; r < Rows; ++r) {
      float* to = row(r);
      ELF_UNROLL for (int v = 0; v < kVectors; ++v, to += kLanes) {
        const auto sum = sums_[r * kVectors + v];
        hn::StoreU(Add ? hn::Add(hn::LoadU(D(), to), sum) : sum, D(), to);
      }
    }
  }

 private:
  using D = hn::CappedTag<float, Width>;
  static constexpr int kVectors = kVectorsIn<Width>;
  static constexpr std::int64_t kLanes = Width / kVectors;
  hn::Vec<D> sums_[Rows * kVectors];
};

// Inlined beside the other heights, a tile loses its pointers to the stack, and a quarter of its
// speed.
template <int Rows, class Job>
HWY_NOINLINE void run_equal_tiles(const Job& job, int first, int end) {
  for (; first != end; first += Rows) job.template run<Rows>(first);
}

// Runs `job.run<Rows>(first_row)` over `count` rows, in `tiles` tiles of nearly equal height: a
// short last tile would be bound by latency.
template <int Rows, class Job>
HWY_INLINE void run_tiles(const Job& job, int first, int count, int tiles) {
  const int tall = std::max(count - (Rows - 1) * tiles, 0);
  if (tall > 0) run_equal_tiles<Rows>(job, first, first + tall * Rows);
  if constexpr (Rows > 1) {
    if (tall < tiles)
      run_tiles<Rows - 1>(job, first + tall * Rows, count - tall * Rows, tiles - tall);
  }
}

template <int Width, class Job>
HWY_INLINE void for_each_tile(const Job& job, int rows) {
  constexpr int kRows = kMaxRows<Width>;
  run_tiles<kRows>(job, 0, rows, (rows + kRows - 1) / kRows);
}

// `Width` columns of a dense product, with any strides, and perhaps as many more beside them.
template <int Width, int Count = 1>
struct DenseJob {
  const float* a;
  std::int64_t a_row_stride;
  std::int64_t a_depth_stride;
  const float* b;
  std::int64_t b_stride;
  std::int64_t depth;
  float* out;
  std::int64_t out_stride;
  bool add;
  std::int64_t b_apart = 0;  // From the first columns to the next.
  std::int64_t out_apart = 0;

  template <int Rows>
  HWY_INLINE void run(int row) const {
    Tile<Rows, Width> tiles[Count];
    ELF_UNROLL for (auto& tile : tiles) tile.clear();
    const float* column = a + row * a_row_stride;
    for (std::int64_t n = 0; n < depth; ++n) {
      ELF_UNROLL for (int t = 0; t < Count; ++t) {
        tiles[t].add_outer([&](int r) { return column[n * a_depth_stride + r * a_row_stride]; },
                           b + t * b_apart + n * b_stride);
      }
    }
    ELF_UNROLL for (int t = 0; t < Count; ++t) {
      tiles[t].store([&](int r) { return out + t * out_apart + (row + r) * out_stride; }, add);
    }
  }
};

}  // namespace elf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
