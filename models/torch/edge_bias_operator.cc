// elf::edge_bias, with its gradients. The input is [N, C, ...], `classes` is int32 with the shape
// of its spatial axes, and row k - 1 of `gain` and `bias`, [classes, C], serves class k. Class 0
// passes through.

#include <ATen/ops/addcmul.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros_like.h>
#include <torch/csrc/autograd/custom_function.h>

#include "kernels/cpu/elementwise.h"
#include "kernels/edge_classes.h"
#include "models/torch/support.h"

namespace elf::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr int64_t kBoardGrain = 8;

void check_shapes(const Tensor& x, const Tensor& gain, const Tensor& classes) {
  check_operand(classes, "the classes", x, at::kInt);
  TORCH_CHECK(gain.dim() == 2, "the gain must be [classes, channels], not ", gain.sym_sizes());
  TORCH_CHECK(x.dim() >= 2 && x.sym_size(1) == gain.sym_size(1) &&
                  x.sym_sizes().slice(2) == classes.sym_sizes(),
              "expected an input of ", gain.sym_size(1), " channels and size ", classes.sym_sizes(),
              ", but got ", x.sym_sizes());
}

std::vector<std::int32_t> checked_classes(const Tensor& classes, int64_t count) {
  const Tensor flat = classes.contiguous();
  const std::span indices(flat.const_data_ptr<std::int32_t>(), flat.numel());
  TORCH_CHECK(std::ranges::all_of(indices, [=](int index) { return index >= 0 && index <= count; }),
              "an edge class is outside 0 to ", count);
  return {indices.begin(), indices.end()};
}

Tensor edge_bias(const Tensor& x, const Tensor& gain, const Tensor& bias, const Tensor& classes) {
  check_shapes(x, gain, classes);
  check_operand(x, "the input", x);
  check_operand(gain, "the gain", x);
  check_operand(bias, "the bias", x);
  TORCH_CHECK(bias.sym_sizes() == gain.sym_sizes(), "the bias must have the shape ",
              gain.sym_sizes(), ", not ", bias.sym_sizes());
  const Tensor rows = channels_last(x);
  const Tensor y = at::empty_symint(rows.sym_sizes(), rows.options());
  if (x.is_meta()) return restore_channels(y, x);

  const int64_t channels = x.size(1);
  const int64_t cells = classes.numel();
  const std::vector<std::int32_t> indices = checked_classes(classes, gain.size(0));
  const Tensor gains = at::cat({gain.new_ones({1, channels}), gain}).contiguous();
  const Tensor biases = at::cat({gain.new_zeros({1, channels}), bias}).contiguous();
  const cpu::Epilogue epilogue{gains.const_data_ptr<float>(), biases.const_data_ptr<float>(),
                               indices.data()};
  const auto* in = rows.const_data_ptr<float>();
  auto* out = y.data_ptr<float>();
  at::parallel_for(0, x.size(0), kBoardGrain, [&](int64_t begin, int64_t end) {
    const int64_t start = begin * cells * channels;
    cpu::apply_epilogue(epilogue, {end - begin, cells, channels}, in + start, out + start);
  });
  return restore_channels(y, x);
}

// The gradients of the gain and of the bias, stacked.
Tensor parameter_gradients(const Tensor& dy, const Tensor& x, const Tensor& gain,
                           const Tensor& classes) {
  check_shapes(x, gain, classes);
  check_operand(x, "the input", x);
  check_operand(gain, "the gain", x);
  check_operand(dy, "the gradient", x);
  TORCH_CHECK(dy.sym_sizes() == x.sym_sizes(), "the gradient and the input differ in shape");
  const int64_t count = fixed_size(gain, 0);
  const int64_t channels = fixed_size(gain, 1);
  if (x.is_meta()) return at::empty({2, count, channels}, gain.options());

  const int64_t cells = classes.numel();
  const std::vector<std::int32_t> indices = checked_classes(classes, count);
  const Tensor inputs = channels_last(x);
  const Tensor gradients = channels_last(dy);
  const auto* in = inputs.const_data_ptr<float>();
  const auto* out = gradients.const_data_ptr<float>();
  const Tensor sums = parallel_sum(x.size(0), x.size(0) / kBoardGrain, {2, count + 1, channels},
                                   [&](int64_t begin, int64_t end, float* to) {
                                     const int64_t start = begin * cells * channels;
                                     std::fill_n(to, 2 * (count + 1) * channels, 0.0F);
                                     cpu::add_affine_gradient(
                                         indices.data(), {end - begin, cells, channels}, in + start,
                                         out + start, to, to + (count + 1) * channels);
                                   });
  return sums.slice(1, 1).clone(at::MemoryFormat::Contiguous);
}

