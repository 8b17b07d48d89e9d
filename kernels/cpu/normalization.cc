#include "kernels/cpu/normalization.h"

#include <cmath>

#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/normalization.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/exponential-inl.h"

HWY_BEFORE_NAMESPACE();
namespace elf::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

constexpr hn::CappedTag<float, 8> kD;
constexpr int64_t kLanes = hn::MaxLanes(kD);

// Calls body(offset, mask) over `cells` runs of `width` floats.
template <class Body>
HWY_INLINE void for_each_masked(int64_t cells, int64_t stride, int64_t width, const Body& body) {
  const auto last = hn::FirstN(kD, width % kLanes);
  for (int64_t start = 0; start < cells * stride; start += stride) {
    int64_t at = 0;
    for (; at + kLanes <= width; at += kLanes) body(start + at, hn::FirstN(kD, kLanes));
    if (at < width) body(start + at, last);
  }
}

void normalize_group(const Normalization& norm, int64_t stride, const float* x, float* y) {
  const auto each = [&](const auto& body)
                        HWY_ATTR { for_each_masked(norm.cells, stride, norm.channels, body); };
  const auto share = hn::Set(kD, 1 / static_cast<float>(norm.cells * norm.channels));
  auto mean = hn::Zero(kD);
  if (norm.centred) {
    each([&](int64_t at, auto mask)
             HWY_ATTR { mean = hn::Add(mean, hn::IfThenElseZero(mask, hn::LoadU(kD, x + at))); });
    mean = hn::Mul(hn::SumOfLanes(kD, mean), share);
  }
  auto squares = hn::Zero(kD);
  each([&](int64_t at, auto mask) HWY_ATTR {
    const auto centred = hn::IfThenElseZero(mask, hn::Sub(hn::LoadU(kD, x + at), mean));
    squares = hn::MulAdd(centred, centred, squares);
  });
  const auto variance = hn::MulAdd(hn::SumOfLanes(kD, squares), share, hn::Set(kD, norm.epsilon));
  const auto scale = hn::Div(hn::Set(kD, 1), hn::Sqrt(variance));
  each([&](int64_t at, auto mask) HWY_ATTR {
    const auto value = hn::Mul(hn::Sub(hn::LoadU(kD, x + at), mean), scale);
    hn::StoreU(hn::IfThenElse(mask, value, hn::LoadU(kD, y + at)), kD, y + at);
  });
}

void normalize(const Normalization& norm, Extent extent, int64_t used, const float* x, float* y) {
  const int64_t end = extent.boards * extent.cells * extent.channels;
  for (int64_t start = 0; start < end; start += norm.cells * extent.channels) {
    for (int64_t group = start; group < start + used; group += norm.channels) {
      normalize_group(norm, extent.channels, x + group, y + group);
    }
  }
}

void softmax(bool log, Extent extent, int64_t used, const float* x, float* y) {
  const auto each = [&](const auto& body) HWY_ATTR { for_each_masked(1, 1, used, body); };
  for (int64_t cell = 0; cell < extent.boards * extent.cells; ++cell) {
    auto most = hn::Set(kD, -INFINITY);
    each([&](int64_t at, auto mask)
             HWY_ATTR { most = hn::Max(most, hn::IfThenElse(mask, hn::LoadU(kD, x + at), most)); });
    most = hn::MaxOfLanes(kD, most);
    auto total = hn::Zero(kD);
    each([&](int64_t at, auto mask) HWY_ATTR {
      const auto shifted = hn::IfThenElseZero(mask, hn::Sub(hn::LoadU(kD, x + at), most));
      const auto power = exponential(kD, shifted);
      total = hn::Add(total, hn::IfThenElseZero(mask, power));
      hn::StoreU(log ? shifted : power, kD, y + at);
    });
    const float sum = hn::GetLane(hn::SumOfLanes(kD, total));
    const auto gain = hn::Set(kD, log ? 1 : 1 / sum);
    const auto shift = hn::Set(kD, log ? -std::log(sum) : 0);
    each([&](int64_t at, auto)
             HWY_ATTR { hn::StoreU(hn::MulAdd(hn::LoadU(kD, y + at), gain, shift), kD, y + at); });
    x += extent.channels;
    y += extent.channels;
  }
}

}  // namespace
}  // namespace elf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace elf::cpu {

HWY_EXPORT(normalize);
HWY_EXPORT(softmax);

void normalize(const Normalization& norm, const Extent& extent, std::int64_t used, const float* x,
               float* y) {
  HWY_DYNAMIC_DISPATCH(normalize)(norm, extent, used, x, y);
}

void softmax(bool log, const Extent& extent, std::int64_t used, const float* x, float* y) {
  HWY_DYNAMIC_DISPATCH(softmax)(log, extent, used, x, y);
}

}  // namespace elf::cpu
#endif
