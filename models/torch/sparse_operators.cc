// elf::sparse_linear, elf::sparse_conv and elf::l2_normalize, with their gradients.

#include <torch/csrc/autograd/custom_function.h>

#include "kernels/cpu/block_weights.h"
#include "models/torch/gpu_product.h"

namespace elf::ops {
namespace {

using at::IntArrayRef;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

template <class Product>
Tensor linear(const Tensor& x, const Tensor& weight, const OptionalTensor& bias, const Tensor& grid,
              const OptionalTensor& gates) {
  return Product(x, weight, grid, gates, nullptr).forward(bias);
}

template <class Product>
Tensor convolve(const Tensor& x, const Tensor& weight, const OptionalTensor& bias,
                const Tensor& grid, const OptionalTensor& gates, IntArrayRef stride,
                IntArrayRef padding, IntArrayRef dilation, bool transposed,
                IntArrayRef output_padding, IntArrayRef output_size) {
  const Geometry::Settings settings{stride.vec(), padding.vec(),        dilation.vec(),
                                    transposed,   output_padding.vec(), output_size.vec()};
  return Product(x, weight, grid, gates, &settings).forward(bias);
}

// For both, since the weight's shape tells them apart.
template <class Product>
std::tuple<Tensor, Tensor> gradients(const Tensor& dy, const Tensor& x, const Tensor& weight,
                                     const Tensor& grid, const OptionalTensor& gates,
                                     IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation,
                                     bool transposed, IntArrayRef output_padding,
                                     IntArrayRef output_size, bool of_input, bool of_weight) {
  const Geometry::Settings settings{stride.vec(), padding.vec(),        dilation.vec(),
                                    transposed,   output_padding.vec(), output_size.vec()};
  return Product(x, weight, grid, gates, weight.dim() > 3 ? &settings : nullptr)
      .gradients(dy, of_input, of_weight);
}

Tensor call(const Tensor& x, const Tensor& weight, const OptionalTensor& bias, const Tensor& grid,
            const OptionalTensor& gates, const Geometry::Settings* s) {
  if (s == nullptr)
    return dispatch<linear<SparseProduct>>("elf::sparse_linear", x, weight, bias, grid, gates);
  return dispatch<convolve<SparseProduct>>("elf::sparse_conv", x, weight, bias, grid, gates,
                                           s->stride, s->padding, s->dilation, s->transposed,
                                           s->output_padding, s->output_size);
}

struct SparseFunction : torch::autograd::Function<SparseFunction> {
  static Tensor forward(AutogradContext* context, const Tensor& x, const Tensor& weight,
                        const OptionalTensor& bias, const Tensor& grid, const OptionalTensor& gates,
                        const Geometry::Settings* settings) {
    context->save_for_backward({x, weight, grid, gates.value_or(Tensor())});
    context->saved_data["has_bias"] = bias.has_value();
    if (const auto* s = settings) {
      context->saved_data["settings"] = std::tuple(
          s->stride, s->padding, s->dilation, s->transposed, s->output_padding, s->output_size);
    }
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    return call(x, weight, bias, grid, gates, settings);
  }

