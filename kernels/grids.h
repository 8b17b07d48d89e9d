#pragma once

#include <cstdint>
#include <vector>

// Seeded patterns for layouts.
namespace elf {

// Input blocks by output blocks, row-major.
struct Grid {
  Grid(std::int64_t input_blocks, std::int64_t output_blocks);
  std::uint8_t& at(std::int64_t row, std::int64_t column) { return cells[row * columns + column]; }

  std::int64_t rows;
  std::int64_t columns;
  std::vector<std::uint8_t> cells;
};

// These two set round(density × cells) cells, and at least one unless the density is 0.
Grid random_grid(std::int64_t rows, std::int64_t columns, double density, std::uint64_t seed);
// Rows differ by at most one in their populations, and so do columns. The wrapped `diagonal` is
// filled first.
Grid balanced_grid(std::int64_t rows, std::int64_t columns, double density, std::uint64_t seed,
                   bool diagonal = false);

// The next two are symmetric and have the diagonal. Here each new node links to `links` earlier
// ones, drawn in proportion to their degrees, and the first `links` nodes are all joined.
Grid barabasi_albert_grid(std::int64_t nodes, std::int64_t links, std::uint64_t seed);
// A ring with `neighbours` on each side, each of whose edges moves with probability `rewiring`.
Grid watts_strogatz_grid(std::int64_t nodes, std::int64_t neighbours, double rewiring,
                         std::uint64_t seed);

}  // namespace elf