// On a GPU, one of LibTorch's own kernels makes the single pass that this needs.
Tensor gpu_edge_bias(const Tensor& x, const Tensor& gain, const Tensor& bias,
                     const Tensor& classes) {
  check_shapes(x, gain, classes);
  const auto by_cell = [&](const Tensor& table, float neutral) {
    const Tensor all = at::cat({table.new_full({1, x.size(1)}, neutral), table});
    return all.index_select(0, classes.flatten()).t().reshape(x.sizes().slice(1));
  };
  Tensor y = at::empty_like(x);
  return at::addcmul_out(y, by_cell(bias, 0), x, by_cell(gain, 1));
}

Tensor gpu_parameter_gradients(const Tensor& dy, const Tensor& x, const Tensor& gain,
                               const Tensor& classes) {
  check_shapes(x, gain, classes);
  const Tensor wide = dy.to(at::kFloat);
  const Tensor by_cell = at::stack({wide.mul(x).sum(0), wide.sum(0)}).reshape({2, x.size(1), -1});
  // A product, and not a scatter, whose atomic sums would differ from run to run.
  const Tensor members =
      at::arange(1, gain.size(0) + 1, classes.options()).unsqueeze(1).eq(classes.flatten());
  return members.to(at::kFloat).matmul(by_cell.transpose(1, 2)).to(gain.scalar_type());
}

struct EdgeBias : torch::autograd::Function<EdgeBias> {
  static Tensor forward(AutogradContext* context, const Tensor& x, const Tensor& gain,
                        const Tensor& bias, const Tensor& classes) {
    context->save_for_backward({x, gain, classes});
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    return dispatch<edge_bias>("elf::edge_bias", x, gain, bias, classes);
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const auto& [dy, x, gain, classes] = std::tie(gradients[0], saved[0], saved[1], saved[2]);
    const Tensor both =
        dispatch<parameter_gradients>("elf::edge_bias_gradients", dy, x, gain, classes);
    return {dispatch<edge_bias>("elf::edge_bias", dy, gain, at::zeros_like(gain), classes), both[0],
            both[1], Tensor()};
  }
};

Tensor differentiable(const Tensor& x, const Tensor& gain, const Tensor& bias,
                      const Tensor& classes) {
  return EdgeBias::apply(x, gain, bias, classes);
}

Tensor classes_for(at::IntArrayRef size, at::IntArrayRef filter, at::IntArrayRef stride,
                   at::IntArrayRef padding, at::IntArrayRef dilation, bool transposed,
                   at::IntArrayRef output_padding, at::IntArrayRef output_size) {
  return nn::functional::edge_classes(size.vec(), filter.vec(),
                                      {stride.vec(), padding.vec(), dilation.vec(), transposed,
                                       output_padding.vec(), output_size.vec()});
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(elf, library) {
  define(library, "edge_bias(Tensor input, Tensor gain, Tensor bias, Tensor classes) -> Tensor",
         kernel<edge_bias>, kernel<differentiable>());
  define(library,
         "edge_bias_gradients(Tensor grad, Tensor input, Tensor gain, Tensor classes) -> Tensor",
         kernel<parameter_gradients>);
  library.def("edge_classes", classes_for);
}

TORCH_LIBRARY_IMPL(elf, CUDA, library) {
  library.impl("edge_bias", kernel<gpu_edge_bias>());
  library.impl("edge_bias_gradients", kernel<gpu_parameter_gradients>());
}

}  // namespace elf::ops

namespace elf::nn::functional {

Tensor edge_classes(const Geometry::Sizes& input_size, const Geometry::Sizes& kernel_size,
                    const Geometry::Settings& settings) {
  const Geometry geometry =
      ops::checked([&] { return Geometry::of(input_size, kernel_size, settings); });
  Tensor classes = at::empty(geometry.result_size(), at::kInt);
  std::ranges::copy(EdgeClasses::of(geometry)->of_position, classes.data_ptr<std::int32_t>());
  return classes;
}

Tensor edge_bias(const Tensor& input, const Tensor& gain, const Tensor& bias,
                 const Tensor& classes) {
  return ops::dispatch<ops::edge_bias>("elf::edge_bias", input, gain, bias, classes);
}

}  // namespace elf::nn::functional
