// The one-dimensional transforms of F(M, 3), for the first M + 1 of the points 0, 1, -1, 2, -2,
// 1/2, and infinity. Highway includes this file once for each instruction set.
#if defined(ELF_WINOGRAD_FORMULAS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ELF_WINOGRAD_FORMULAS_INL
#undef ELF_WINOGRAD_FORMULAS_INL
#else
#define ELF_WINOGRAD_FORMULAS_INL
#endif

#include <hwy/highway.h>

#include "kernels/cpu/targets.h"

HWY_BEFORE_NAMESPACE();
namespace elf::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Row p holds the coefficients of the polynomial whose roots are the finite points other than p.
template <int M>
struct InputFormula {
  static constexpr int kIn = M + 2;
  static constexpr int kOut = M + 2;

  template <class D, class V>
  static HWY_INLINE void apply(D d, const V* x, V* out) {
    const V two = hn::Set(d, 2);
    const V odd = x[3] - x[1];
    if constexpr (M == 2) {
      out[0] = x[2] - x[0];
      out[1] = x[2] + x[1];
      out[2] = x[2] - x[1];
      out[3] = odd;
    } else if constexpr (M == 3) {
      const V step = x[3] - x[2];
      out[0] = hn::MulAdd(two, x[0] - x[2], odd);
      out[1] = hn::NegMulAdd(two, x[1], step);
      out[2] = hn::MulAdd(two, x[1] - x[2], step);
      out[3] = odd;
      out[4] = hn::NegMulAdd(two, odd, x[4] - x[2]);
    } else {
      const V four = hn::Set(d, 4);
      const V even = x[4] - x[2];
      const V wide_even = hn::NegMulAdd(four, x[2], x[4]);
      const V wide_odd = hn::NegMulAdd(four, x[1], x[3]);
      out[0] = hn::MulAdd(four, x[0] - x[2], even);
      out[1] = wide_even + wide_odd;
      out[2] = wide_even - wide_odd;
      out[3] = hn::MulAdd(two, odd, even);
      out[4] = hn::NegMulAdd(two, odd, even);
      out[5] = hn::NegMulAdd(four, odd, x[5] - x[3]);
    }
  }
};

// F(5, 3) adds the point 1/2, which multiplies the polynomials of F(4, 3) by x - 1/2.
template <>
struct InputFormula<5> {
  static constexpr int kIn = 7;
  static constexpr int kOut = 7;

  template <class D, class V>
  static HWY_INLINE void apply(D d, const V* x, V* out) {
    V shifted[6];
    ELF_UNROLL for (int i = 0; i < 6; ++i) {
      shifted[i] = hn::NegMulAdd(hn::Set(d, 0.5F), x[i], x[i + 1]);
    }
    InputFormula<4>::apply(d, shifted, out);
    out[6] = out[5];
    out[5] = hn::NegMulAdd(hn::Set(d, 4), x[3] - x[1], x[5] - x[3]);
  }
};

// Output j is Σ p^j · x[p]. Infinity adds to the last output alone.
template <int M>
struct OutputFormula {
  static constexpr int kIn = M + 2;
  static constexpr int kOut = M;

  template <class D, class V>
  static HWY_INLINE void apply(D d, const V* x, V* out) {
    const V sum = x[1] + x[2];
    const V difference = x[1] - x[2];
    if constexpr (M == 2) {
      out[0] = x[0] + sum;
      out[1] = difference + x[3];
    } else if constexpr (M == 3) {
      out[0] = x[0] + x[3] + sum;
      out[1] = hn::MulAdd(hn::Set(d, 2), x[3], difference);
      out[2] = hn::MulAdd(hn::Set(d, 4), x[3], sum + x[4]);
    } else {
      const V far_sum = x[3] + x[4];
      const V far_difference = x[3] - x[4];
      out[0] = x[0] + sum + far_sum;
      out[1] = hn::MulAdd(hn::Set(d, 2), far_difference, difference);
      out[2] = hn::MulAdd(hn::Set(d, 4), far_sum, sum);
      out[3] = hn::MulAdd(hn::Set(d, 8), far_difference, M == 4 ? difference + x[5] : difference);
      if constexpr (M == 5) {
        out[4] = hn::MulAdd(hn::Set(d, 16), far_sum, sum + x[6]);
        ELF_UNROLL for (int j = 0; j < 5; ++j) {
          out[j] = hn::MulAdd(hn::Set(d, 1.0F / static_cast<float>(1 << j)), x[5], out[j]);
        }
      }
    }
  }
};

// The adjoint of OutputFormula: the polynomial with coefficients x, at each point.
template <int M>
struct GradientFormula {
  static constexpr int kIn = M;
  static constexpr int kOut = M + 2;

  template <class D, class V>
  static HWY_INLINE void apply(D d, const V* x, V* out) {
    out[0] = x[0];
    const V even = horner<0, 2>(d, x, 1);
    const V odd = horner<1, 2>(d, x, 1);
    out[1] = even + odd;
    out[2] = even - odd;
    const V far_even = horner<0, 2>(d, x, 4);
    const V far_odd = horner<1, 2>(d, x, 4);
    if constexpr (M >= 3) out[3] = hn::MulAdd(hn::Set(d, 2), far_odd, far_even);
    if constexpr (M >= 4) out[4] = hn::NegMulAdd(hn::Set(d, 2), far_odd, far_even);
    if constexpr (M >= 5) out[5] = horner<0, 1>(d, x, 0.5F);
    out[M + 1] = x[M - 1];
  }

  // x[First] + z · x[First + Step] + z² · x[First + 2 · Step] + ...
  template <int First, int Step, class D, class V>
  static HWY_INLINE V horner(D d, const V* x, float z) {
    if constexpr (First + Step < M) {
      return hn::MulAdd(hn::Set(d, z), horner<First + Step, Step>(d, x, z), x[First]);
    }
    return x[First];
  }
};

}  // namespace elf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
