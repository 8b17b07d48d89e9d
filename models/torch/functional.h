#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <string>
#include <tuple>

#include "kernels/geometry.h"

// The logic of the layers, which the C++ modules call directly and Python through torch.ops.elf.
//
// A layout is a bool grid of input blocks by output blocks. A weight is [blocks, *filter, block,
// block], by rising output block and then input block, and element [..., i, j] of a block joins its
// input i to its output j. Gates are [blocks], and a gain is [outputs].
namespace elf::nn {

using at::Tensor;
using OptionalTensor = std::optional<Tensor>;
using Seed = std::optional<std::int64_t>;  // Without one, torch's generator decides.

namespace layouts {

// These two set round(density × cells) cells, and at least one unless the density is 0.
Tensor random(std::int64_t rows, std::int64_t columns, double density, Seed seed = {});
// Rows are equally full, and so are columns. The wrapped `diagonal` is filled first.
Tensor balanced(std::int64_t rows, std::int64_t columns, double density, Seed seed = {},
                bool diagonal = true);
Tensor barabasi_albert(std::int64_t nodes, std::int64_t links, Seed seed = {});
Tensor watts_strogatz(std::int64_t nodes, std::int64_t neighbours, double rewiring = 0.2,
                      Seed seed = {});
// Text, with two rows to a line.
std::string picture(const Tensor& layout);

// A checked copy of `layout`, or a balanced one of the `density`, or with neither the full one.
Tensor for_layer(std::int64_t inputs, std::int64_t outputs, std::int64_t block,
                 std::optional<double> density, const OptionalTensor& layout, Seed seed,
                 bool diagonal);

}  // namespace layouts

namespace functional {

Tensor sparse_linear(const Tensor& input, const Tensor& weight, const OptionalTensor& bias,
                     const Tensor& layout, const OptionalTensor& gates = {});
Tensor sparse_conv(const Tensor& input, const Tensor& weight, const OptionalTensor& bias,
                   const Tensor& layout, const OptionalTensor& gates,
                   const Geometry::Settings& settings);
// Scales the weights of each output to the length of its gain.
Tensor l2_normalize(const Tensor& weight, const Tensor& gain, const Tensor& layout);

// For each position of the convolution's result, its class: from 1, or 0 where no tap is lost.
Tensor edge_classes(const Geometry::Sizes& input_size, const Geometry::Sizes& kernel_size,
                    const Geometry::Settings& settings);
Tensor edge_bias(const Tensor& input, const Tensor& gain, const Tensor& bias,
                 const Tensor& classes);

// To and from [outputs, inputs, *filter]. Gathering drops what lies outside the layout.
Tensor scatter_blocks(const Tensor& weight, const Tensor& layout);
Tensor gather_blocks(const Tensor& dense, const Tensor& layout);

// These fill `weight` in place. The first is torch.nn's rule, for the inputs that an output really
// has on average.
void init_uniform(const Tensor& weight, const OptionalTensor& bias, const Tensor& layout);
void init_identity(const Tensor& weight, const Tensor& layout, double scale);
void init_orthogonal(const Tensor& weight, const Tensor& layout, double scale);

// Gates of 0 and 1 for either a `sparsity` or a `threshold` on the `score`, "max" or "l2". A
// negative sparsity returns `gates` as they are.
Tensor pruned_gates(const Tensor& weight, const Tensor& gates, std::optional<double> sparsity,
                    std::optional<double> threshold, std::string_view score);

// Drops the closed blocks, and folds the gates into the rest. Returns the layout, the weight, each
// old block's new index or -1, and the gain that keeps the function of a normalised layer.
std::tuple<Tensor, Tensor, Tensor, OptionalTensor> compact(const Tensor& weight,
                                                           const Tensor& layout,
                                                           const Tensor& gates,
                                                           const OptionalTensor& gain);
// Gives a parameter data of another shape. It stays the tensor that optimisers know.
void replace_data(const Tensor& parameter, const Tensor& data);

}  // namespace functional
}  // namespace elf::nn
