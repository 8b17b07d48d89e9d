#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace elf {

// Which blocks of a weight matrix exist. It is immutable and owns no weights.
//
// Weights are stored as [blocks][block][block], by rising output block and then input block: the
// order in which the forward product reads them. Element [w][i][j] joins input
// cells()[w].input * block + i to output cells()[w].output * block + j.
class Layout {
 public:
  struct Cell {
    int input;
    int output;
  };

  // A run of blocks in one column of the grid: a unit of work. The pieces of a cut column share a
  // lock number, from 1, and their sums are added in table order. An empty column has a segment of
  // length 0, after all the others, which writes its zeros.
  struct Segment {
    int start;  // The first block.
    int length;
    int output;
    int lock;
    bool operator==(const Segment&) const = default;
  };

  static constexpr int kMaxSide = 65535;
  static constexpr int kMaxCells = 1 << 28;

  // `grid` is row-major, input blocks by output blocks. `block` is 8, 16, 32 or 64.
  Layout(std::span<const std::uint8_t> grid, std::int64_t input_blocks, std::int64_t output_blocks,
         std::int64_t block);

  int block() const { return block_; }
  int inputs() const { return input_blocks_ * block_; }
  int outputs() const { return output_blocks_ * block_; }
  std::int64_t weight_count() const { return std::ssize(cells_) * block_ * block_; }
  const std::vector<Cell>& cells() const { return cells_; }
  const std::vector<Segment>& segments() const { return segments_; }

  // One of `count` runs of whole columns, with nearly equal numbers of blocks.
  std::span<const Segment> share_of_segments(std::int64_t index, std::int64_t count) const;

  // The layout of the input gradient, and which of these blocks each of its own is.
  Layout transposed() const;
  std::vector<int> blocks_by_input() const;

  // The same blocks among more channels, which are multiples of the block.
  Layout widened(std::int64_t inputs, std::int64_t outputs) const;
  // The layout of the given blocks, in rising order.
  Layout keeping(std::span<const int> blocks) const;

 private:
  Layout(std::vector<Cell> cells, int input_blocks, int output_blocks, int block);
  void cut_segments();

  int input_blocks_;
  int output_blocks_;
  int block_;
  std::vector<Cell> cells_;
  std::vector<Segment> segments_;
};

void check_block(std::int64_t block);
void check_sides(std::int64_t input_blocks, std::int64_t output_blocks);

}  // namespace elf
