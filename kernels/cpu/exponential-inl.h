// Highway includes this file once for each instruction set.
#if defined(ELF_EXPONENTIAL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ELF_EXPONENTIAL_INL
#undef ELF_EXPONENTIAL_INL
#else
#define ELF_EXPONENTIAL_INL
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <cmath>

#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace elf::cpu::HWY_NAMESPACE {

// For any input, NaN included. What would be a denormal, which is slow, is 0.
template <class D>
HWY_INLINE hn::Vec<D> exponential(D d, hn::Vec<D> x) {
  const auto low = hn::Set(d, -87);
  const auto high = hn::Set(d, 88.72F);
  const auto power = hn::IfThenZeroElse(hn::Lt(x, low), hn::Exp(d, hn::Clamp(x, low, high)));
  return hn::IfThenElse(hn::Le(x, high), power, hn::Add(x, hn::Set(d, INFINITY)));
}

}  // namespace elf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
