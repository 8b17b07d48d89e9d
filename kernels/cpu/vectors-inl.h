// Highway includes this file once for each instruction set.
#if defined(ELF_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ELF_VECTORS_INL
#undef ELF_VECTORS_INL
#else
#define ELF_VECTORS_INL
#endif

#include <hwy/highway.h>

#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace elf::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Calls body(d, index) over [0, count): on whole vectors, then on eight lanes, to which channels
// are padded, and then on single ones.
template <class Body>
HWY_INLINE void for_each_vector(std::int64_t count, const Body& body) {
  std::int64_t index = 0;
  const auto take = [&](auto d) HWY_ATTR {
    constexpr std::int64_t kLanes = hn::MaxLanes(decltype(d)());
    for (; index + kLanes <= count; index += kLanes) body(d, index);
  };
  if constexpr (hn::MaxLanes(hn::ScalableTag<float>()) > 8) take(hn::CappedTag<float, 16>());
  take(hn::CappedTag<float, 8>());
  take(hn::CappedTag<float, 1>());
}

// Unlike the processor's maximum, this lets NaN through from either side.
template <class V>
HWY_INLINE V larger(V a, V b) {
  return hn::IfThenElse(hn::Or(hn::Gt(b, a), hn::IsNaN(b)), b, a);
}

}  // namespace elf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
