#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/geometry.h"

namespace elf {

// Groups the positions of a layer's result by the set of filter taps that fall on padding.
struct EdgeClasses {
  // Equal geometries share one table.
  static std::shared_ptr<const EdgeClasses> of(const Geometry& geometry);

  std::size_t bytes() const { return of_position.size() * sizeof(std::int32_t); }

  int count = 0;
  // For each position in row-major order, its class: from 1 by first appearance, or 0 where no
  // tap is lost.
  std::vector<std::int32_t> of_position;
};

}  // namespace elf