  static variable_list backward(AutogradContext* context, const variable_list& incoming) {
    const variable_list saved = context->get_saved_variables();
    const Tensor& dy = incoming[0];
    const bool convolves = saved[1].dim() > 3;
    Geometry::Settings s;
    if (convolves) {
      const auto items = context->saved_data["settings"].toTupleRef().elements().vec();
      s = {items[0].toIntVector(), items[1].toIntVector(), items[2].toIntVector(),
           items[3].toBool(),      items[4].toIntVector(), items[5].toIntVector()};
    }
    const bool of_input = context->needs_input_grad(0);
    const bool of_weight = context->needs_input_grad(1);
    const auto [dx, dw] = dispatch<gradients<SparseProduct>>(
        "elf::sparse_gradients", dy, saved[0], saved[1], saved[2],
        saved[3].defined() ? OptionalTensor(saved[3]) : std::nullopt, s.stride, s.padding,
        s.dilation, s.transposed, s.output_padding, s.output_size, of_input, of_weight);
    variable_list results(6);
    if (of_input) results[0] = dx;
    if (of_weight) results[1] = dw;
    if (context->saved_data["has_bias"].toBool() && context->needs_input_grad(2)) {
      std::vector<int64_t> others;
      for (int64_t axis = 0; axis < dy.dim(); ++axis) {
        if (axis != (convolves ? 1 : dy.dim() - 1)) others.push_back(axis);
      }
      results[2] = others.empty() ? dy : dy.sum(others, false, at::kFloat);
    }
    return results;
  }
};

Tensor differentiate(const Tensor& x, const Tensor& weight, const OptionalTensor& bias,
                     const Tensor& grid, const OptionalTensor& gates,
                     const Geometry::Settings* settings) {
  if (at::GradMode::is_enabled() || torch::autograd::ForwardADLevel::try_get_by_idx(0)) {
    TORCH_CHECK(!gates || !gates->requires_grad(), "gates have no gradient; detach them");
    return SparseFunction::apply(x, weight, bias, grid, gates, settings);
  }
  // A node that nobody needs costs as much as a small product.
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  return call(x, weight, bias, grid, gates, settings);
}

Tensor differentiable_linear(const Tensor& x, const Tensor& weight, const OptionalTensor& bias,
                             const Tensor& grid, const OptionalTensor& gates) {
  return differentiate(x, weight, bias, grid, gates, nullptr);
}

Tensor differentiable_conv(const Tensor& x, const Tensor& weight, const OptionalTensor& bias,
                           const Tensor& grid, const OptionalTensor& gates, IntArrayRef stride,
                           IntArrayRef padding, IntArrayRef dilation, bool transposed,
                           IntArrayRef output_padding, IntArrayRef output_size) {
  const Geometry::Settings settings{stride.vec(), padding.vec(),        dilation.vec(),
                                    transposed,   output_padding.vec(), output_size.vec()};
  return differentiate(x, weight, bias, grid, gates, &settings);
}

Tensor normalize(const Tensor& weight, const Tensor& gain, const Tensor& grid) {
  check_normalized(weight, gain, grid, {});
  Tensor result = at::empty_symint(weight.sym_sizes(), weight.options());
  if (weight.is_meta()) return result;
  cpu::normalize_outputs(Tables::of(weight, grid)->layout, taps_of(weight),
                         weight.contiguous().const_data_ptr<float>(),
                         gain.contiguous().const_data_ptr<float>(), result.data_ptr<float>());
  return result;
}

std::tuple<Tensor, Tensor> normalize_gradients(const Tensor& incoming, const Tensor& weight,
                                               const Tensor& gain, const Tensor& grid) {
  check_normalized(weight, gain, grid, incoming);
  const Tensor dweight = at::empty_symint(weight.sym_sizes(), weight.options());
  const Tensor dgain = at::empty_symint(gain.sym_sizes(), gain.options());
  if (weight.is_meta()) return {dweight, dgain};
  cpu::normalization_gradients(Tables::of(weight, grid)->layout, taps_of(weight),
                               weight.contiguous().const_data_ptr<float>(),
                               gain.contiguous().const_data_ptr<float>(),
                               incoming.contiguous().const_data_ptr<float>(),
                               dweight.data_ptr<float>(), dgain.data_ptr<float>());
  return {dweight, dgain};
}

Tensor gpu_normalize(const Tensor& weight, const Tensor& gain, const Tensor& grid) {
  return std::get<0>(normalize_on_gpu(weight, gain, grid, {}));
}

std::tuple<Tensor, Tensor> gpu_normalize_gradients(const Tensor& incoming, const Tensor& weight,
                                                   const Tensor& gain, const Tensor& grid) {
  return normalize_on_gpu(weight, gain, grid, incoming);
}

struct NormalizeFunction : torch::autograd::Function<NormalizeFunction> {
  static Tensor forward(AutogradContext* context, const Tensor& weight, const Tensor& gain,
                        const Tensor& grid) {
    context->save_for_backward({weight, gain, grid});
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    return nn::functional::l2_normalize(weight, gain, grid);
  }

  static variable_list backward(AutogradContext* context, const variable_list& incoming) {
    const variable_list saved = context->get_saved_variables();
    const auto [dweight, dgain] = dispatch<normalize_gradients>(
        "elf::l2_normalize_gradients", incoming[0], saved[0], saved[1], saved[2]);
    return {dweight, dgain, Tensor()};
  }
};

Tensor differentiable_normalize(const Tensor& weight, const Tensor& gain, const Tensor& grid) {
  return NormalizeFunction::apply(weight, gain, grid);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(elf, library) {
  const std::string operands = "Tensor input, Tensor weight, Tensor? bias, Tensor layout, ";
  const std::string settings =
      "Tensor? gates, int[] stride, int[] padding, int[] dilation, bool transposed, "
      "int[] output_padding, int[] output_size";
  define(library, "sparse_linear(" + operands + "Tensor? gates=None) -> Tensor",
         kernel<linear<SparseProduct>>, kernel<differentiable_linear>());
  define(library, "sparse_conv(" + operands + settings + ") -> Tensor",
         kernel<convolve<SparseProduct>>, kernel<differentiable_conv>());
  define(library,
         "sparse_gradients(Tensor grad, Tensor input, Tensor weight, Tensor layout, " + settings +
             ", bool of_input, bool of_weight) -> (Tensor, Tensor)",
         kernel<gradients<SparseProduct>>);
  define(library, "l2_normalize(Tensor weight, Tensor gain, Tensor layout) -> Tensor",
         kernel<normalize>, kernel<differentiable_normalize>());
  define(library,
         "l2_normalize_gradients(Tensor grad, Tensor weight, Tensor gain, Tensor layout) -> "
         "(Tensor, Tensor)",
         kernel<normalize_gradients>);
}

TORCH_LIBRARY_IMPL(elf, CUDA, library) {
  library.impl("sparse_linear", kernel<linear<GpuProduct>>());
  library.impl("sparse_conv", kernel<convolve<GpuProduct>>());
  library.impl("sparse_gradients", kernel<gradients<GpuProduct>>());
  library.impl("l2_normalize", kernel<gpu_normalize>());
  library.impl("l2_normalize_gradients", kernel<gpu_normalize_gradients>());
}

}  // namespace elf::ops

namespace elf::nn::functional {

Tensor sparse_linear(const Tensor& input, const Tensor& weight, const OptionalTensor& bias,
                     const Tensor& layout, const OptionalTensor& gates) {
  return ops::call(input, weight, bias, layout, gates, nullptr);
}

Tensor sparse_conv(const Tensor& input, const Tensor& weight, const OptionalTensor& bias,
                   const Tensor& layout, const OptionalTensor& gates,
                   const Geometry::Settings& settings) {
  return ops::call(input, weight, bias, layout, gates, &settings);
}

Tensor l2_normalize(const Tensor& weight, const Tensor& gain, const Tensor& layout) {
  return ops::dispatch<ops::normalize>("elf::l2_normalize", weight, gain, layout);
}

}  // namespace elf::nn::functional
