#include "kernels/layout.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "elf_core/error.h"
#include "elf_core/random.h"

namespace elf {
namespace {

void check_sides(std::int64_t input_blocks, std::int64_t output_blocks) {
  require_range("a layout's number of input blocks", input_blocks, 1, Layout::kMaxSide);
  require_range("a layout's number of output blocks", output_blocks, 1, Layout::kMaxSide);
}

int quarter(int count) { return (count + 3) / 4; }

}  // namespace

Layout::Layout(std::span<const std::uint8_t> grid, std::int64_t input_blocks,
               std::int64_t output_blocks, std::int64_t block)
    : input_blocks_(static_cast<int>(input_blocks)),
      output_blocks_(static_cast<int>(output_blocks)),
      block_(static_cast<int>(block)) {
  require(block == 8 || block == 16 || block == 32 || block == 64,
          "the block size must be 8, 16, 32 or 64, not {}", block);
  check_sides(input_blocks, output_blocks);
  require(std::ssize(grid) == input_blocks * output_blocks, "a {}×{} layout cannot have {} cells",
          input_blocks, output_blocks, grid.size());
  for (int output = 0; output < output_blocks; ++output) {
    for (int input = 0; input < input_blocks; ++input) {
      if (grid[input * output_blocks + output] != 0) cells_.push_back({input, output});
    }
  }
  cut_segments();
}

Layout::Layout(std::vector<Cell> cells, int input_blocks, int output_blocks, int block)
    : input_blocks_(input_blocks),
      output_blocks_(output_blocks),
      block_(block),
      cells_(std::move(cells)) {
  cut_segments();
}

Layout Layout::covering(int inputs, int outputs) {
  const int block = padded(inputs) % 16 == 0 && padded(outputs) % 16 == 0 ? 16 : 8;
  const std::int64_t rows = padded(inputs) / block;
  const std::int64_t columns = padded(outputs) / block;
  return {std::vector<std::uint8_t>(rows * columns, 1), rows, columns, block};
}

void Layout::cut_segments() {
  std::vector<int> populations(output_blocks_);
  for (const Cell& cell : cells_) ++populations[cell.output];
  const int most = std::ranges::max(populations);
  int least = most;
  for (const int population : populations) {
    if (population > 0) least = std::min(least, population);
  }
  // Columns are cut only where some are more than twice as long as others.
  const int piece = most <= 2 * least ? most : std::max(quarter(most), 2 * least);
  const int shortest_rest = std::max(quarter(piece), 4);

  int start = 0;
  int locks = 0;
  for (int output = 0; output < output_blocks_; ++output) {
    int rest = populations[output];
    const int lock = rest >= piece + shortest_rest ? ++locks : 0;
    while (rest > 0) {
      const int length = rest >= piece + shortest_rest ? piece : rest;
      segments_.push_back({start, length, output, lock});
      start += length;
      rest -= length;
    }
  }
  for (int output = 0; output < output_blocks_; ++output) {
    if (populations[output] == 0) segments_.push_back({start, 0, output, 0});
  }
}

std::vector<int> Layout::blocks_by_input() const {
  std::vector<int> next(input_blocks_ + 1);
  for (const Cell& cell : cells_) ++next[cell.input + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<int> order(cells_.size());
  for (int w = 0; w < std::ssize(cells_); ++w) order[next[cells_[w].input]++] = w;
  return order;
}

Layout Layout::transposed() const {
  std::vector<Cell> cells;
  for (const int w : blocks_by_input()) cells.push_back({cells_[w].output, cells_[w].input});
  return {std::move(cells), output_blocks_, input_blocks_, block_};
}

void Layout::transpose_weights(const float* weights, int taps, float* transposed) const {
  const std::int64_t side = block_;
  for (const std::int64_t w : blocks_by_input()) {
    for (int tap = taps - 1; tap >= 0; --tap) {
      const float* source = weights + (w * taps + tap) * side * side;
      for (std::int64_t j = 0; j < side; ++j) {
        for (std::int64_t i = 0; i < side; ++i) *transposed++ = source[i * side + j];
      }
    }
  }
}

std::vector<std::uint8_t> balanced_grid(int input_blocks, int output_blocks, double density,
                                        std::uint64_t seed) {
  check_sides(input_blocks, output_blocks);
  require_range("the density", density, 0, 1);
  const std::int64_t rows = input_blocks;
  const std::int64_t columns = output_blocks;
  const std::int64_t count = std::max<std::int64_t>(
      std::llround(density * static_cast<double>(rows * columns)), density > 0 ? 1 : 0);
  Rng rng(seed);
  const auto shuffled = [&rng](int size) {
    std::vector<int> order(size);
    std::iota(order.begin(), order.end(), 0);
    for (int last = size - 1; last > 0; --last) std::swap(order[last], order[rng.below(last + 1)]);
    return order;
  };
  const std::vector<int> row_order = shuffled(input_blocks);
  const std::vector<int> column_order = shuffled(output_blocks);

  // Wrapped diagonals fill rows and columns evenly, and visit no cell twice.
  std::vector<std::uint8_t> grid(rows * columns);
  const auto at = [&](int row, int column) -> auto& { return grid[row * columns + column]; };
  std::vector<Layout::Cell> cells(count);
  const std::int64_t diagonal = std::lcm(rows, columns);
  for (std::int64_t n = 0; n < count; ++n) {
    cells[n] = {row_order[n % rows], column_order[(n + n / diagonal) % columns]};
    at(cells[n].input, cells[n].output) = 1;
  }
  // Two cells that trade columns keep every population, and break up the bands.
  for (std::int64_t attempt = 0; attempt < 8 * count; ++attempt) {
    Layout::Cell& a = cells[rng.below(count)];
    Layout::Cell& b = cells[rng.below(count)];
    if (at(a.input, b.output) != 0 || at(b.input, a.output) != 0) continue;
    std::swap(at(a.input, a.output), at(a.input, b.output));
    std::swap(at(b.input, b.output), at(b.input, a.output));
    std::swap(a.output, b.output);
  }
  return grid;
}

}  // namespace elf
