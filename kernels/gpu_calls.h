#pragma once

#include <cstdint>
#include <variant>

#include "elf_core/tensor.h"
#include "kernels/cpu/activation.h"
#include "kernels/cpu/binary.h"
#include "kernels/cpu/pooling.h"

// The arguments of each GPU kernel. Every pointer is to the GPU's memory, on a 16-byte boundary.
// Two lists of calls that compare equal make the same graph.
namespace elf::gpu {

// How activations and packed weights are stored. Sums are float32 in each.
enum class Precision : std::uint8_t { kFloat32, kFloat16, kBFloat16 };

constexpr int bytes_of(Precision precision) { return precision == Precision::kFloat32 ? 4 : 2; }

// Activations as [boards][cells][channels], of which the first `used` channels count.
struct Buffer {
  constexpr int rows() const { return boards * cells; }
  bool operator==(const Buffer&) const = default;

  Precision precision;
  void* data;
  int boards;
  int cells;
  int channels;
  int used;
};

// y = activation(gain · result + bias + residual), and zero in the other channels.
struct Output {
  bool operator==(const Output&) const = default;

  Buffer y;
  const float* gain = nullptr;            // [classes][channels]
  const float* bias = nullptr;            // [classes][channels]
  const std::int32_t* classes = nullptr;  // By cell.
  const void* residual = nullptr;         // Shaped like y.
  cpu::Activation activation{};
};

// A layout as square tiles, each of which holds one or more of its blocks. They lie by column, and
// a column is a run of `size` outputs. The last tiles may reach past the inputs and the outputs.
struct Tiles {
  constexpr int columns() const { return (outputs + size - 1) / size; }
  constexpr std::int64_t elements() const { return std::int64_t{count} * taps * size * size; }
  constexpr int start(int column) const { return table[column]; }
  constexpr int column(int tile) const { return table[columns() + 1 + tile]; }
  constexpr int first_input(int tile) const { return table[columns() + 1 + count + tile]; }
  // The block that joins a tile's input i to its output j, or -1.
  constexpr int block_at(int tile, int i, int j) const {
    const int side = size / block;
    return table[columns() + 1 + 2 * count + (tile * side + i / block) * side + j / block];
  }
  // Where that weight lies among [blocks][taps][block][block].
  constexpr std::int64_t weight_at(int in_block, int tap, int i, int j) const {
    const int within = transposed ? j % block * block + i % block : i % block * block + j % block;
    return (std::int64_t{in_block} * taps + tap) * block * block + within;
  }
  bool operator==(const Tiles&) const = default;

  int size;  // 16, 32 or 64.
  int block;
  int inputs;
  int outputs;
  int count;
  bool transposed;  // Whether these are the tiles of the input gradient.
  int taps = 1;
  const std::int32_t* table = nullptr;
};

// Which row of its input each row of a product reads. By default, its own.
struct Sources {
  bool operator==(const Sources&) const = default;

  int source_cells = 1;
  int result_cells = 1;
  const std::int32_t* table = nullptr;  // [taps][result cells]: a cell of the source, or -1.
};

// Turns float32 blocks, times their gates if any, into what a Product reads.
struct Pack {
  bool operator==(const Pack&) const = default;

  Precision precision;
  Tiles tiles;
  const float* blocks;
  const float* gates;
  void* packed;  // Of tiles.elements().
};

// A linear layer or a convolution. Channels are multiples of 8, and its only activation is ReLU.
struct Product {
  bool operator==(const Product&) const = default;

  Tiles tiles;
  Sources sources;
  const void* packed;
  const void* x;
  Output output;
};

// Products of 16-bit numbers, each on the result of the one before, which keep their boards in
// shared memory. A result whose data is null stays there.
struct Tower {
  struct Layer {
    bool operator==(const Layer&) const = default;

    Product product;
    bool adds_skipped;  // Whether its residual is the input of the layer before.
  };

  // The bytes between two rows in shared memory, such that a warp's loads meet in no bank.
  static constexpr int row_bytes(int channels, int tile) {
    return (channels + 63) / 64 * 128 + (tile == 16 ? 32 : 64);
  }
  bool operator==(const Tower&) const = default;

  Buffer x;
  const Layer* layers;
  int count;
  int stride;  // From row_bytes. Two boards must fit into shared memory.
};

// xᵀ · dy over each of `shares` runs of the rows, as [shares][tiles][taps][size][size].
struct TileGradient {
  bool operator==(const TileGradient&) const = default;

  Tiles tiles;
  Sources sources;
  const void* x;
  Buffer dy;
  int shares;
  float* sums;
};

// Adds up those shares into the blocks' gradient. A closed block learns as if its gate were 1.
struct BlockGradient {
  bool operator==(const BlockGradient&) const = default;

  Tiles tiles;
  const float* sums;
  int shares;
  const float* gates;
  float* dblocks;
};

// For each output, with v all its weights: gain · v / sqrt(max(Σv², ε)). With `incoming`, the
// result is the weights' gradient instead.
struct NormalizeWeights {
  bool operator==(const NormalizeWeights&) const = default;

  Tiles tiles;
  const float* blocks;
  const float* gain;
  float* result;
  const float* incoming = nullptr;
  float* dgain = nullptr;
};

// A caller's rows, as [pieces][boards][piece], of a value that is [before][used][after].
struct Port {
  bool operator==(const Port&) const = default;

  void* data;
  DType dtype;
  int piece;  // 0 if it has no batch, and serves every board.
  int after;
  int planes;  // The size of axis 1 if that varies fastest, and otherwise 1.
};

struct Read {
  bool operator==(const Read&) const = default;

  Port port;
  float factor;
  Output output;
};

struct Write {
  bool operator==(const Write&) const = default;

  Buffer x;
  Port port;
};

// x may be y.
struct Copy {
  bool operator==(const Copy&) const = default;

  const void* x;
  Output output;
};

struct Gather {
  // Element `index` of a row of `size`, in a buffer `start` times the boards after `memory`.
  struct Origin {
    std::int32_t start;
    std::int32_t size;  // 0 for a zero.
    std::int32_t index;
  };
  bool operator==(const Gather&) const = default;

  const void* memory;
  const Origin* origins;  // [cells][channels]
  Output output;
};

struct Binary {
  bool operator==(const Binary&) const = default;

  cpu::Binary operation;
  const void* a;
  const void* b;
  Output output;
};

struct Pool {
  struct Window {
    std::int32_t first;
    std::int32_t last;
    float factor;
  };
  bool operator==(const Pool&) const = default;

  cpu::Pooling::Kind kind;
  const Window* windows;
  const cpu::Pooling::Read* reads;
  const float* weights;
  Buffer x;
  Output output;
};

struct Lookup {
  bool operator==(const Lookup&) const = default;

  const float* table;
  int entries;
  Buffer indices;
  float* faults;  // By board: an index outside the table, or 0.
  Output output;
};

// For each board, `count` matrices of a by as many of b.
struct MatMul {
  bool operator==(const MatMul&) const = default;

  int count;
  Buffer a;
  const void* b;
  Output output;
};

// Works on groups of so many consecutive cells and channels.
struct Normalize {
  enum class Kind : std::uint8_t { kCentred, kUncentred, kSoftmax, kLogSoftmax };
  bool operator==(const Normalize&) const = default;

  Kind kind;
  int cells;
  int channels;
  float epsilon;
  const void* x;
  Output output;
};

using Call = std::variant<Pack, Product, Tower, TileGradient, BlockGradient, NormalizeWeights, Read,
                          Write, Copy, Gather, Binary, Pool, Lookup, MatMul, Normalize>;

}  // namespace elf::gpu
