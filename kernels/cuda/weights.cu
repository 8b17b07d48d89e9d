// The gradient of a product's weights, and their normalisation. Nothing is summed by atomics, so
// each result is the same in every run.

#include <algorithm>

#include "kernels/cuda/launch.h"
#include "kernels/cuda/tile.cuh"

namespace elf::gpu {
namespace {

constexpr int kWeightThreads = 128;

ELF_DEVICE int weight_thread() { return block_index() * kWeightThreads + thread_index(); }

// One lane's part in a tile's gradient. The sum runs over rows: each quarter of a warp's lanes
// walks a quarter of them, and each lane loads Size / 8 consecutive channels of both operands.
template <Precision P, int Size>
class GradientWalk {
 public:
  static constexpr int kChannels = Size / 8;
  static constexpr int kRows = 2 * per_word(P);  // In a step.
  using Numbers = Words<kChannels / per_word(P)>;

  ELF_DEVICE GradientWalk(const TileGradient& call, int share, int tile, int tap)
      : call_(call),
        tap_start_(tap * call.sources.result_cells),
        input_(call.tiles.first_input(tile) + thread_index() % kWarp / 4 * kChannels),
        output_(call.tiles.column(tile) * Size + thread_index() % kWarp / 4 * kChannels),
        steps_((call.dy.rows() - 1) / (call.shares * 4 * kRows) + 1),
        row_((share * 4 + thread_index() % 4) * steps_ * kRows),
        cell_(row_ % call.sources.result_cells),
        board_(row_ / call.sources.result_cells) {}

  // Writes [Size][Size].
  ELF_DEVICE void run(float* to) {
    float sums[kChannels / 2][kChannels][4] = {};
    for (int step = 0; step < steps_; ++step) {
      Numbers x[kRows] = {};
      Numbers dy[kRows] = {};
#pragma unroll
      for (int n = 0; n < kRows; ++n) load_row(x[n], dy[n]);
#pragma unroll
      for (int i = 0; i < kChannels; i += 2) {
        const Word a[4] = {down(x, 0, i), down(x, 0, i + 1), down(x, 1, i), down(x, 1, i + 1)};
#pragma unroll
        for (int j = 0; j < kChannels; ++j)
          accumulate<P>(sums[i / 2][j], a, down(dy, 0, j), down(dy, 1, j));
      }
    }
    const int lane = thread_index() % kWarp;
#pragma unroll
    for (int i = 0; i < kChannels; ++i) {
      Words<2 * kChannels> run;
#pragma unroll
      for (int j = 0; j < 2 * kChannels; ++j)
        run.words[j] = as_word(sums[i / 2][j % kChannels][i % 2 * 2 + j / kChannels]);
      run.store(to, (lane / 4 * kChannels + i) * Size + lane % 4 * 2 * kChannels);
    }
  }

 private:
  // One channel of the rows that fill the first word, or the second.
  ELF_DEVICE static Word down(const Numbers (&rows)[kRows], int word, int channel) {
    Word result = 0;
#pragma unroll
    for (int n = 0; n < per_word(P); ++n)
      result |= rows[word * per_word(P) + n].template bits<P>(channel) << 16 * n;
    return result;
  }

  ELF_DEVICE void load_row(Numbers& x, Numbers& dy) {
    const auto& [source_cells, result_cells, table] = call_.sources;
    const int cell = row_ >= call_.dy.rows() ? -1
                     : table != nullptr      ? table[tap_start_ + cell_]
                                             : 0;
    const auto load = [&](const void* data, int row, int channels, int channel) {
      return cell >= 0 && channel < channels
                 ? Numbers::at(data, (std::int64_t{row} * channels + channel) / per_word(P))
                 : Numbers{};
    };
    x = load(call_.x, board_ * source_cells + cell, call_.tiles.inputs, input_);
    dy = load(call_.dy.data, row_, call_.tiles.outputs, output_);
    ++row_;
    if (++cell_ < result_cells) return;
    cell_ = 0;
    ++board_;
  }

