// Several products on boards that stay in shared memory. A block holds two copies of its boards:
// each layer reads one, and overwrites the other, which is where a residual block's skip lies.

#include <algorithm>

#include "kernels/cuda/launch.h"
#include "kernels/cuda/tile.cuh"

namespace elf::gpu {
namespace {

constexpr int kTowerWarps = 8;

template <Precision P, int Size>
ELF_DEVICE void run_layer(const Product& product, const Operands& operands) {
  constexpr int kRows = TileShape{P, Size}.rows();
  const int groups = (operands.rows + kRows - 1) / kRows;
  const int items = groups * product.tiles.columns();
  for (int item = thread_index() / kWarp; item < items; item += kTowerWarps)
    ColumnProduct<P, Size>(product, operands, item / groups, item % groups * kRows).run();
}

template <Precision P>
ELF_KERNEL(kTowerWarps* kWarp, 1)
void tower_kernel(ELF_CALL call) {
  const auto& [x, layers, count, stride] = *std::get_if<Tower>(&call);
  const int share = (x.boards + block_count() - 1) / block_count() * x.cells;
  const int first = block_index() * share;
  const int rows = std::min(share, x.rows() - first);
  const auto copy = [&](int nth) {
    return Matrix{shared_memory() + std::int64_t{nth % 2} * share * (stride / 4), stride / 4};
  };

  const Matrix input = matrix_of(P, x.data, x.channels, first);
  for (int word = 4 * thread_index(); word < rows * input.stride; word += 4 * kTowerWarps * kWarp)
    Words<4>::at(input.data, word).store(copy(0).row(word / input.stride), word % input.stride);

  for (int index = 0; index < count; ++index) {
    const auto& [product, adds_skipped] = layers[index];
    const Output& output = product.output;
    const Operands operands{
        rows, copy(index),
        adds_skipped ? copy(index + 1) : matrix_of(P, output.residual, output.y.channels, first),
        copy(index + 1), matrix_of(P, output.y.data, output.y.channels, first)};
    barrier();
    if (product.tiles.size == 16) {
      run_layer<P, 16>(product, operands);
    } else if (product.tiles.size == 32) {
      run_layer<P, 32>(product, operands);
    } else {
      run_layer<P, 64>(product, operands);
    }
  }
}

}  // namespace

// The fewest waves of blocks over the processors, with the boards spread evenly.
Launch launch_of(const Tower& tower, const Gpu::Size& gpu) {
  const auto over = [](int total, int part) { return (total + part - 1) / part; };
  const Buffer& x = tower.x;
  const int board_bytes = 2 * x.cells * tower.stride;
  const int most = gpu.shared_bytes / board_bytes;
  const int waves = over(x.boards, most * gpu.processors);
  const int fills_a_warp = std::min(most, kWarp / x.cells);
  const int blocks = over(x.boards, std::max(over(x.boards, waves * gpu.processors), fills_a_warp));
  return {x.precision == Precision::kFloat16 ? tower_kernel<Precision::kFloat16>
                                             : tower_kernel<Precision::kBFloat16>,
          blocks, kTowerWarps * kWarp, over(x.boards, blocks) * board_bytes};
}

}  // namespace elf::gpu
