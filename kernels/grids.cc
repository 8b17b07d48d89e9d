#include "kernels/grids.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "elf_core/error.h"
#include "elf_core/random.h"
#include "kernels/layout.h"

namespace elf {
namespace {

using std::int64_t;

int64_t count_for(const Grid& grid, double density) {
  require_range("the density", density, 0, 1);
  return std::max<int64_t>(std::llround(density * static_cast<double>(grid.cells.size())),
                           density > 0 ? 1 : 0);
}

// std::shuffle differs between standard libraries.
template <class T>
void shuffle(std::vector<T>& items, Rng& rng) {
  for (std::size_t size = items.size(); size > 1; --size) {
    std::swap(items[size - 1], items[rng.below(size)]);
  }
}

void link(Grid& grid, int64_t a, int64_t b, bool linked = true) {
  grid.at(a, b) = grid.at(b, a) = linked ? 1 : 0;
}

}  // namespace

Grid::Grid(int64_t input_blocks, int64_t output_blocks)
    : rows(input_blocks), columns(output_blocks) {
  check_sides(rows, columns);
  cells.resize(rows * columns);
}

Grid random_grid(int64_t rows, int64_t columns, double density, std::uint64_t seed) {
  Grid grid(rows, columns);
  std::fill_n(grid.cells.begin(), count_for(grid, density), 1);
  Rng rng(seed);
  shuffle(grid.cells, rng);
  return grid;
}

Grid balanced_grid(int64_t rows, int64_t columns, double density, std::uint64_t seed,
                   bool diagonal) {
  Grid grid(rows, columns);
  const int64_t count = count_for(grid, density);
  Rng rng(seed);
  const auto order = [&](int64_t size) {
    std::vector<int> indices(size);
    std::iota(indices.begin(), indices.end(), 0);
    if (!diagonal) shuffle(indices, rng);
    return indices;
  };
  const std::vector<int> row_order = order(rows);
  const std::vector<int> column_order = order(columns);

  // Wrapped diagonals fill rows and columns evenly, and visit no cell twice.
  std::vector<Layout::Cell> movable;
  const int64_t period = std::lcm(rows, columns);
  for (int64_t n = 0; n < count; ++n) {
    const Layout::Cell cell{row_order[n % rows], column_order[(n + n / period) % columns]};
    grid.at(cell.input, cell.output) = 1;
    if (!diagonal || n >= std::max(rows, columns)) movable.push_back(cell);
  }
  // Two cells that trade columns keep every population, and break up the bands.
  for (std::size_t attempt = 0; attempt < 8 * movable.size(); ++attempt) {
    Layout::Cell& a = movable[rng.below(movable.size())];
    Layout::Cell& b = movable[rng.below(movable.size())];
    if (grid.at(a.input, b.output) != 0 || grid.at(b.input, a.output) != 0) continue;
    std::swap(grid.at(a.input, a.output), grid.at(a.input, b.output));
    std::swap(grid.at(b.input, b.output), grid.at(b.input, a.output));
    std::swap(a.output, b.output);
  }
  return grid;
}

Grid barabasi_albert_grid(int64_t nodes, int64_t links, std::uint64_t seed) {
  Grid grid(nodes, nodes);
  require_range("the number of links", links, 1, nodes - 1);
  Rng rng(seed);
  std::vector<int64_t> ends;  // Each node, once for each of its links.
  for (int64_t node = 0; node < nodes; ++node) {
    grid.at(node, node) = 1;
    const std::size_t earlier = ends.size();
    for (int64_t made = 0; made < links;) {
      const int64_t other = node <= links ? made : ends[rng.below(earlier)];
      if (node > links && grid.at(node, other) != 0) continue;
      link(grid, node, other);
      if (node >= links) ends.insert(ends.end(), {node, other});
      ++made;
    }
  }
  return grid;
}

Grid watts_strogatz_grid(int64_t nodes, int64_t neighbours, double rewiring, std::uint64_t seed) {
  Grid grid(nodes, nodes);
  require_range("the number of neighbours on each side", neighbours, 0, (nodes - 1) / 2);
  require_range("the probability of rewiring", rewiring, 0, 1);
  for (int64_t node = 0; node < nodes; ++node) {
    for (int64_t step = 0; step <= neighbours; ++step) link(grid, node, (node + step) % nodes);
  }
  Rng rng(seed);
  std::vector<int64_t> degrees(nodes, 2 * neighbours);
  for (int64_t step = 1; step <= neighbours; ++step) {
    for (int64_t node = 0; node < nodes; ++node) {
      if (rng.uniform() >= rewiring || degrees[node] == nodes - 1) continue;
      int64_t other = node;
      while (grid.at(node, other) != 0) other = rng.below(nodes);
      const int64_t old = (node + step) % nodes;
      link(grid, node, old, false);
      link(grid, node, other);
      --degrees[old];
      ++degrees[other];
    }
  }
  return grid;
}

}  // namespace elf