  const TileGradient& call_;
  int tap_start_;
  int input_;
  int output_;
  int steps_;
  int row_;
  int cell_;
  int board_;
};

// A warp for each share, tile and tap.
template <Precision P, int Size>
ELF_KERNEL(kWeightThreads, 2)
void tile_gradient_kernel(ELF_CALL call) {
  const TileGradient& gradient = *std::get_if<TileGradient>(&call);
  const int taps = gradient.tiles.taps;
  const int count = gradient.tiles.count;
  const int warp = weight_thread() / kWarp;
  if (warp >= gradient.shares * count * taps) return;
  GradientWalk<P, Size>(gradient, warp / taps / count, warp / taps % count, warp % taps)
      .run(gradient.sums + std::int64_t{warp} * Size * Size);
}

ELF_KERNEL(kWeightThreads, 1) void block_gradient_kernel(ELF_CALL call) {
  const auto& [tiles, sums, shares, gates, dblocks] = *std::get_if<BlockGradient>(&call);
  const int index = weight_thread();
  if (index >= tiles.elements()) return;
  const int j = index % tiles.size;
  const int i = index / tiles.size % tiles.size;
  const int square = index / tiles.size / tiles.size;
  const int block = tiles.block_at(square / tiles.taps, i, j);
  if (block < 0) return;
  float sum = 0;
  for (int share = 0; share < shares; ++share) sum += sums[share * tiles.elements() + index];
  if (gates != nullptr && gates[block] != 0) sum *= gates[block];
  dblocks[tiles.weight_at(block, square % tiles.taps, i, j)] = sum;
}

// A warp for each output.
ELF_KERNEL(kWeightThreads, 1) void normalize_weights_kernel(ELF_CALL call) {
  constexpr float kEpsilon = 1e-12F;
  const NormalizeWeights& norm = *std::get_if<NormalizeWeights>(&call);
  const Tiles& tiles = norm.tiles;
  const int output = weight_thread() / kWarp;
  if (output >= tiles.outputs) return;
  const int lane = thread_index() % kWarp;
  const auto for_each_weight = [&](const auto& visit) {
    const int j = output % tiles.size;
    const int inputs = tiles.taps * tiles.size;
    const int end = tiles.start(output / tiles.size + 1) * inputs;
    for (int n = tiles.start(output / tiles.size) * inputs + lane; n < end; n += kWarp) {
      const int block = tiles.block_at(n / inputs, n % tiles.size, j);
      if (block >= 0) visit(tiles.weight_at(block, n % inputs / tiles.size, n % tiles.size, j));
    }
  };

  float squares = 0;
  float dot = 0;
  for_each_weight([&](std::int64_t at) {
    squares += norm.blocks[at] * norm.blocks[at];
    if (norm.incoming != nullptr) dot += norm.blocks[at] * norm.incoming[at];
  });
  squares = warp_sum(squares);
  dot = warp_sum(dot);
  const float length = std::sqrt(larger(squares, kEpsilon));
  const float scale = norm.gain[output] / length;
  const float along = squares < kEpsilon ? 0 : dot / squares;
  if (norm.dgain != nullptr && lane == 0) norm.dgain[output] = dot / length;
  for_each_weight([&](std::int64_t at) {
    const float weight = norm.blocks[at];
    norm.result[at] =
        scale * (norm.incoming != nullptr ? norm.incoming[at] - weight * along : weight);
  });
}

}  // namespace

Launch launch_of(const TileGradient& gradient) {
  const Tiles& tiles = gradient.tiles;
  const auto kernel = with_shape({gradient.dy.precision, tiles.size}, [&]<Precision P, int Size> {
    return &tile_gradient_kernel<P, Size>;
  });
  return Launch::over(kernel, std::int64_t{gradient.shares} * tiles.count * tiles.taps * kWarp,
                      kWeightThreads);
}

Launch launch_of(const BlockGradient& gradient) {
  return Launch::over(block_gradient_kernel, gradient.tiles.elements(), kWeightThreads);
}

Launch launch_of(const NormalizeWeights& norm) {
  return Launch::over(normalize_weights_kernel, std::int64_t{norm.tiles.outputs} * kWarp,
                      kWeightThreads);
}

}  // namespace elf::gpu
