#include "kernels/cpu/pooling.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/pooling.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace elf::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

using Kind = Pooling::Kind;

template <Kind Is, int Vectors, class D>
HWY_INLINE void pool_window(D d, std::span<const Pooling::Read> reads, float factor,
                            int64_t channels, const float* x, const float* weights, float* y) {
  constexpr int64_t kLanes = hn::MaxLanes(D());
  hn::Vec<D> totals[Vectors];
  ELF_UNROLL for (auto& total : totals) total = hn::Set(d, Is == Kind::kMax ? -INFINITY : 0);
  for (const Pooling::Read& read : reads) {
    ELF_UNROLL for (int v = 0; v < Vectors; ++v) {
      const auto value = hn::LoadU(d, x + read.cell * channels + v * kLanes);
      if constexpr (Is == Kind::kMax) {
        totals[v] = larger(totals[v], value);
      } else if constexpr (Is == Kind::kSum) {
        totals[v] = hn::Add(totals[v], value);
      } else {
        totals[v] =
            hn::MulAdd(value, hn::LoadU(d, weights + read.tap * channels + v * kLanes), totals[v]);
      }
    }
  }
  ELF_UNROLL for (int v = 0; v < Vectors; ++v)
      hn::StoreU(hn::Mul(totals[v], hn::Set(d, factor)), d, y + v * kLanes);
}

template <Kind Is>
void pool_as(const Pooling& pooling, Extent source, const float* x, float* y) {
  const int64_t channels = source.channels;
  for (int64_t board = 0; board < source.boards; ++board, x += source.cells * channels) {
    const Pooling::Read* next = pooling.reads.data();
    for (const Pooling::Window& window : pooling.windows) {
      const std::span reads(next, window.reads);
      const auto weights = [&](int64_t at) {
        return Is == Kind::kWeighted ? &pooling.weights[at] : nullptr;
      };
      int64_t at = 0;
      const auto take = [&]<int Channels>() HWY_ATTR {
        const hn::CappedTag<float, std::min(Channels, 16)> d;
        for (; at + Channels <= channels; at += Channels) {
          pool_window<Is, Channels / hn::MaxLanes(decltype(d)())>(d, reads, window.factor, channels,
                                                                  x + at, weights(at), y + at);
        }
      };
      // Wide pieces hide the latency of each sum.
      take.template operator()<96>();
      take.template operator()<32>();
      take.template operator()<8>();
      next += window.reads;
      y += channels;
    }
  }
}

void pool(const Pooling& pooling, Extent source, const float* x, float* y) {
  if (pooling.kind == Kind::kMax) pool_as<Kind::kMax>(pooling, source, x, y);
  if (pooling.kind == Kind::kSum) pool_as<Kind::kSum>(pooling, source, x, y);
  if (pooling.kind == Kind::kWeighted) pool_as<Kind::kWeighted>(pooling, source, x, y);
}

}  // namespace
}  // namespace elf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace elf::cpu {

HWY_EXPORT(pool);

void pool(const Pooling& pooling, const Extent& source, const float* x, float* y) {
  HWY_DYNAMIC_DISPATCH(pool)(pooling, source, x, y);
}

}  // namespace elf::cpu
#endif
