#pragma once

#include "kernels/cuda/numbers.cuh"

// One warp's share of a product: a column of tiles, on a few rows.
//
// The weights are the tensor cores' first operand and the rows their second. The order of a sum is
// free, and so is that of the outputs, so packing chooses both such that each lane loads and stores
// consecutive channels of one row. Operands then go straight to registers, from global or shared
// memory alike, and no warp waits for another.
namespace elf::gpu {

// Packed weights are [column][tap][tile][step][slab][pair][lane][4 words].
struct TileShape {
  // Words of a row that a lane loads in a step. A pair of them makes one `mma`.
  constexpr int words() const { return size / per_word(precision) >= 16 ? 4 : 2; }
  constexpr int pairs() const { return words() / 2; }
  constexpr int depth() const { return 4 * words() * per_word(precision); }  // Inputs in a step.
  constexpr int steps() const { return size / depth(); }
  constexpr int slabs() const { return size / 16; }  // Of 16 outputs.
  constexpr int lane_outputs() const { return size / 8; }
  // Runs of 8 rows: as many as leave registers for two steps' operands.
  constexpr int octets() const { return size == 64 ? 4 : size == 32 ? 6 : 8; }
  constexpr int rows() const { return 8 * octets(); }

  Precision precision;
  int size;
};

// Calls body.operator()<precision, size>().
template <class Body>
auto with_shape(const TileShape& shape, const Body& body) {
  const auto sized = [&]<Precision P>() {
    if (shape.size == 16) return body.template operator()<P, 16>();
    if (shape.size == 32) return body.template operator()<P, 32>();
    return body.template operator()<P, 64>();
  };
  using enum Precision;
  if (shape.precision == kFloat32) return sized.template operator()<kFloat32>();
  if (shape.precision == kFloat16) return sized.template operator()<kFloat16>();
  return sized.template operator()<kBFloat16>();
}

// Rows of channels in any memory.
struct Matrix {
  ELF_DEVICE Word* row(int index) const { return data + std::int64_t{index} * stride; }

  Word* data;  // May be null.
  int stride;  // In words.
};

ELF_DEVICE Matrix matrix_of(Precision precision, const void* data, int channels, int first_row) {
  const Matrix all{static_cast<Word*>(const_cast<void*>(data)), channels / per_word(precision)};
  return {data != nullptr ? all.row(first_row) : nullptr, all.stride};
}

// A product's operands, which start at the first cell of a board.
struct Operands {
  int rows;  // Of the result.
  Matrix x;
  Matrix residual;
  Matrix y;
  Matrix copy;  // Another place for the result.
};

template <Precision P, int Size>
class ColumnProduct {
 public:
  ELF_DEVICE ColumnProduct(const Product& product, const Operands& operands, int column, int first)
      : product_(product),
        operands_(operands),
        column_(column),
        first_(first),
        first_tile_(product.tiles.start(column)),
        steps_((product.tiles.start(column + 1) - first_tile_) * kSteps),
        step_(steps_),
        weights_(static_cast<const Words<4>*>(product.packed) + lane() +
                 std::int64_t{first_tile_} * product.tiles.taps * kSteps * kLoads * kWarp) {
#pragma unroll
    for (int octet = 0; octet < kOctets; ++octet) {
      const int row = first + 8 * octet + lane() / 4;
      const int board = row / product.sources.result_cells;
      cells_[octet] = row < operands.rows ? row - board * product.sources.result_cells : -1;
      origins_[octet] = board * product.sources.source_cells;
    }
  }

  // Each step's operands are on their way while the step before is multiplied.
  ELF_DEVICE void run() {
    Step even;
    Step odd;
    int left = steps_ * product_.tiles.taps;
    if (left > 0) fetch(even);
    for (; left > 1; left -= 2) {
      fetch(odd);
      multiply(even);
      if (left > 2) fetch(even);
      multiply(odd);
    }
    if (left == 1) multiply(even);

    const int channel = column_ * Size + lane() / 4 * kOutputs;
#pragma unroll
    for (int nth = 0; nth < 2 * kOctets; ++nth) {
      const int row = first_ + nth / 2 * 8 + lane() % 4 * 2 + nth % 2;
      float sums[kOutputs];
#pragma unroll
      for (int n = 0; n < kOutputs; ++n) sums[n] = sums_[n / 2][nth / 2][n % 2 * 2 + nth % 2];
      if (row < operands_.rows && channel < product_.tiles.outputs) finish(sums, row, channel);
    }
  }

