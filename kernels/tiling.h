#pragma once

#include <vector>

#include "kernels/geometry.h"
#include "kernels/gpu_calls.h"
#include "kernels/layout.h"

// The tables that GPU kernels read, made from the CPU's.
namespace elf::gpu {

// Covers a layout with the size of tile that is quickest. Larger ones load less for each
// multiplication, but may hold zeros where the layout has no block.
struct Tiling {
  Tiling(const Layout& layout, bool transposed);

  // Given a copy of the table on the GPU.
  Tiles on_gpu(const void* copy, std::int64_t taps) const;

  Tiles tiles;
  std::vector<std::int32_t> table;
};

std::vector<std::int32_t> source_table(const Geometry& geometry);
Sources sources_on_gpu(const Geometry& geometry, const void* copy);

// Kernels count in 32 bits, so this throws on 2^31 elements or more.
Buffer buffer_of(Precision precision, void* data, std::int64_t boards, std::int64_t cells,
                 std::int64_t channels, std::int64_t used);

}  // namespace elf::gpu
