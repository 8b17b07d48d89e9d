#include "models/compiler/index_maps.h"

#include "elf_core/error.h"

namespace elf {

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

IndexMap strided_map(const Shape& shape, const Shape& strides, std::int64_t start) {
  IndexMap map = {static_cast<std::int32_t>(start)};
  map.reserve(element_count(shape));
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::size_t inner = map.size();
    for (std::int64_t index = 1; index < shape[axis]; ++index) {
      for (std::size_t n = 0; n < inner; ++n) {
        map.push_back(static_cast<std::int32_t>(map[n] + index * strides[axis]));
      }
    }
  }
  return map;
}

Shape broadcast_strides(const Shape& from, const Shape& to) {
  if (broadcast_shapes(from, to) != to)
    fail("{} does not broadcast to {}", shape_text(from), shape_text(to));
  Shape strides = row_major_strides(from);
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), to.size() - from.size(), 0);
  return strides;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape both = a;
  for (std::size_t back = 1; back <= b.size(); ++back) {
    std::int64_t& size = both[a.size() - back];
    const std::int64_t other = b[b.size() - back];
    if (size == 1) size = other;
    if (other != size && other != 1)
      fail("{} and {} do not broadcast", shape_text(a), shape_text(b));
  }
  return both;
}

}  // namespace elf
