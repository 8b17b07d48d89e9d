#include "models/step.h"

namespace elf {

Form Form::along(const Shape& shape, int axis) {
  if (axis == kFlat) return {1, element_count(shape), 1};
  const std::span sizes(shape);
  const Form form{element_count(sizes.first(axis)), shape[axis],
                  element_count(sizes.subspan(axis + 1))};
  return form.channels == 1 ? Form{form.cells(), 1, 1} : form;  // One spelling for one order.
}

std::vector<std::int32_t> Form::offsets() const {
  std::vector<std::int32_t> result;
  result.reserve(elements());
  for (std::int64_t first = 0; first < cells(); first += after) {
    for (std::int64_t channel = 0; channel < channels; ++channel) {
      for (std::int64_t cell = first; cell < first + after; ++cell) {
        result.push_back(static_cast<std::int32_t>(cell * padded() + channel));
      }
    }
  }
  return result;
}

std::vector<int> Step::reads() const {
  std::vector<int> all = inputs;
  if (residual) all.push_back(*residual);
  return all;
}

}  // namespace elf
