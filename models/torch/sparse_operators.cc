// elf::sparse_linear, elf::sparse_conv and elf::l2_normalize, with their gradients.

#include <torch/csrc/autograd/custom_function.h>

#include "kernels/cpu/block_weights.h"
#include "models/torch/sparse_product.h"

namespace elf::ops {
namespace {

using at::IntArrayRef;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

Tensor linear(const Tensor& x, const Tensor& weight, const OptionalTensor& bias, const Tensor& grid,
              const OptionalTensor& gates) {
  return SparseProduct(x, weight, grid, gates, nullptr).forward(bias);
}

Tensor convolve(const Tensor& x, const Tensor& weight, const OptionalTensor& bias,
                const Tensor& grid, const OptionalTensor& gates, IntArrayRef stride,
                IntArrayRef padding, IntArrayRef dilation, bool transposed,
                IntArrayRef output_padding, IntArrayRef output_size) {
  const Geometry::Settings settings{stride.vec(), padding.vec(),        dilation.vec(),
                                    transposed,   output_padding.vec(), output_size.vec()};
  return SparseProduct(x, weight, grid, gates, &settings).forward(bias);
}

// For both, since the weight's shape tells them apart.
std::tuple<Tensor, Tensor> gradients(const Tensor& dy, const Tensor& x, const Tensor& weight,
                                     const Tensor& grid, const OptionalTensor& gates,
                                     IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation,
                                     bool transposed, IntArrayRef output_padding,
                                     IntArrayRef output_size, bool of_input, bool of_weight) {
  const Geometry::Settings settings{stride.vec(), padding.vec(),        dilation.vec(),
                                    transposed,   output_padding.vec(), output_size.vec()};
  return SparseProduct(x, weight, grid, gates, weight.dim() > 3 ? &settings : nullptr)
      .gradients(dy, of_input, of_weight);
}

Tensor call(const Tensor& x, const Tensor& weight, const OptionalTensor& bias, const Tensor& grid,
            const OptionalTensor& gates, const Geometry::Settings* s) {
  if (s == nullptr) return dispatch<linear>("elf::sparse_linear", x, weight, bias, grid, gates);
  return dispatch<convolve>("elf::sparse_conv", x, weight, bias, grid, gates, s->stride, s->padding,
                            s->dilation, s->transposed, s->output_padding, s->output_size);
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
    const auto [dx, dw] = dispatch<gradients>(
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
      results[2] = others.empty() ? dy : dy.sum(others);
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

void check_normalized(const Tensor& weight, const Tensor& gain, const Tensor& grid) {
  check_operand(weight, "the weight", weight);
  check_blocks(weight, grid);
  check_vector(gain, "the gain", weight, grid.sym_size(1) * weight.sym_size(-1));
}

int64_t taps_of(const Tensor& weight) {
  return c10::multiply_integers(weight.sizes().slice(1, weight.dim() - 3));
}

Tensor normalize(const Tensor& weight, const Tensor& gain, const Tensor& grid) {
  check_normalized(weight, gain, grid);
  Tensor result = at::empty_symint(weight.sym_sizes(), weight.options());
  if (weight.is_meta()) return result;
  cpu::normalize_outputs(Tables::of(weight, grid)->layout, taps_of(weight),
                         weight.contiguous().const_data_ptr<float>(),
                         gain.contiguous().const_data_ptr<float>(), result.data_ptr<float>());
  return result;
}

std::tuple<Tensor, Tensor> normalize_gradients(const Tensor& incoming, const Tensor& weight,
                                               const Tensor& gain, const Tensor& grid) {
  check_normalized(weight, gain, grid);
  check_operand(incoming, "the gradient", weight);
  TORCH_CHECK(incoming.sym_sizes() == weight.sym_sizes(), "the gradient must have the shape ",
              weight.sym_sizes(), ", not ", incoming.sym_sizes());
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
  define(library, "sparse_linear(" + operands + "Tensor? gates=None) -> Tensor", kernel<linear>,
         kernel<differentiable_linear>());
  define(library, "sparse_conv(" + operands + settings + ") -> Tensor", kernel<convolve>,
         kernel<differentiable_conv>());
  define(library,
         "sparse_gradients(Tensor grad, Tensor input, Tensor weight, Tensor layout, " + settings +
             ", bool of_input, bool of_weight) -> (Tensor, Tensor)",
         kernel<gradients>);
  define(library, "l2_normalize(Tensor weight, Tensor gain, Tensor layout) -> Tensor",
         kernel<normalize>, kernel<differentiable_normalize>());
  define(library,
         "l2_normalize_gradients(Tensor grad, Tensor weight, Tensor gain, Tensor layout) -> "
         "(Tensor, Tensor)",
         kernel<normalize_gradients>);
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
