// Initialising, pruning and compacting the weights of a layout.

#include <ATen/ops/linalg_qr.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/randn.h>

#include <cmath>

#include "models/torch/support.h"

namespace elf::nn::functional {
namespace {

using std::int64_t;

// [blocks, 2]: the output block and the input block of each.
Tensor cells_of(const Tensor& weight, const Tensor& layout) {
  ops::check_blocks(weight, layout);
  Tensor cells = layout.t().nonzero().to(weight.device());
  TORCH_CHECK_VALUE(cells.size(0) == weight.size(0), "the layout has ", cells.size(0),
                    " blocks, but the weight has ", weight.size(0));
  return cells;
}

// Uniform over the matrices with orthonormal rows or columns, whichever are fewer.
Tensor orthonormal(int64_t rows, int64_t columns) {
  if (rows < columns) return orthonormal(columns, rows).t();
  const auto [q, r] = at::linalg_qr(at::randn({rows, columns}, at::kFloat));
  return q.mul(r.diagonal().sign());
}

Tensor output_lengths(const Tensor& weight, const Tensor& layout) {
  const Tensor squares = weight.to(at::kDouble).square().flatten(1, -2).sum(1);
  return squares.new_zeros({layout.size(1), weight.size(-1)})
      .index_add_(0, cells_of(weight, layout).select(1, 0), squares)
      .flatten()
      .clamp_min(1e-12)
      .sqrt();
}

}  // namespace

Tensor scatter_blocks(const Tensor& weight, const Tensor& layout) {
  const Tensor cells = cells_of(weight, layout);
  std::vector<int64_t> shape = weight.sizes().vec();
  shape[0] = layout.size(0);
  shape.insert(shape.begin(), layout.size(1));
  const Tensor grid =
      weight.new_zeros(shape).index_put({cells.select(1, 0), cells.select(1, 1)}, weight);
  return grid.movedim({-1, -2}, {1, 3}).flatten(2, 3).flatten(0, 1);
}

Tensor gather_blocks(const Tensor& dense, const Tensor& layout) {
  const bool fits = dense.dim() >= 2 && layout.dim() == 2 && layout.numel() > 0 &&
                    dense.size(0) % layout.size(1) == 0 &&
                    dense.size(1) == dense.size(0) / layout.size(1) * layout.size(0);
  TORCH_CHECK_VALUE(fits, "a layout of ", layout.sizes(), " does not cut a weight of ",
                    dense.sizes(), " into square blocks");
  const Tensor grid = dense.unflatten(1, {layout.size(0), -1}).unflatten(0, {layout.size(1), -1});
  return grid.movedim({1, 3}, {-1, -2}).index({layout.t().to(dense.device())}).contiguous();
}

void init_uniform(const Tensor& weight, const OptionalTensor& bias, const Tensor& layout) {
  ops::check_blocks(weight, layout);
  const auto outputs = static_cast<double>(layout.size(1) * weight.size(-1));
  const double bound = 1 / std::sqrt(std::max(static_cast<double>(weight.numel()) / outputs, 1.0));
  weight.detach().uniform_(-bound, bound);
  if (bias) bias->detach().uniform_(-bound, bound);
}

void init_identity(const Tensor& weight, const Tensor& layout, double scale) {
  const Tensor cells = cells_of(weight, layout);
  const Tensor on_diagonal =
      cells.select(1, 1).remainder(layout.size(1)).eq(cells.select(1, 0).remainder(layout.size(0)));
  Tensor centre = weight.detach().zero_();
  while (centre.dim() > 3) centre = centre.select(1, (centre.size(1) - 1) / 2);
  centre.diagonal(0, 1, 2).copy_(on_diagonal.unsqueeze(1)).mul_(scale);
}

void init_orthogonal(const Tensor& weight, const Tensor& layout, double scale) {
  const Tensor cells = cells_of(weight, layout);
  const int64_t block = weight.size(-1);
  const Tensor target = weight.detach();
  if (cells.size(0) == layout.numel()) {
    const Tensor shaped = scatter_blocks(target, layout);
    const Tensor matrix = orthonormal(shaped.size(0), shaped.numel() / shaped.size(0));
    target.copy_(gather_blocks(matrix.reshape(shaped.sizes()), layout));
  } else {
    const Tensor populations = layout.sum(0).cpu();
    for (const Tensor& column : target.split_with_sizes(
             {populations.const_data_ptr<int64_t>(), static_cast<std::size_t>(layout.size(1))})) {
      if (column.numel() == 0) continue;
      column.copy_(orthonormal(column.numel() / block, block).reshape(column.sizes()));
    }
  }
  target.mul_(scale);
}

Tensor pruned_gates(const Tensor& weight, const Tensor& gates, std::optional<double> sparsity,
                    std::optional<double> threshold, std::string_view score) {
  TORCH_CHECK_VALUE(sparsity.has_value() != threshold.has_value(),
                    "give exactly one of a sparsity and a threshold");
  TORCH_CHECK_VALUE(score == "max" || score == "l2", "the score must be 'max' or 'l2', not '",
                    score, "'");
  TORCH_CHECK_VALUE(sparsity.value_or(0) <= 1, "the sparsity must be at most 1, not ",
                    sparsity.value_or(0));
  TORCH_CHECK_VALUE(!std::isnan(threshold.value_or(0)), "the threshold is not a number");
  if (sparsity.value_or(0) < 0) return gates.clone();
  const Tensor scores =
      at::linalg_vector_norm(weight.detach().flatten(1), score == "l2" ? 2 : INFINITY, 1);
  if (threshold) return scores.ge(*threshold).to(at::kFloat);
  const auto kept = std::llround(static_cast<double>(weight.size(0)) * (1 - sparsity.value_or(0)));
  const Tensor best = scores.argsort(/*stable=*/true, 0, /*descending=*/true).slice(0, 0, kept);
  return scores.new_zeros(scores.sizes()).index_fill_(0, best, 1);
}

std::tuple<Tensor, Tensor, Tensor, OptionalTensor> compact(const Tensor& weight,
                                                           const Tensor& layout,
                                                           const Tensor& gates,
                                                           const OptionalTensor& gain) {
  ops::check_vector(gates, "the gates", weight, cells_of(weight, layout).size(0));
  const at::NoGradGuard no_gradients;
  const Tensor open = gates.ne(0);
  const Tensor smaller =
      layout.t().masked_scatter(layout.t(), open.to(layout.device())).t().contiguous();
  const Tensor kept = weight.movedim(0, -1).mul(gates).movedim(-1, 0).index({open}).contiguous();
  OptionalTensor new_gain;
  if (gain) {
    new_gain =
        output_lengths(kept, smaller).div(output_lengths(weight, layout)).mul(*gain).to(at::kFloat);
  }
  return {smaller, kept, open.cumsum(0).mul(open).sub(1), new_gain};
}

void replace_data(const Tensor& parameter, const Tensor& data) {
  // A graph that is still alive holds the node that sums the gradient, which knows the old shape.
  // Only a change of dtype makes torch let go of that node.
  parameter.set_data(at::empty({0}, data.options().dtype(at::kDouble)));
  parameter.set_data(data);
  parameter.mutable_grad().reset();
}

TORCH_LIBRARY_FRAGMENT(elf, library) {
  library.def("scatter_blocks", scatter_blocks);
  library.def("gather_blocks", gather_blocks);
  library.def("init_uniform(Tensor(a!) weight, Tensor(b!)? bias, Tensor layout) -> ()",
              init_uniform);
  library.def("init_identity(Tensor(a!) weight, Tensor layout, float scale) -> ()", init_identity);
  library.def("init_orthogonal(Tensor(a!) weight, Tensor layout, float scale) -> ()",
              init_orthogonal);
  library.def("pruned_gates", pruned_gates);
  library.def("compact", compact);
  library.def("replace_data(Tensor(a!) parameter, Tensor data) -> ()", replace_data);
}

}  // namespace elf::nn::functional