 private:
  static constexpr int kWords = TileShape{P, Size}.words();
  static constexpr int kPairs = TileShape{P, Size}.pairs();
  static constexpr int kSteps = TileShape{P, Size}.steps();
  static constexpr int kSlabs = TileShape{P, Size}.slabs();
  static constexpr int kOctets = TileShape{P, Size}.octets();
  static constexpr int kOutputs = TileShape{P, Size}.lane_outputs();
  static constexpr int kLoads = kSlabs * kPairs;
  static constexpr int kPerWord = per_word(P);

  struct Step {
    Words<4> weights[kLoads];
    Words<kWords> x[kOctets];
  };

  ELF_DEVICE static int lane() { return thread_index() % kWarp; }

  ELF_DEVICE void next_tap() {
    const Sources& sources = product_.sources;
#pragma unroll
    for (int octet = 0; octet < kOctets; ++octet) {
      int cell = cells_[octet];
      if (cell >= 0 && sources.table != nullptr) cell = sources.table[tap_start_ + cell];
      rows_[octet] = cell >= 0 ? origins_[octet] + cell : -1;
    }
    tap_start_ += sources.result_cells;
    step_ = 0;
  }

  ELF_DEVICE void fetch(Step& step) {
    if (step_ == steps_) next_tap();
    const int word = product_.tiles.first_input(first_tile_ + step_ / kSteps) / kPerWord +
                     (step_ % kSteps * 4 + lane() % 4) * kWords;
#pragma unroll
    for (int n = 0; n < kLoads; ++n) step.weights[n] = weights_[std::int64_t{n} * kWarp];
    const bool exists = word * kPerWord < product_.tiles.inputs;
#pragma unroll
    for (int octet = 0; octet < kOctets; ++octet) {
      step.x[octet] = {};
      if (exists && rows_[octet] >= 0)
        step.x[octet] = Words<kWords>::at(operands_.x.row(rows_[octet]), word);
    }
    weights_ += std::int64_t{kLoads} * kWarp;
    ++step_;
  }

  ELF_DEVICE void multiply(const Step& step) {
#pragma unroll
    for (int n = 0; n < kLoads; ++n) {
#pragma unroll
      for (int octet = 0; octet < kOctets; ++octet) {
        const Word* pair = step.x[octet].words + n % kPairs * 2;
        accumulate<P>(sums_[n / kPairs][octet], step.weights[n].words, pair[0], pair[1]);
      }
    }
  }

  ELF_DEVICE void finish(const float (&sums)[kOutputs], int row, int channel) const {
    using Floats = Words<kOutputs>;
    using Numbers = Words<kOutputs / kPerWord>;
    const Output& output = product_.output;
    const int kind = output.classes != nullptr ? output.classes[row % output.y.cells] : 0;
    const int parameter = kind * output.y.channels + channel;
    const int word = channel / kPerWord;
    Floats gain{};
    Floats bias{};
    Numbers residual{};
    Numbers result{};
    if (output.gain != nullptr) gain = Floats::at(output.gain, parameter);
    if (output.bias != nullptr) bias = Floats::at(output.bias, parameter);
    if (operands_.residual.data != nullptr)
      residual = Numbers::at(operands_.residual.row(row), word);
#pragma unroll
    for (int n = 0; n < kOutputs; ++n) {
      float y = output.gain != nullptr ? sums[n] * as_float(gain.words[n]) : sums[n];
      y += as_float(bias.words[n]) + decode(P, residual.template bits<P>(n));
      if (channel + n >= output.y.used || (output.activation && y < 0)) y = 0;
      result.words[n / kPerWord] |= encode(P, y) << n % kPerWord * 16;
    }
    if (operands_.y.data != nullptr) result.store(operands_.y.row(row), word);
    if (operands_.copy.data != nullptr) result.store(operands_.copy.row(row), word);
  }

  const Product& product_;
  const Operands& operands_;
  int column_;
  int first_;
  int first_tile_;
  int steps_;  // In each tap.
  int step_;
  int tap_start_ = 0;
  const Words<4>* weights_;
  // For each row that this lane loads: its cell or -1, the first row of its board's source, and
  // the row that it reads through the current tap or -1.
  int cells_[kOctets];
  int origins_[kOctets];
  int rows_[kOctets];
  float sums_[kSlabs][kOctets][4] = {};
};

}  // namespace elf::gpu
