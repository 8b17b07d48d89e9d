#pragma once

#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "elf_core/tensor.h"
#include "kernels/cpu/activation.h"
#include "kernels/cpu/binary.h"
#include "kernels/cpu/gather.h"
#include "kernels/cpu/normalization.h"
#include "kernels/cpu/pooling.h"
#include "kernels/geometry.h"
#include "kernels/layout.h"

namespace elf {

// How one row of a value lies inside a plan. In row-major order it is [before][channels][after],
// and in memory [cells][padded channels], where the cells are [before][after]. Padding is zero.
struct Form {
  static constexpr int kFlat = -1;  // In place of an axis: all its elements are channels.

  static Form along(const Shape& shape, int axis);
  // The product is quickest on multiples of 16.
  static std::int64_t pad(std::int64_t channels) {
    return channels <= 8 ? 8 : (channels + 15) / 16 * 16;
  }

  std::int64_t cells() const { return before * after; }
  std::int64_t padded() const { return pad(channels); }
  std::int64_t elements() const { return cells() * channels; }
  std::int64_t size() const { return cells() * padded(); }
  // Where each element lies, in row-major order.
  std::vector<std::int32_t> offsets() const;
  bool operator==(const Form&) const = default;

  std::int64_t before = 1;
  std::int64_t channels = 1;
  std::int64_t after = 1;
};

// Numbers that broadcast against a value.
struct Constant {
  static Constant scalar(double value) { return {{}, {static_cast<float>(value)}}; }

  Shape shape;
  std::vector<float> values;
};

// The weights of a product, as the model stores them.
struct Filters {
  Tensor weight;
  std::int64_t inputs;
  std::int64_t outputs;
  std::int64_t taps = 1;
  // If they are dense, the distances between channels. Taps are adjacent.
  std::int64_t input_stride = 0;
  std::int64_t output_stride = 0;
  std::int64_t groups = 1;
  // If they are sparse.
  std::optional<Layout> layout{};
  std::optional<Tensor> gates{};
};

// y = gain · x + bias, for each channel and each class of cells.
struct Affine {
  std::vector<float> gain;            // [classes][padded channels]
  std::vector<float> bias;            // [classes][padded channels]
  std::vector<std::int32_t> classes;  // By cell. Empty if there is one class.
};

// The unit of the compiler's work: output = activation(affine(core(inputs)) + residual), on one
// row. Lowering makes steps between values, and the choice of layouts turns them into steps between
// buffers, which fusion then joins.
struct Step {
  struct Copy {};
  // For each element of the output, which of the inputs' elements it is, counted through all
  // inputs, or -1 for a zero. With no indices it is a reshape. Layouts turn it into a Gather.
  struct Shuffle {
    std::vector<std::int32_t> indices;
  };
  // Layouts turn it into an Affine.
  struct Scale {
    Constant gain;
    Constant bias;
  };
  struct Gather {
    std::vector<cpu::Run> runs;
  };
  struct Product {
    std::shared_ptr<const Filters> filters;
    std::optional<Geometry> geometry;
  };
  struct Softmax {
    bool log;
  };
  // The rows of a table that the input's elements name.
  struct Lookup {
    Tensor table;
  };
  // [..., m, k] by [..., k, n].
  struct MatMul {
    std::int64_t count;
  };
  using Core = std::variant<Copy, Shuffle, Scale, Gather, Product, Softmax, Lookup, MatMul,
                            cpu::Binary, cpu::Pooling, cpu::Normalization>;

  static constexpr int kAnyAxis = -2;

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&core);
  }
  std::vector<int> reads() const;  // The inputs and the residual.

  Core core;
  std::vector<int> inputs;
  int output = 0;
  int axis = kAnyAxis;  // The one that the core takes for the channels.
  std::optional<Affine> affine{};
  std::optional<int> residual{};
  cpu::Activation activation{};
};

// Steps between buffers, and how rows cross their border.
struct Routine {
  // The shuffle between a caller's rows and a buffer.
  struct Transfer {
    int port;  // Among the inputs, or among the outputs.
    int buffer;
    Form form;
    float factor = 1;
  };

  std::vector<Form> buffers;
  std::vector<Transfer> reads;
  std::vector<Step> steps;
  std::vector<Transfer> writes;
};

}  // namespace elf
