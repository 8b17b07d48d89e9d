// elf::sparse_linear and elf::sparse_conv2d, with their gradients. The layout is a bool grid of
// input blocks by output blocks. A weight is [blocks, block, block] for the linear operator, and
// [blocks, side, side, block, block] for the convolution, which keeps the size of the board.

#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include "kernels/cpu/convolution.h"
#include "kernels/cpu/product.h"
#include "models/torch/support.h"

namespace elf::ops {
namespace {

using std::int64_t;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr int64_t kRowGrain = 32;

bool is_convolution(const Tensor& weight) { return weight.dim() == 5; }
int taps_of(const Tensor& weight) { return is_convolution(weight) && weight.size(1) == 3 ? 9 : 1; }

void check_shapes(const Tensor& x, const Tensor& weight, const Tensor& grid) {
  check_float(x, "the input");
  check_float(weight, "the weight");
  TORCH_CHECK(grid.dim() == 2 && grid.scalar_type() == at::kBool,
              "the layout must be a 2-D bool tensor");
  const bool convolves = is_convolution(weight);
  TORCH_CHECK((convolves || weight.dim() == 3) && weight.size(-1) == weight.size(-2),
              "the weight must end in square blocks, but its shape is ", weight.sym_sizes());
  TORCH_CHECK(!convolves || (weight.size(1) == weight.size(2) &&
                             (weight.size(1) == 1 || weight.size(1) == 3)),
              "the filter must be 1×1 or 3×3, but the weight's shape is ", weight.sym_sizes());
  const int64_t inputs = grid.size(0) * weight.size(-1);
  TORCH_CHECK(
      convolves ? x.dim() == 4 && x.sym_size(1) == inputs : x.dim() > 0 && x.sym_size(-1) == inputs,
      "expected an input of shape ", convolves ? "[N, " : "[..., ", inputs,
      convolves ? ", H, W]" : "]", ", but got ", x.sym_sizes());
}

Layout layout_of(const Tensor& grid, const Tensor& weight) {
  const Tensor cells = grid.contiguous();
  Layout layout({static_cast<const std::uint8_t*>(cells.const_data_ptr()), cells.nbytes()},
                grid.size(0), grid.size(1), weight.size(-1));
  TORCH_CHECK(weight.size(0) == std::ssize(layout.cells()), "the layout has ",
              layout.cells().size(), " blocks, but the weight has ", weight.size(0));
  return layout;
}

Tensor to_rows(const Tensor& x, const Tensor& weight) {
  return is_convolution(weight) ? channels_last(x) : x.contiguous();
}

Tensor from_rows(const Tensor& rows, const Tensor& x, const Tensor& weight) {
  return is_convolution(weight) ? restore_channels(rows, x) : rows;
}

Tensor empty_rows(const Tensor& x, const c10::SymInt& channels) {
  std::vector<c10::SymInt> shape = x.sym_sizes().vec();
  shape.back() = channels;
  return at::empty_symint(shape, x.options());
}

// `x` is contiguous, with its channels last.
Tensor apply(const Layout& layout, const float* weights, int taps, const Tensor& x,
             const cpu::Epilogue& epilogue) {
  Tensor y = empty_rows(x, layout.outputs());
  if (y.numel() == 0) return y;
  const auto* in = x.const_data_ptr<float>();
  auto* out = y.data_ptr<float>();
  if (taps == 9) {
    const cpu::Convolution convolution(layout, weights, static_cast<int>(x.size(1)),
                                       static_cast<int>(x.size(2)));
    const int64_t cells = x.size(1) * x.size(2);
    at::parallel_for(0, x.size(0), 1, [&](int64_t begin, int64_t end) {
      convolution.run(in + begin * cells * layout.inputs(), epilogue,
                      out + begin * cells * layout.outputs(), end - begin);
    });
    return y;
  }
  at::parallel_for(0, y.numel() / layout.outputs(), kRowGrain, [&](int64_t begin, int64_t end) {
    float* rows = out + begin * layout.outputs();
    cpu::multiply(layout, weights, in + begin * layout.inputs(), rows, end - begin);
    if (epilogue.gain == nullptr) return;
    cpu::apply_epilogue(epilogue, {end - begin, 1, layout.outputs()}, rows, rows);
  });
  return y;
}

Tensor forward(const Tensor& x, const Tensor& weight, const OptionalTensor& bias,
               const Tensor& grid) {
  check_shapes(x, weight, grid);
  const Tensor rows = to_rows(x, weight);
  if (x.is_meta()) return from_rows(empty_rows(rows, grid.size(1) * weight.size(-1)), x, weight);

  const Layout layout = layout_of(grid, weight);
  cpu::Epilogue epilogue;
  const std::vector<float> ones(bias ? layout.outputs() : 0, 1);
  const Tensor offsets = bias ? bias->contiguous() : Tensor();
  if (bias) {
    TORCH_CHECK(offsets.dim() == 1 && offsets.size(0) == layout.outputs(), "expected a bias of ",
                layout.outputs(), " elements, but got ", offsets.sizes());
    epilogue = {.gain = ones.data(), .bias = offsets.const_data_ptr<float>()};
  }
  return from_rows(
      apply(layout, weight.contiguous().const_data_ptr<float>(), taps_of(weight), rows, epilogue),
      x, weight);
}

// `x` gives the result its memory order.
Tensor input_gradient(const Tensor& dy, const Tensor& x, const Tensor& weight, const Tensor& grid) {
  check_shapes(dy, weight, grid.t());
  const Tensor rows = to_rows(dy, weight);
  if (dy.is_meta()) return from_rows(empty_rows(rows, grid.size(0) * weight.size(-1)), x, weight);

  const Layout layout = layout_of(grid, weight);
  const Floats transposed(weight.numel());
  layout.transpose_weights(weight.contiguous().const_data_ptr<float>(), taps_of(weight),
                           transposed.data());
  return from_rows(apply(layout.transposed(), transposed.data(), taps_of(weight), rows, {}), x,
                   weight);
}

Tensor weight_gradient(const Tensor& dy, const Tensor& x, const Tensor& weight,
                       const Tensor& grid) {
  check_shapes(x, weight, grid);
  check_shapes(dy, weight, grid.t());
  if (dy.is_meta()) return at::empty_symint(weight.sym_sizes(), weight.options());

  const Layout layout = layout_of(grid, weight);
  const Tensor inputs = to_rows(x, weight);
  const Tensor gradients = to_rows(dy, weight);
  TORCH_CHECK(inputs.sizes().slice(0, x.dim() - 1) == gradients.sizes().slice(0, dy.dim() - 1),
              "the gradient's shape ", dy.sizes(), " does not fit the input's ", x.sizes());
  const auto* in = inputs.const_data_ptr<float>();
  const auto* out = gradients.const_data_ptr<float>();
  if (taps_of(weight) == 9 && x.numel() > 0) {
    const int64_t cells = x.size(2) * x.size(3);
    return parallel_sum(x.size(0), 1, weight.sizes(), [&](int64_t begin, int64_t end, float* dw) {
      cpu::filter_gradient(layout, static_cast<int>(x.size(2)), static_cast<int>(x.size(3)),
                           in + begin * cells * layout.inputs(),
                           out + begin * cells * layout.outputs(), end - begin, dw);
    });
  }
  return parallel_sum(x.numel() / layout.inputs(), kRowGrain, weight.sizes(),
                      [&](int64_t begin, int64_t end, float* dw) {
                        cpu::add_weight_gradient(layout, in + begin * layout.inputs(),
                                                 out + begin * layout.outputs(), dw, end - begin);
                      });
}

template <int WeightAxes>
Tensor checked_forward(const Tensor& x, const Tensor& weight, const OptionalTensor& bias,
                       const Tensor& grid) {
  TORCH_CHECK(weight.dim() == WeightAxes, "expected a weight with ", WeightAxes, " axes, but got ",
              weight.sym_sizes());
  return forward(x, weight, bias, grid);
}

template <int WeightAxes>
struct SparseProduct : torch::autograd::Function<SparseProduct<WeightAxes>> {
  static Tensor forward(AutogradContext* context, const Tensor& x, const Tensor& weight,
                        const OptionalTensor& bias, const Tensor& grid) {
    context->save_for_backward({x, weight, grid});
    context->saved_data["has_bias"] = bias.has_value();
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    return dispatch<checked_forward<WeightAxes>>(
        WeightAxes == 3 ? "elf::sparse_linear" : "elf::sparse_conv2d", x, weight, bias, grid);
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const auto& [dy, x, weight, grid] = std::tie(gradients[0], saved[0], saved[1], saved[2]);
    variable_list results(4);
    if (context->needs_input_grad(0)) {
      results[0] = dispatch<input_gradient>("elf::sparse_input_gradient", dy, x, weight, grid);
    }
    if (context->needs_input_grad(1)) {
      results[1] = dispatch<weight_gradient>("elf::sparse_weight_gradient", dy, x, weight, grid);
    }
    if (context->saved_data["has_bias"].toBool() && context->needs_input_grad(2)) {
      results[2] = to_rows(dy, weight).unsqueeze(0).flatten(0, -2).sum(0);
    }
    return results;
  }
};

template <int WeightAxes>
Tensor differentiable(const Tensor& x, const Tensor& weight, const OptionalTensor& bias,
                      const Tensor& grid) {
  return SparseProduct<WeightAxes>::apply(x, weight, bias, grid);
}

void register_kernels(torch::Library& library) {
  library.impl("sparse_linear", checked_forward<3>);
  library.impl("sparse_conv2d", checked_forward<5>);
  library.impl("sparse_input_gradient", input_gradient);
  library.impl("sparse_weight_gradient", weight_gradient);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(elf, library) {
  library.def("sparse_linear(Tensor input, Tensor weight, Tensor? bias, Tensor layout) -> Tensor");
  library.def("sparse_conv2d(Tensor input, Tensor weight, Tensor? bias, Tensor layout) -> Tensor");
  library.def(
      "sparse_input_gradient(Tensor grad, Tensor input, Tensor weight, Tensor layout) -> Tensor");
  library.def(
      "sparse_weight_gradient(Tensor grad, Tensor input, Tensor weight, Tensor layout) -> Tensor");
}

TORCH_LIBRARY_IMPL(elf, CPU, library) { register_kernels(library); }
TORCH_LIBRARY_IMPL(elf, Meta, library) { register_kernels(library); }

TORCH_LIBRARY_IMPL(elf, Autograd, library) {
  library.impl("sparse_linear", differentiable<3>);
  library.impl("sparse_conv2d", differentiable<5>);
  library.impl("sparse_input_gradient", torch::autograd::autogradNotImplementedFallback());
  library.impl("sparse_weight_gradient", torch::autograd::autogradNotImplementedFallback());
}

}  // namespace elf::ops
