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

// Calls body(d, parameter, element) for every element, with the indices that `finish` takes.
template <class Body>
HWY_INLINE void for_each_element(const std::int32_t* classes, Extent extent, const Body& body) {
  int64_t start = 0;
  for (int64_t board = 0; board < extent.boards; ++board) {
    for (int64_t cell = 0; cell < extent.cells; ++cell, start += extent.channels) {
      const int64_t parameters = class_offset(classes, cell, extent.channels);
      for_each_vector(extent.channels, [&](auto d, int64_t channel) HWY_ATTR {
        body(d, parameters + channel, start + channel);
      });
    }
  }
}

void apply_epilogue(Epilogue epilogue, Extent extent, const float* x, float* y) {
  for_each_element(epilogue.classes, extent, [=](auto d, int64_t parameter, int64_t at) HWY_ATTR {
    hn::StoreU(finish(d, epilogue, hn::LoadU(d, x + at), parameter, at), d, y + at);
  });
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

void transpose(const float* from, int64_t from_stride, int64_t rows, int64_t columns, float* to,
               int64_t to_stride) {
  int64_t row = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::Full128<float> d;
  for (; row + 4 <= rows; row += 4) {
    const float* in = from + row * from_stride;
    int64_t column = 0;
    for (; column + 4 <= columns; column += 4) {
      hn::Vec<decltype(d)> v[4];
      ELF_UNROLL for (int i = 0; i < 4; ++i) v[i] = hn::LoadU(d, in + i * from_stride + column);
      const auto low_even = hn::InterleaveLower(d, v[0], v[2]);
      const auto low_odd = hn::InterleaveLower(d, v[1], v[3]);
      const auto high_even = hn::InterleaveUpper(d, v[0], v[2]);
      const auto high_odd = hn::InterleaveUpper(d, v[1], v[3]);
      float* out = to + column * to_stride + row;
      hn::StoreU(hn::InterleaveLower(d, low_even, low_odd), d, out);
      hn::StoreU(hn::InterleaveUpper(d, low_even, low_odd), d, out + to_stride);
      hn::StoreU(hn::InterleaveLower(d, high_even, high_odd), d, out + 2 * to_stride);
      hn::StoreU(hn::InterleaveUpper(d, high_even, high_odd), d, out + 3 * to_stride);
    }
    for (; column < columns; ++column) {
      for (int i = 0; i < 4; ++i) to[column * to_stride + row + i] = in[i * from_stride + column];
    }
  }
#endif
  for (; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      to[column * to_stride + row] = from[row * from_stride + column];
    }
  }
}

}  // namespace
}  // namespace elf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace elf::cpu {

HWY_EXPORT(apply_epilogue);
HWY_EXPORT(add_affine_gradient);
HWY_EXPORT(transpose);

void apply_epilogue(const Epilogue& epilogue, const Extent& extent, const float* x, float* y) {
  HWY_DYNAMIC_DISPATCH(apply_epilogue)(epilogue, extent, x, y);
}

void add_affine_gradient(const std::int32_t* classes, const Extent& extent, const float* x,
                         const float* dy, float* dgain, float* dbias) {
  HWY_DYNAMIC_DISPATCH(add_affine_gradient)(classes, extent, x, dy, dgain, dbias);
}

void transpose(const float* from, std::int64_t from_stride, std::int64_t rows, std::int64_t columns,
               float* to, std::int64_t to_stride) {
  HWY_DYNAMIC_DISPATCH(transpose)(from, from_stride, rows, columns, to, to_stride);
}

}  // namespace elf::cpu
#endif
