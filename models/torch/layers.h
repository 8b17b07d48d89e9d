#pragma once

#include <torch/nn/cloneable.h>
#include <torch/nn/modules/container/modulelist.h>
#include <torch/nn/modules/linear.h>
#include <torch/nn/modules/normalization.h>
#include <torch/nn/options/conv.h>
#include <torch/optim/optimizer.h>

#include "models/torch/functional.h"

// The layers of Python's elf.nn, as torch::nn modules with the same state. docs/layers.md describes
// them.
namespace elf::nn {

// Give a density or a layout, or neither for the full one.
struct Sparsity {
  std::int64_t block = 16;
  std::optional<double> density{};
  OptionalTensor layout{};
  Seed seed{};
  bool normalize = false;
};

// The state of a block-sparse layer, and what changes it.
class BlockWeights {
 public:
  double density() const;  // The share of the grid that is stored and open.
  // [outputs, inputs, *filter], with the gates and the normalisation applied.
  Tensor dense_weight() const;

  void init_identity(double scale = 1) const { functional::init_identity(weight, layout, scale); }
  void init_orthogonal(double scale = 1) const {
    functional::init_orthogonal(weight, layout, scale);
  }

  // These rewrite every gate to 0 or 1.
  void prune(double sparsity, std::string_view score = "max") const;
  void prune_below(double threshold, std::string_view score = "max") const;
  // Drops the closed blocks, also from the optimiser's state. Returns each block's new index, or
  // -1.
  Tensor compact(torch::optim::Optimizer* optimiser = nullptr) const;

  Tensor layout;
  Tensor weight;
  Tensor gates;
  Tensor bias;  // These two may be undefined.
  Tensor gain;

 protected:
  BlockWeights(std::int64_t inputs, std::int64_t outputs, at::IntArrayRef filter, bool has_bias,
               const Sparsity& sparsity);
  // Registers copies of the tensors, and keeps those.
  void attach(torch::nn::Module& module);
  Tensor normalized_weight() const;
  OptionalTensor optional_bias() const;
};

class BlockSparseLinearImpl : public torch::nn::Cloneable<BlockSparseLinearImpl>,
                              public BlockWeights {
 public:
  BlockSparseLinearImpl(const torch::nn::LinearOptions& options, const Sparsity& sparsity);
  BlockSparseLinearImpl(std::int64_t inputs, std::int64_t outputs, const Sparsity& sparsity = {})
      : BlockSparseLinearImpl({inputs, outputs}, sparsity) {}

  void reset() override { attach(*this); }
  Tensor forward(const Tensor& input);
};
TORCH_MODULE(BlockSparseLinear);

// The options choose the kind: torch::nn::Conv1dOptions to torch::nn::ConvTranspose3dOptions.
class BlockSparseConvImpl : public torch::nn::Cloneable<BlockSparseConvImpl>, public BlockWeights {
 public:
  template <std::size_t D>
  explicit BlockSparseConvImpl(const torch::nn::ConvOptions<D>& options,
                               const Sparsity& sparsity = {})
      : BlockSparseConvImpl(options, sparsity, std::in_place) {
    if (const auto* cells = std::get_if<torch::ExpandingArray<D>>(&options.padding())) {
      settings.padding = at::IntArrayRef(*cells).vec();
    }
    if (std::holds_alternative<torch::enumtype::kSame>(options.padding())) settings.padding = {};
  }

  template <std::size_t D>
  explicit BlockSparseConvImpl(const torch::nn::ConvTransposeOptions<D>& options,
                               const Sparsity& sparsity = {})
      : BlockSparseConvImpl(options, sparsity, std::in_place) {
    settings.transposed = true;
    settings.padding = at::IntArrayRef(options.padding()).vec();
    settings.output_padding = at::IntArrayRef(options.output_padding()).vec();
  }

  void reset() override { attach(*this); }
  Tensor forward(const Tensor& input);

  Geometry::Settings settings;

 private:
  template <class Options>
  BlockSparseConvImpl(const Options& options, const Sparsity& sparsity, std::in_place_t /*common*/)
      : BlockWeights(options.in_channels(), options.out_channels(), options.kernel_size(),
                     options.bias(), sparsity),
        settings{at::IntArrayRef(options.stride()).vec(),
                 {0},
                 at::IntArrayRef(options.dilation()).vec()} {
    TORCH_CHECK_VALUE(options.groups() == 1 &&
                          std::holds_alternative<torch::enumtype::kZeros>(options.padding_mode()),
                      "a block-sparse convolution has one group, and pads with zeros");
    attach(*this);
  }
};
TORCH_MODULE(BlockSparseConv);

// Follows a convolution with these sizes and settings.
class EdgeBiasImpl : public torch::nn::Cloneable<EdgeBiasImpl> {
 public:
  EdgeBiasImpl(std::int64_t channels, const Geometry::Sizes& input_size,
               const Geometry::Sizes& kernel_size, const Geometry::Settings& settings = {});

  void reset() override;
  Tensor forward(const Tensor& input);
  std::int64_t num_classes() const { return gain.size(0); }

  Tensor gain;
  Tensor bias;

 private:
  Tensor classes_;
};
TORCH_MODULE(EdgeBias);

struct SparseLSTMOptions {
  std::int64_t input_size;
  std::int64_t hidden_size;
  Sparsity sparsity{};
  std::int64_t inner_steps = 5;
  bool share_weights = false;
  double dropout = 0;
};

class SparseLSTMCellImpl : public torch::nn::Cloneable<SparseLSTMCellImpl> {
 public:
  using State = std::tuple<Tensor, Tensor>;  // h and c.

  explicit SparseLSTMCellImpl(SparseLSTMOptions options);

  void reset() override;
  State forward(const Tensor& input, const std::optional<State>& state = {});

 private:
  SparseLSTMOptions options_;
  torch::nn::ModuleList layers_{nullptr};  // For m and a, the inner steps, and i, f, o and u.
  torch::nn::ModuleList norms_{nullptr};
};
TORCH_MODULE(SparseLSTMCell);

}  // namespace elf::nn
