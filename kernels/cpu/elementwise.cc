#include "kernels/cpu/elementwise.h"

#include <algorithm>

#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/elementwise.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace elf::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

void apply_epilogue(Epilogue epilogue, Extent extent, const float* x, float* y) {
  for_each_element(epilogue.classes, extent, [=](auto d, int64_t parameter, int64_t at) HWY_ATTR {
    hn::StoreU(finish(d, epilogue, hn::LoadU(d, x + at), parameter, at), d, y + at);
  });
}

void apply_epilogue_at(Epilogue epilogue, int64_t cells, int64_t channels,
                       std::span<const int64_t> listed, float* y) {
  for (const int64_t cell : listed) {
    const int64_t parameters = epilogue.classes != nullptr ? epilogue.classes[cell % cells] : 0;
    for_each_vector(channels, [=](auto d, int64_t channel) HWY_ATTR {
      const int64_t at = cell * channels + channel;
      hn::StoreU(finish(d, epilogue, hn::LoadU(d, y + at), parameters * channels + channel, at), d,
                 y + at);
    });
  }
}

void clear_padding(Extent extent, int64_t used, float* y) {
  const hn::CappedTag<float, 8> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  for (int64_t first = used / kLanes * kLanes; first < extent.channels; first += kLanes) {
    const auto kept = hn::FirstN(d, std::max<int64_t>(used - first, 0));
    for (int64_t cell = 0; cell < extent.boards * extent.cells; ++cell) {
      float* at = y + cell * extent.channels + first;
      hn::StoreU(hn::IfThenElseZero(kept, hn::LoadU(d, at)), d, at);
    }
  }
}

void add_affine_gradient(const std::int32_t* classes, Extent extent, const float* x,
                         const float* dy, float* dgain, float* dbias) {
  for_each_element(classes, extent, [=](auto d, int64_t parameter, int64_t at) HWY_ATTR {
    const auto gradient = hn::LoadU(d, dy + at);
    hn::StoreU(hn::MulAdd(gradient, hn::LoadU(d, x + at), hn::LoadU(d, dgain + parameter)), d,
               dgain + parameter);
    hn::StoreU(hn::Add(gradient, hn::LoadU(d, dbias + parameter)), d, dbias + parameter);
  });
}

#if HWY_TARGET != HWY_SCALAR
// Four columns of as many rows as a vector has lanes. Each half of a vector takes four rows.
template <class D>
HWY_INLINE void transpose_patch(D d, const float* in, int64_t from_stride, float* out,
                                int64_t to_stride) {
  const hn::Full128<float> half;
  hn::Vec<D> v[4];
  ELF_UNROLL for (int i = 0; i < 4; ++i) {
    const auto low = hn::LoadU(half, in + i * from_stride);
    if constexpr (hn::MaxLanes(D()) == 8) {
      v[i] = hn::Combine(d, hn::LoadU(half, in + (i + 4) * from_stride), low);
    } else {
      v[i] = low;
    }
  }
  const auto low_even = hn::InterleaveLower(d, v[0], v[2]);
  const auto low_odd = hn::InterleaveLower(d, v[1], v[3]);
  const auto high_even = hn::InterleaveUpper(d, v[0], v[2]);
  const auto high_odd = hn::InterleaveUpper(d, v[1], v[3]);
  hn::StoreU(hn::InterleaveLower(d, low_even, low_odd), d, out);
  hn::StoreU(hn::InterleaveUpper(d, low_even, low_odd), d, out + to_stride);
  hn::StoreU(hn::InterleaveLower(d, high_even, high_odd), d, out + 2 * to_stride);
  hn::StoreU(hn::InterleaveUpper(d, high_even, high_odd), d, out + 3 * to_stride);
}

