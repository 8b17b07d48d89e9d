#include "kernels/cpu/activation.h"

#include <array>

#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/activation.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace elf::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

// x · P(x²) / Q(x²) below `limit`, and ±1 beyond. Fitted for the least relative error, and three
// times as quick as going through exp.
template <int Terms>
struct Sigmoidal {
  float limit;
  std::array<float, Terms> p;  // Highest power first.
  std::array<float, Terms> q;

  template <class D>
  HWY_INLINE hn::Vec<D> operator()(D d, hn::Vec<D> x) const {
    const auto square = hn::Mul(x, x);
    auto above = hn::Set(d, p[0]);
    auto below = hn::Set(d, q[0]);
    ELF_UNROLL for (int n = 1; n < Terms; ++n) {
      above = hn::MulAdd(above, square, hn::Set(d, p[n]));
      below = hn::MulAdd(below, square, hn::Set(d, q[n]));
    }
    const auto y = hn::Div(hn::Mul(x, above), below);
    const auto one = hn::Set(d, 1);
    const auto saturated =
        hn::Or(hn::Gt(square, hn::Set(d, limit * limit)), hn::Gt(hn::Abs(y), one));
    return hn::IfThenElse(saturated, hn::CopySignToAbs(one, x), y);
  }
};

constexpr Sigmoidal<5> kTanhCurve{
    9,
    {1.33547159e-08F, 2.06091258e-05F, 0.00349559095F, 0.133810281F, 1},
    {7.77658181e-07F, 0.000328563931F, 0.0258769931F, 0.467143437F, 1}};

// erf(x / √2)
constexpr Sigmoidal<6> kErfCurve{
    5.6F,
    {4.45947068e-08F, 1.25795812e-05F, 0.000337861061F, 0.00935471675F, 0.0678582999F,
     0.797884544F},
    {1.17965616e-06F, 7.33446252e-05F, 0.00188549923F, 0.0286776271F, 0.251714093F, 1}};

template <class D>
HWY_INLINE hn::Vec<D> normal_cdf(D d, hn::Vec<D> x) {
  return hn::MulAdd(kErfCurve(d, x), hn::Set(d, 0.5F), hn::Set(d, 0.5F));
}

template <Activation Kind, class D>
HWY_INLINE hn::Vec<D> value(D d, hn::Vec<D> x) {
  if constexpr (Kind == Activation::kRelu) return hn::IfThenZeroElse(hn::Lt(x, hn::Zero(d)), x);
  if constexpr (Kind == Activation::kTanh) return kTanhCurve(d, x);
  if constexpr (Kind == Activation::kGelu) return hn::Mul(x, normal_cdf(d, x));
  return x;
}

template <Activation Kind, class D>
HWY_INLINE hn::Vec<D> slope(D d, const float* x_at, const float* y_at) {
  const auto one = hn::Set(d, 1);
  const auto y = hn::LoadU(d, y_at);
  if constexpr (Kind == Activation::kRelu) return hn::IfThenElseZero(hn::Gt(y, hn::Zero(d)), one);
  if constexpr (Kind == Activation::kTanh) return hn::NegMulAdd(y, y, one);
  if constexpr (Kind == Activation::kGelu) {
    constexpr float kNormalPeak = 0.39894228F;
    const auto x = hn::LoadU(d, x_at);
    // Further out the density is as good as 0, and would become a denormal, which is slow.
    const auto near = hn::Clamp(x, hn::Set(d, -10), hn::Set(d, 10));
    const auto power = hn::Mul(hn::Mul(near, near), hn::Set(d, -0.5F));
    const auto cdf =
        hn::IfThenElse(hn::Lt(hn::Abs(x), hn::Set(d, 1e-10F)), hn::Set(d, 0.5F), hn::Div(y, x));
    return hn::MulAdd(hn::Mul(near, hn::Set(d, kNormalPeak)), hn::Exp(d, power), cdf);
  }
  return one;
}

template <class Body>
HWY_INLINE void with_kind(Activation kind, const Body& body) {
  using enum Activation;
  if (kind == kNone) body(std::integral_constant<Activation, kNone>());
  if (kind == kRelu) body(std::integral_constant<Activation, kRelu>());
  if (kind == kTanh) body(std::integral_constant<Activation, kTanh>());
  if (kind == kGelu) body(std::integral_constant<Activation, kGelu>());
}

void activate(Activation kind, const float* x, float* y, int64_t count) {
  with_kind(kind, [=]<class Kind>(Kind) HWY_ATTR {
    for_each_vector(count, [=](auto d, int64_t at) HWY_ATTR {
      hn::StoreU(value<Kind::value>(d, hn::LoadU(d, x + at)), d, y + at);
    });
  });
}

void add_activation_gradient(Activation kind, const float* x, const float* y, const float* dy,
                             float* dx, int64_t count) {
  with_kind(kind, [=]<class Kind>(Kind) HWY_ATTR {
    for_each_vector(count, [=](auto d, int64_t at) HWY_ATTR {
      const auto factor = slope<Kind::value>(d, x + at, y + at);
      hn::StoreU(hn::MulAdd(hn::LoadU(d, dy + at), factor, hn::LoadU(d, dx + at)), d, dx + at);
    });
  });
}

}  // namespace
}  // namespace elf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace elf::cpu {

HWY_EXPORT(activate);
HWY_EXPORT(add_activation_gradient);

void activate(Activation kind, const float* x, float* y, std::int64_t count) {
  HWY_DYNAMIC_DISPATCH(activate)(kind, x, y, count);
}

void add_activation_gradient(Activation kind, const float* x, const float* y, const float* dy,
                             float* dx, std::int64_t count) {
  HWY_DYNAMIC_DISPATCH(add_activation_gradient)(kind, x, y, dy, dx, count);
}

}  // namespace elf::cpu
#endif
