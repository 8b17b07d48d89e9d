#include "kernels/tiling.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "elf_core/error.h"
#include "kernels/stencil.h"

namespace elf::gpu {
namespace {

// Leaves room for a grid's last threads, which count past the end.
constexpr std::int64_t kMostElements = (std::int64_t{1} << 31) - 4096;

// As (column, row), which is the order of tiles.
using Place = std::pair<int, int>;

std::vector<Place> cover(std::vector<Place> blocks, int side) {
  for (Place& place : blocks) place = {place.first / side, place.second / side};
  std::ranges::sort(blocks);
  blocks.erase(std::ranges::unique(blocks).begin(), blocks.end());
  return blocks;
}

int quickest_size(const std::vector<Place>& blocks, int block) {
  // A tile's time is estimated from the bytes that it loads.
  constexpr std::array<std::pair<int, double>, 3> kCosts = {{{64, 16}, {32, 5}, {16, 2}}};
  const auto cost = [&](const std::pair<int, double>& option) {
    const auto [size, each] = option;
    return size < block ? std::numeric_limits<double>::max()
                        : each * static_cast<double>(cover(blocks, size / block).size());
  };
  return std::ranges::min(kCosts, {}, cost).first;
}

}  // namespace

Tiling::Tiling(const Layout& layout, bool transposed)
    : tiles{.size = 0,
            .block = layout.block(),
            .inputs = transposed ? layout.outputs() : layout.inputs(),
            .outputs = transposed ? layout.inputs() : layout.outputs(),
            .count = 0,
            .transposed = transposed} {
  std::vector<Place> blocks;
  for (const auto [input, output] : layout.cells())
    blocks.push_back(transposed ? Place(input, output) : Place(output, input));
  tiles.size = quickest_size(blocks, tiles.block);
  const int side = tiles.size / tiles.block;
  const std::vector<Place> places = cover(blocks, side);
  tiles.count = static_cast<int>(places.size());

  table.resize(tiles.columns() + 1);
  for (const Place& place : places) ++table[place.first + 1];
  std::partial_sum(table.begin(), table.end(), table.begin());
  for (const Place& place : places) table.push_back(place.first);
  for (const Place& place : places) table.push_back(place.second * tiles.size);
  const std::size_t first = table.size();
  table.resize(first + places.size() * side * side, -1);
  for (int block = 0; block < std::ssize(blocks); ++block) {
    const auto [column, row] = blocks[block];
    const auto tile =
        std::ranges::lower_bound(places, Place(column / side, row / side)) - places.begin();
    table[first + (tile * side + row % side) * side + column % side] = block;
  }
}

Tiles Tiling::on_gpu(const void* copy, std::int64_t taps) const {
  Tiles result = tiles;
  result.taps = static_cast<int>(taps);
  result.table = static_cast<const std::int32_t*>(copy);
  require(result.elements() <= kMostElements, "a layer on a GPU must have fewer than 2^31 weights");
  return result;
}

std::vector<std::int32_t> source_table(const Geometry& geometry) {
  const std::int64_t cells = geometry.result_cells();
  require(geometry.taps() * cells <= 1 << 28,
          "on a GPU, a convolution's taps times its cells must be at most 2^28");
  std::vector<std::int32_t> table(geometry.taps() * cells, -1);
  const std::shared_ptr<const Stencil> stencil = Stencil::of(geometry);
  for (const Stencil::Group& group : stencil->groups) {
    for (const Tap& tap : group.taps) {
      for (const Stencil::Cell& cell : group.cells)
        table[tap.index * cells + cell.result] = static_cast<int>(cell.source + tap.offset);
    }
  }
  return table;
}

Sources sources_on_gpu(const Geometry& geometry, const void* copy) {
  return {static_cast<int>(geometry.source_cells()), static_cast<int>(geometry.result_cells()),
          static_cast<const std::int32_t*>(copy)};
}

Buffer buffer_of(Precision precision, void* data, std::int64_t boards, std::int64_t cells,
                 std::int64_t channels, std::int64_t used) {
  require(boards * cells * channels <= kMostElements,
          "a tensor on a GPU must have fewer than 2^31 elements; use smaller batches");
  const auto narrow = [](std::int64_t size) { return static_cast<int>(size); };
  return {precision, data, narrow(boards), narrow(cells), narrow(channels), narrow(used)};
}

}  // namespace elf::gpu