// The last patches overlap those before them. Squares of 16 use up each line of both matrices
// while it is in cache, whatever the strides.
template <class D>
HWY_INLINE void transpose_patches(D d, const float* from, int64_t from_stride, int64_t rows,
                                  int64_t columns, float* to, int64_t to_stride) {
  constexpr int64_t kRows = hn::MaxLanes(D());
  const auto square = [&](int64_t top, int64_t left) HWY_ATTR {
    for (int64_t j = left; j < std::min(left + 16, columns); j += 4) {
      for (int64_t i = top; i < std::min(top + 16, rows); i += kRows) {
        const int64_t row = std::min(i, rows - kRows);
        const int64_t column = std::min(j, columns - 4);
        transpose_patch(d, from + row * from_stride + column, from_stride,
                        to + column * to_stride + row, to_stride);
      }
    }
  };
  for (int64_t outer = 0; outer < std::max(rows, columns); outer += 16) {
    for (int64_t inner = 0; inner < std::min(rows, columns); inner += 16) {
      rows > columns ? square(outer, inner) : square(inner, outer);
    }
  }
}
#endif

void transpose(const float* from, int64_t from_stride, int64_t rows, int64_t columns, float* to,
               int64_t to_stride) {
#if HWY_TARGET != HWY_SCALAR
  if (rows >= 8 && columns >= 4) {
    return transpose_patches(hn::CappedTag<float, 8>(), from, from_stride, rows, columns, to,
                             to_stride);
  }
  if (rows >= 4 && columns >= 4) {
    return transpose_patches(hn::Full128<float>(), from, from_stride, rows, columns, to, to_stride);
  }
#endif
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      to[column * to_stride + row] = from[row * from_stride + column];
    }
  }
}

void transpose_each(const float* from, int64_t count, int64_t rows, int64_t columns, float* to) {
  const int64_t size = rows * columns;
#if HWY_TARGET != HWY_SCALAR
  // Blocks of weights are small, and need none of the care for edges and the cache.
  if (rows == columns && rows % 8 == 0 && rows <= 64) {
    const hn::CappedTag<float, 8> d;
    for (const float* const end = from + count * size; from != end; from += size, to += size) {
      for (int64_t j = 0; j < rows; j += 4) {
        for (int64_t i = 0; i < rows; i += hn::MaxLanes(d)) {
          transpose_patch(d, from + i * rows + j, rows, to + j * rows + i, rows);
        }
      }
    }
    return;
  }
#endif
  for (int64_t start = 0; start < count * size; start += size) {
    transpose(from + start, columns, rows, columns, to + start, rows);
  }
}

}  // namespace
}  // namespace elf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace elf::cpu {

HWY_EXPORT(apply_epilogue);
HWY_EXPORT(apply_epilogue_at);
HWY_EXPORT(add_affine_gradient);
HWY_EXPORT(clear_padding);
HWY_EXPORT(transpose);
HWY_EXPORT(transpose_each);

void apply_epilogue(const Epilogue& epilogue, const Extent& extent, const float* x, float* y) {
  if (x == y && epilogue.is_empty()) return;
  HWY_DYNAMIC_DISPATCH(apply_epilogue)(epilogue, extent, x, y);
}

void apply_epilogue_at(const Epilogue& epilogue, std::int64_t cells, std::int64_t channels,
                       std::span<const std::int64_t> listed, float* y) {
  if (epilogue.is_empty()) return;
  HWY_DYNAMIC_DISPATCH(apply_epilogue_at)(epilogue, cells, channels, listed, y);
}

void clear_padding(const Extent& extent, std::int64_t used, float* y) {
  if (used < extent.channels) HWY_DYNAMIC_DISPATCH(clear_padding)(extent, used, y);
}

void add_affine_gradient(const std::int32_t* classes, const Extent& extent, const float* x,
                         const float* dy, float* dgain, float* dbias) {
  HWY_DYNAMIC_DISPATCH(add_affine_gradient)(classes, extent, x, dy, dgain, dbias);
}

void transpose(const float* from, std::int64_t from_stride, std::int64_t rows, std::int64_t columns,
               float* to, std::int64_t to_stride) {
  HWY_DYNAMIC_DISPATCH(transpose)(from, from_stride, rows, columns, to, to_stride);
}

void transpose_each(const float* from, std::int64_t count, std::int64_t rows, std::int64_t columns,
                    float* to) {
  HWY_DYNAMIC_DISPATCH(transpose_each)(from, count, rows, columns, to);
}

}  // namespace elf::cpu
#endif
