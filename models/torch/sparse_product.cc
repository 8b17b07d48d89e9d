#include "models/torch/sparse_product.h"

#include "kernels/cpu/block_weights.h"
#include "kernels/cpu/convolution.h"
#include "kernels/cpu/weight_gradient.h"

namespace elf::ops {
namespace {

Geometry geometry_of(const Tensor& x, const Tensor& weight, const Geometry::Settings& settings) {
  Geometry::Sizes size;
  Geometry::Sizes filter;
  for (int64_t axis = 2; axis < x.dim(); ++axis) {
    size.push_back(fixed_size(x, axis));
    filter.push_back(fixed_size(weight, axis - 1));
  }
  return checked([&] { return Geometry::of(size, filter, settings); });
}

template <class Body>
void for_each_part(double work, const Body& body) {
  const int64_t parts = threads_for(work);
  at::parallel_for(0, parts, 1, [&](int64_t first, int64_t last) {
    for (int64_t index = first; index < last; ++index) body(cpu::Part{index, parts});
  });
}

}  // namespace

ProductOperands::ProductOperands(const Tensor& x, const Tensor& weight, const Tensor& grid,
                                 const OptionalTensor& gates, const Geometry::Settings* settings,
                                 at::ScalarType type)
    : x_(x), weight_(weight.contiguous()), grid_(grid) {
  check_operand(x, "the input", x, type);
  check_operand(weight, "the weight", x);
  check_blocks(weight, grid);
  if (gates) check_vector(*gates, "the gates", x, weight.sym_size(0));
  const c10::SymInt inputs = grid.sym_size(0) * weight.sym_size(-1);
  if (settings == nullptr) {
    TORCH_CHECK(weight.dim() == 3, "a linear layer's weight must be [blocks, block, block], not ",
                weight.sym_sizes());
    TORCH_CHECK(x.dim() > 0 && x.sym_size(-1) == inputs, "expected an input of shape [..., ",
                inputs, "], but got ", x.sym_sizes());
  } else {
    TORCH_CHECK(x.dim() == weight.dim() - 1 && x.sym_size(1) == inputs,
                "expected an input of shape [N, ", inputs, ", ...] with ", weight.dim() - 3,
                " spatial axes, but got ", x.sym_sizes());
    taps_ = geometry_.emplace(geometry_of(x, weight, *settings)).taps();
  }
  if (x.is_meta()) return;
  tables_ = Tables::of(weight, grid);
  if (gates) gates_ = gates->contiguous();
}

void ProductOperands::check_bias(const OptionalTensor& bias) const {
  if (bias) check_vector(*bias, "the bias", x_, grid_.sym_size(1) * weight_.sym_size(-1));
}

void ProductOperands::check_gradient(const Tensor& dy) const {
  check_operand(dy, "the gradient", x_, x_.scalar_type());
  TORCH_CHECK(dy.sym_sizes() == c10::SymIntArrayRef(result_shape()), "the gradient's shape ",
              dy.sym_sizes(), " does not fit the input's ", x_.sym_sizes());
}

std::vector<c10::SymInt> ProductOperands::result_shape() const {
  std::vector<c10::SymInt> shape = x_.sym_sizes().vec();
  if (geometry_) std::ranges::copy(geometry_->result_size(), shape.begin() + 2);
  (geometry_ ? shape[1] : shape.back()) = grid_.sym_size(1) * weight_.sym_size(-1);
  return shape;
}

SparseProduct::SparseProduct(const Tensor& x, const Tensor& weight, const Tensor& grid,
                             const OptionalTensor& gates, const Geometry::Settings* settings)
    : ProductOperands(x, weight, grid, gates, settings, at::kFloat) {
  if (!gates_.defined()) return;
  const auto* first = gates_.const_data_ptr<float>();
  if (cpu::all_ones({first, first + gates_.numel()})) gates_.reset();
}

Tensor SparseProduct::make_result(c10::SymIntArrayRef shape) const {
  if (!geometry_ || !has_channels_last(x_)) return allocate(shape, x_);
  std::vector<c10::SymInt> moved = shape.vec();
  std::rotate(moved.begin() + 1, moved.begin() + 2, moved.end());
  return allocate(moved, x_).movedim(-1, 1);
}

void SparseProduct::apply(const Layout& layout, const float* weights, const float* bias,
                          const Tensor& source, const Tensor& y, bool adjoint) const {
  if (y.numel() == 0) return;
  const int64_t rows = y.numel() / layout.outputs();
  const double work = static_cast<double>(rows) * static_cast<double>(weight_.numel());
  if (!geometry_) {
    const Tensor x = source.contiguous();
    const auto* in = x.const_data_ptr<float>();
    auto* out = y.data_ptr<float>();
    for_each_part(
        work, [&](cpu::Part part) { cpu::multiply(layout, weights, bias, in, out, rows, part); });
    return;
  }

  const int64_t boards = y.size(0);
  const auto convolution =
      cpu::Convolution::make(layout, weights, adjoint ? geometry_->adjoint() : *geometry_, boards);
  const std::vector<float> ones(bias != nullptr ? layout.outputs() : 0, 1);
  const cpu::Epilogue epilogue{.gain = bias != nullptr ? ones.data() : nullptr, .bias = bias};
  // Boards that have their channels first are turned a few at a time, while they are in cache.
  const bool in_place = has_channels_last(x_);
  const int64_t step = in_place ? boards : convolution->preferred_boards() * threads_for(work);
  for (int64_t first = 0; first < boards; first += step) {
    const Tensor x = channels_last(step < boards ? source.slice(0, first, first + step) : source);
    const Tensor target = step < boards ? y.slice(0, first, first + step) : y;
    const Tensor result = in_place ? target : allocate(target.sym_sizes(), y);
    const auto* in = x.const_data_ptr<float>();
    auto* out = result.data_ptr<float>();
    for_each_part(work,
                  [&](cpu::Part part) { convolution->run(in, epilogue, out, x.size(0), part); });
    if (!in_place) transpose_boards(result, rows / boards, target);
  }
}

Tensor SparseProduct::forward(const OptionalTensor& bias) const {
  check_bias(bias);
  Tensor y = make_result(result_shape());
  if (x_.is_meta()) return y;
  const Tensor offsets = bias ? bias->contiguous() : Tensor();
  const float* start = bias ? offsets.const_data_ptr<float>() : nullptr;
  const auto* weights = weight_.const_data_ptr<float>();
  if (gates_.defined()) {
    const cpu::OpenBlocks open(tables_->layout, taps_, weights, gates_.const_data_ptr<float>());
    apply(open.layout, open.weights.data(), start, x_, y, false);
  } else {
    apply(tables_->layout, weights, start, x_, y, false);
  }
  return y;
}

std::tuple<Tensor, Tensor> SparseProduct::gradients(const Tensor& dy, bool of_input,
                                                    bool of_weight) const {
  check_gradient(dy);
  const Tensor ready = geometry_ ? channels_last(dy).movedim(-1, 1) : dy.contiguous();
  return {of_input ? input_gradient(ready) : at::empty({0}, x_.options()),
          of_weight ? weight_gradient(ready) : at::empty({0}, x_.options())};
}

Tensor SparseProduct::input_gradient(const Tensor& dy) const {
  Tensor dx = make_result(x_.sym_sizes());
  if (x_.is_meta()) return dx;
  const Tensor transposed = allocate(weight_.sym_sizes(), weight_);
  auto* to = transposed.data_ptr<float>();
  const int64_t block = weight_.size(-1);
  const auto transpose = [&](std::span<const int> order, const float* weights) {
    for_each_part(4.0 * static_cast<double>(weight_.numel()), [&](cpu::Part part) {
      const int64_t first = part.begin(std::ssize(order));
      cpu::transpose_blocks(order.subspan(first, part.end(std::ssize(order)) - first), taps_, block,
                            weights, to + first * taps_ * block * block);
    });
  };
  const auto* weights = weight_.const_data_ptr<float>();
  if (gates_.defined()) {
    const cpu::OpenBlocks open(tables_->layout, taps_, weights, gates_.const_data_ptr<float>());
    transpose(open.layout.blocks_by_input(), open.weights.data());
    apply(open.layout.transposed(), to, nullptr, dy, dx, true);
  } else {
    transpose(tables_->blocks_by_input, weights);
    apply(tables_->transposed, to, nullptr, dy, dx, true);
  }
  return dx;
}

Tensor SparseProduct::weight_gradient(const Tensor& dy) const {
  if (x_.is_meta()) return allocate(weight_.sym_sizes(), weight_);
  const Layout& layout = tables_->layout;
  const Tensor x = geometry_ ? channels_last(x_) : x_.contiguous();
  const auto* in = x.const_data_ptr<float>();
  const auto* out = dy.const_data_ptr<float>();
  const int64_t rows = dy.numel() / layout.outputs();
  const double work = static_cast<double>(rows) * static_cast<double>(weight_.numel());
  // A share of the rows must repay its own copy of the sums.
  const int64_t shares = std::min(rows / 32, threads_for(work));

  Tensor dw;
  if (geometry_) {
    dw = parallel_sum(
        x.size(0), shares, weight_.sizes(), [&](int64_t begin, int64_t end, float* to) {
          cpu::filter_gradient(
              layout, *geometry_, in + begin * geometry_->source_cells() * layout.inputs(),
              out + begin * geometry_->result_cells() * layout.outputs(), end - begin, to);
        });
  } else if (x.numel() > 2 * weight_.numel()) {
    dw = parallel_sum(rows, shares, weight_.sizes(), [&](int64_t begin, int64_t end, float* to) {
      cpu::weight_gradient(layout, in + begin * layout.inputs(), out + begin * layout.outputs(), to,
                           end - begin, false);
    });
  } else {
    dw = allocate(weight_.sym_sizes(), weight_);
    for_each_part(work, [&, to = dw.data_ptr<float>()](cpu::Part part) {
      cpu::weight_gradient(layout, in, out, to, rows, false, part);
    });
  }
  // A closed block learns as if its gate were 1, so that it can reopen.
  if (gates_.defined()) dw.flatten(1).mul_(gates_.masked_fill(gates_.eq(0), 1).unsqueeze(1));
  return dw;
}

}  // namespace elf::ops
