#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/geometry.h"

namespace elf {

// A tap of a filter, and how many cells after a result's first source it reads.
struct Tap {
  std::int64_t index;
  std::int64_t offset;
};

// The cells of a convolution's result, grouped by the taps that reach the source. No arithmetic is
// then spent on padding, or on the holes of a transposed stride.
struct Stencil {
  struct Cell {
    std::int32_t source;
    std::int32_t result;
  };
  struct Group {
    std::vector<Tap> taps;
    std::vector<Cell> cells;
  };

  // Equal geometries share one table.
  static std::shared_ptr<const Stencil> of(const Geometry& geometry);

  std::size_t bytes() const;
  std::int64_t products() const;  // Over all cells and taps.

  std::vector<Group> groups;
};

}  // namespace elf
