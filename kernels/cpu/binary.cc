#include "kernels/cpu/binary.h"

#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/binary.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace elf::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

template <class Function>
HWY_INLINE void combine_with(const Binary& binary, Extent extent, const float* a, const float* b,
                             float* y, const Function& function) {
  const hn::CappedTag<float, 8> d;
  const int64_t width = extent.channels;
  for (int64_t board = 0; board < extent.boards; ++board) {
    for (int64_t cell = board * extent.cells; cell < (board + 1) * extent.cells; ++cell) {
      const float* left = a + (binary.one_cell[0] ? board : cell) * width;
      const float* right = b + (binary.one_cell[1] ? board : cell) * width;
      for (int64_t at = 0; at < width; at += hn::MaxLanes(d)) {
        hn::StoreU(function(d, hn::LoadU(d, left + at), hn::LoadU(d, right + at)), d,
                   y + cell * width + at);
      }
    }
  }
}

void combine(Binary binary, Extent extent, const float* a, const float* b, float* y) {
  const auto with = [&](const auto& function)
                        HWY_ATTR { combine_with(binary, extent, a, b, y, function); };
  switch (binary.kind) {
    using enum Binary::Kind;
    case kAdd:
      return with([](auto, auto p, auto q) HWY_ATTR { return hn::Add(p, q); });
    case kSubtract:
      return with([](auto, auto p, auto q) HWY_ATTR { return hn::Sub(p, q); });
    case kMultiply:
      return with([](auto, auto p, auto q) HWY_ATTR { return hn::Mul(p, q); });
    case kDivide:
      return with([](auto, auto p, auto q) HWY_ATTR { return hn::Div(p, q); });
    case kMax:
      return with([](auto, auto p, auto q) HWY_ATTR { return larger(p, q); });
    case kMin:
      return with([](auto, auto p, auto q)
                      HWY_ATTR { return hn::Neg(larger(hn::Neg(p), hn::Neg(q))); });
    case kFill:
      return with([&](auto d, auto p, auto q) HWY_ATTR {
        return hn::IfThenElse(hn::Eq(q, hn::Zero(d)), p, hn::Set(d, binary.fill));
      });
  }
}

}  // namespace
}  // namespace elf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace elf::cpu {

HWY_EXPORT(combine);

void combine(const Binary& binary, const Extent& extent, const float* a, const float* b, float* y) {
  HWY_DYNAMIC_DISPATCH(combine)(binary, extent, a, b, y);
}

}  // namespace elf::cpu
#endif
