// Packing weights, and one product on global memory.

#include "kernels/cuda/launch.h"
#include "kernels/cuda/tile.cuh"

namespace elf::gpu {
namespace {

constexpr int kPackThreads = 256;
constexpr int kProductWarps = 4;

// A thread for each word.
ELF_KERNEL(kPackThreads, 1) void pack_kernel(ELF_CALL call) {
  const auto& [precision, tiles, blocks, gates, packed] = *std::get_if<Pack>(&call);
  const TileShape shape{precision, tiles.size};
  const int numbers = per_word(precision);
  const int index = block_index() * kPackThreads + thread_index();
  if (index >= tiles.elements() / numbers) return;
  int rest = index;
  const auto take = [&](int size) {
    const int digit = rest % size;
    rest /= size;
    return digit;
  };
  const int word = take(4);
  const int lane = take(kWarp);
  const int pair = take(shape.pairs());
  const int slab = take(shape.slabs());
  const int step = take(shape.steps());
  const int column = tiles.column(rest / tiles.taps);
  const int first = tiles.start(column);
  rest -= first * tiles.taps;
  const int tile = first + take(tiles.start(column + 1) - first);
  const int tap = rest;

  const int i = step * shape.depth() + (lane % 4 * shape.words() + pair * 2 + word / 2) * numbers;
  const int j = lane / 4 * shape.lane_outputs() + slab * 2 + word % 2;
  const int block = tiles.block_at(tile, i, j);
  const float gate = block < 0 ? 0 : gates != nullptr ? gates[block] : 1;
  Word result = 0;
  for (int n = 0; n < numbers && gate != 0; ++n)
    result |= encode(precision, gate * blocks[tiles.weight_at(block, tap, i + n, j)]) << 16 * n;
  static_cast<Word*>(packed)[index] = result;
}

// A block's warps share a column's weights through L1, and neighbouring blocks share rows in L2.
template <Precision P, int Size>
ELF_KERNEL(kProductWarps* kWarp, 2)
void product_kernel(ELF_CALL call) {
  const Product& product = *std::get_if<Product>(&call);
  const Buffer& y = product.output.y;
  const Operands operands{y.rows(), matrix_of(P, product.x, product.tiles.inputs, 0),
                          matrix_of(P, product.output.residual, y.channels, 0),
                          matrix_of(P, y.data, y.channels, 0), Matrix{}};
  const int columns = product.tiles.columns();
  const int first = (block_index() / columns * kProductWarps + thread_index() / kWarp) *
                    TileShape{P, Size}.rows();
  if (first < operands.rows)
    ColumnProduct<P, Size>(product, operands, block_index() % columns, first).run();
}

}  // namespace

Launch launch_of(const Pack& pack) {
  return Launch::over(pack_kernel, pack.tiles.elements() / per_word(pack.precision), kPackThreads);
}

Launch launch_of(const Product& product) {
  const TileShape shape{product.output.y.precision, product.tiles.size};
  const auto kernel =
      with_shape(shape, [&]<Precision P, int Size> { return &product_kernel<P, Size>; });
  const int groups = (product.output.y.rows() - 1) / (kProductWarps * shape.rows()) + 1;
  return {kernel, groups * product.tiles.columns(), kProductWarps * kWarp};
}

}  // namespace elf::gpu
