#include "kernels/cpu/activation.h"

#include <array>
#include <utility>

#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/activation.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/epilogue-inl.h"
#include "kernels/cpu/exponential-inl.h"

HWY_BEFORE_NAMESPACE();
namespace elf::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;
using Kind = Activation::Kind;
using enum Activation::Kind;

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

template <class D>
HWY_INLINE hn::Vec<D> logistic(D d, hn::Vec<D> x) {
  return hn::Div(hn::Set(d, 1), hn::Add(hn::Set(d, 1), exponential(d, hn::Neg(x))));
}

template <class D>
HWY_INLINE hn::Vec<D> softplus(D d, hn::Vec<D> x) {
  return hn::Add(larger(hn::Zero(d), x), hn::CallLog1p(d, exponential(d, hn::Neg(hn::Abs(x)))));
}

template <class D>
HWY_INLINE hn::Vec<D> clamped(D d, hn::Vec<D> x, float low, float high) {
  const auto raised = hn::IfThenElse(hn::Lt(x, hn::Set(d, low)), hn::Set(d, low), x);
  return hn::IfThenElse(hn::Gt(raised, hn::Set(d, high)), hn::Set(d, high), raised);
}

template <Kind Is, class D>
HWY_INLINE hn::Vec<D> value(D d, Activation f, hn::Vec<D> x) {
  const auto number = [=](float constant) HWY_ATTR { return hn::Set(d, constant); };
  const auto negative = hn::Lt(x, hn::Zero(d));
  if constexpr (Is == kRelu) return hn::IfThenZeroElse(negative, x);
  if constexpr (Is == kTanh) return kTanhCurve(d, x);
  if constexpr (Is == kGelu) return x * normal_cdf(d, x);
  if constexpr (Is == kGeluTanh) {
    const auto inner = x * hn::MulAdd(x * x, number(0.0356774081F), number(0.797884561F));
    return x * hn::MulAdd(kTanhCurve(d, inner), number(0.5F), number(0.5F));
  }
  if constexpr (Is == kSigmoid) return logistic(d, x);
  if constexpr (Is == kSilu) return x * logistic(d, x);
  if constexpr (Is == kMish) {
    // tanh(log(1 + e)) is n / (n + 2), with n = e · (e + 2).
    const auto e = exponential(d, hn::Min(x, number(20)));
    const auto n = e * (e + number(2));
    return x * (n / (n + number(2)));
  }
  if constexpr (Is == kSoftplus) return softplus(d, x);
  if constexpr (Is == kHardSwish) return x * clamped(d, x + number(3), 0, 6) * number(1.0F / 6);
  if constexpr (Is == kElu)
    return hn::IfThenElse(negative, number(f.a) * (exponential(d, x) - number(1)), x);
  if constexpr (Is == kLeakyRelu) return hn::IfThenElse(negative, number(f.a) * x, x);
  if constexpr (Is == kClamp) return clamped(d, x, f.a, f.b);
  if constexpr (Is == kExp) return exponential(d, x);
  if constexpr (Is == kSqrt) return hn::Sqrt(x);
  return x;
}

template <Kind Is, class D>
HWY_INLINE hn::Vec<D> slope(D d, const float* x_at, const float* y_at) {
  const auto one = hn::Set(d, 1);
  const auto y = hn::LoadU(d, y_at);
  if constexpr (Is == kRelu) return hn::IfThenElseZero(hn::Gt(y, hn::Zero(d)), one);
  if constexpr (Is == kTanh) return hn::NegMulAdd(y, y, one);
  if constexpr (Is == kGelu) {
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

// Calls `body` with `kind`, at most `Last`, as a constant.
template <Kind Last, class Body>
HWY_INLINE void with_kind(Kind kind, const Body& body) {
  if (kind == Last) return body(std::integral_constant<Kind, Last>());
  if constexpr (Last != kNone) with_kind<static_cast<Kind>(static_cast<int>(Last) - 1)>(kind, body);
}

void activate(Activation f, Epilogue first, Extent extent, const float* x, float* y) {
  with_kind<kSqrt>(f.kind, [=]<class Is>(Is) HWY_ATTR {
    for_each_element(first.classes, extent, [=](auto d, int64_t parameter, int64_t at) HWY_ATTR {
      const auto finished = finish(d, first, hn::LoadU(d, x + at), parameter, at);
      hn::StoreU(value<Is::value>(d, f, finished), d, y + at);
    });
  });
}

void add_activation_gradient(Activation f, const float* x, const float* y, const float* dy,
                             float* dx, int64_t count) {
  with_kind<kGelu>(f.kind, [=]<class Is>(Is) HWY_ATTR {
    for_each_vector(count, [=](auto d, int64_t at) HWY_ATTR {
      const auto factor = slope<Is::value>(d, x + at, y + at);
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

void activate(Activation activation, const float* x, float* y, std::int64_t count) {
  activate(activation, {}, {1, 1, count}, x, y);
}

void activate(Activation activation, const Epilogue& first, const Extent& extent, const float* x,
              float* y) {
  HWY_DYNAMIC_DISPATCH(activate)(activation, first, extent, x, y);
}

void add_activation_gradient(Activation activation, const float* x, const float* y, const float* dy,
                             float* dx, std::int64_t count) {
  HWY_DYNAMIC_DISPATCH(add_activation_gradient)(activation, x, y, dy, dx, count);
}

}  // namespace elf::cpu
#endif
