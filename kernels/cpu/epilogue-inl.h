// Highway includes this file once for each instruction set.
#if defined(ELF_EPILOGUE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ELF_EPILOGUE_INL
#undef ELF_EPILOGUE_INL
#else
#define ELF_EPILOGUE_INL
#endif

#include <hwy/highway.h>

#include "kernels/cpu/elementwise.h"
#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace elf::cpu::HWY_NAMESPACE {

// Where a cell's gains and biases start.
HWY_INLINE std::int64_t class_offset(const std::int32_t* classes, std::int64_t cell,
                                     std::int64_t channels) {
  return classes != nullptr ? classes[cell] * channels : 0;
}

// `parameter` indexes the gain and the bias, and `element` the residual.
template <class D>
HWY_INLINE hn::Vec<D> finish(D d, const Epilogue& epilogue, hn::Vec<D> value,
                             std::int64_t parameter, std::int64_t element) {
  if (epilogue.gain != nullptr) {
    value = hn::MulAdd(value, hn::LoadU(d, epilogue.gain + parameter),
                       hn::LoadU(d, epilogue.bias + parameter));
  }
  if (epilogue.residual != nullptr) {
    value = hn::Add(value, hn::LoadU(d, epilogue.residual + element));
  }
  return epilogue.relu ? hn::IfThenZeroElse(hn::Lt(value, hn::Zero(d)), value) : value;
}

// Calls body(d, parameter, element) for every element, with the indices that `finish` takes.
template <class Body>
HWY_INLINE void for_each_element(const std::int32_t* classes, Extent extent, const Body& body) {
  std::int64_t start = 0;
  for (std::int64_t board = 0; board < extent.boards; ++board) {
    for (std::int64_t cell = 0; cell < extent.cells; ++cell, start += extent.channels) {
      const std::int64_t parameters = class_offset(classes, cell, extent.channels);
      for_each_vector(extent.channels, [&](auto d, std::int64_t channel) HWY_ATTR {
        body(d, parameters + channel, start + channel);
      });
    }
  }
}

}  // namespace elf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
