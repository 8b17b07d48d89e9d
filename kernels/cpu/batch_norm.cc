#include "kernels/cpu/batch_norm.h"

#include <algorithm>

#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/batch_norm.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace elf::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

// Adds Σ w to sums[0] and Σ w · (x - centre) to sums[1], where w = weight(d, index, x - centre).
template <class Weight>
HWY_INLINE void add_sums(const float* x, int64_t rows, int64_t channels, const float* centre,
                         float* sums, const Weight& weight) {
  // A few rows at a time: their sums stay in registers, and their lines in cache.
  constexpr int64_t kRows = 16;
  for (int64_t first = 0; first < rows; first += kRows) {
    const int64_t end = std::min(first + kRows, rows) * channels;
    for_each_vector(channels, [&](auto d, int64_t channel) HWY_ATTR {
      const auto middle = hn::LoadU(d, centre + channel);
      auto plain = hn::Zero(d);
      auto product = hn::Zero(d);
      for (int64_t at = first * channels + channel; at < end; at += channels) {
        const auto centred = hn::Sub(hn::LoadU(d, x + at), middle);
        const auto w = weight(d, at, centred);
        plain = hn::Add(plain, w);
        product = hn::MulAdd(w, centred, product);
      }
      float* to = sums + channel;
      hn::StoreU(hn::Add(hn::LoadU(d, to), plain), d, to);
      hn::StoreU(hn::Add(hn::LoadU(d, to + channels), product), d, to + channels);
    });
  }
}

void add_moments(const float* x, int64_t rows, int64_t channels, const float* centre, float* sums) {
  add_sums(x, rows, channels, centre, sums,
           [](auto, int64_t, auto centred) HWY_ATTR { return centred; });
}

void add_gated_moments(const float* dy, const float* y, const float* x, int64_t rows,
                       int64_t channels, const float* centre, float* g, float* sums) {
  add_sums(x, rows, channels, centre, sums, [=](auto d, int64_t at, auto) HWY_ATTR {
    const auto gated =
        hn::IfThenElseZero(hn::Gt(hn::LoadU(d, y + at), hn::Zero(d)), hn::LoadU(d, dy + at));
    hn::StoreU(gated, d, g + at);
    return gated;
  });
}

void norm_input_gradient(const float* g, const float* x, int64_t rows, int64_t channels,
                         const float* centre, const float* terms, float* dx) {
  for (int64_t start = 0; start < rows * channels; start += channels) {
    for_each_vector(channels, [=](auto d, int64_t channel) HWY_ATTR {
      const float* term = terms + channel;
      const int64_t at = start + channel;
      const auto centred = hn::Sub(hn::LoadU(d, x + at), hn::LoadU(d, centre + channel));
      const auto rest =
          hn::MulAdd(hn::LoadU(d, term + channels), centred, hn::LoadU(d, term + 2 * channels));
      hn::StoreU(hn::MulAdd(hn::LoadU(d, term), hn::LoadU(d, g + at), rest), d, dx + at);
    });
  }
}

}  // namespace
}  // namespace elf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace elf::cpu {

HWY_EXPORT(add_moments);
HWY_EXPORT(add_gated_moments);
HWY_EXPORT(norm_input_gradient);

void add_moments(const float* x, std::int64_t rows, std::int64_t channels, const float* centre,
                 float* sums) {
  HWY_DYNAMIC_DISPATCH(add_moments)(x, rows, channels, centre, sums);
}

void add_gated_moments(const float* dy, const float* y, const float* x, std::int64_t rows,
                       std::int64_t channels, const float* centre, float* g, float* sums) {
  HWY_DYNAMIC_DISPATCH(add_gated_moments)(dy, y, x, rows, channels, centre, g, sums);
}

void norm_input_gradient(const float* g, const float* x, std::int64_t rows, std::int64_t channels,
                         const float* centre, const float* terms, float* dx) {
  HWY_DYNAMIC_DISPATCH(norm_input_gradient)(g, x, rows, channels, centre, terms, dx);
}

}  // namespace elf::cpu
#endif
