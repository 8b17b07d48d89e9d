#include "kernels/layout.h"

#include <algorithm>
#include <numeric>

#include "elf_core/error.h"

namespace elf {
namespace {

int quarter(int count) { return (count + 3) / 4; }

}  // namespace

void check_block(std::int64_t block) {
  require(block == 8 || block == 16 || block == 32 || block == 64,
          "the block size must be 8, 16, 32 or 64, not {}", block);
}

void check_sides(std::int64_t input_blocks, std::int64_t output_blocks) {
  require_range("a layout's number of input blocks", input_blocks, 1, Layout::kMaxSide);
  require_range("a layout's number of output blocks", output_blocks, 1, Layout::kMaxSide);
  require_range("a layout's number of cells", input_blocks * output_blocks, 1, Layout::kMaxCells);
}

Layout::Layout(std::span<const std::uint8_t> grid, std::int64_t input_blocks,
               std::int64_t output_blocks, std::int64_t block)
    : input_blocks_(static_cast<int>(input_blocks)),
      output_blocks_(static_cast<int>(output_blocks)),
      block_(static_cast<int>(block)) {
  check_block(block);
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

Layout Layout::widened(std::int64_t inputs, std::int64_t outputs) const {
  return {cells_, static_cast<int>(inputs / block_), static_cast<int>(outputs / block_), block_};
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

Layout Layout::keeping(std::span<const int> blocks) const {
  std::vector<Cell> cells;
  cells.reserve(blocks.size());
  for (const int w : blocks) cells.push_back(cells_[w]);
  return {std::move(cells), input_blocks_, output_blocks_, block_};
}

std::span<const Layout::Segment> Layout::share_of_segments(std::int64_t index,
                                                           std::int64_t count) const {
  const auto border = [&](std::int64_t share) {
    if (share == count) return segments_.end();
    auto at = std::ranges::partition_point(segments_, [&](const Segment& segment) {
      return segment.start * count < std::ssize(cells_) * share;
    });
    while (at != segments_.begin() && at != segments_.end() && at->output == at[-1].output) ++at;
    return at;
  };
  return {border(index), border(index + 1)};
}

}  // namespace elf
