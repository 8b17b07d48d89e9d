#pragma once

#include "elf_core/tensor.h"

// For each element of a result, in row-major order, the element of its source that it is.
namespace elf {

using IndexMap = std::vector<std::int32_t>;

Shape row_major_strides(const Shape& shape);

IndexMap strided_map(const Shape& shape, const Shape& strides, std::int64_t start = 0);

// Throws unless `from` broadcasts to `to`.
Shape broadcast_strides(const Shape& from, const Shape& to);
inline IndexMap broadcast_map(const Shape& from, const Shape& to) {
  return strided_map(to, broadcast_strides(from, to));
}
Shape broadcast_shapes(const Shape& a, const Shape& b);

}  // namespace elf
