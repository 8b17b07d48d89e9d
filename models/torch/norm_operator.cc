// elf::batch_norm_relu, with its gradients: relu(batch_norm(input) + residual) on the batch's own
// statistics. It also returns them, as [mean, biased variance] by channel.

#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include <cmath>

#include "kernels/cpu/batch_norm.h"
#include "kernels/cpu/elementwise.h"
#include "models/torch/support.h"

namespace elf::ops {
namespace {

using std::int64_t;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr int64_t kRowGrain = 512;

void check_vector(const Tensor& x, const Tensor& vector) {
  TORCH_CHECK(x.dim() >= 2 && vector.dim() == 1 && x.sym_size(1) == vector.sym_size(0),
              "expected an input with channels ", vector.sym_sizes(), ", but got ", x.sym_sizes());
}

Tensor rows_like(const Tensor& tensor, const Tensor& x) {
  check_float(tensor, "an activation");
  TORCH_CHECK(tensor.sym_sizes() == x.sym_sizes(), "expected the shape ", x.sym_sizes(),
              ", but got ", tensor.sym_sizes());
  return channels_last(tensor);
}

std::tuple<Tensor, Tensor> batch_norm_relu(const Tensor& x, const Tensor& weight,
                                           const Tensor& bias, const OptionalTensor& residual,
                                           double epsilon) {
  check_vector(x, weight);
  check_vector(x, bias);
  const Tensor inputs = rows_like(x, x);
  const Tensor skip = residual ? rows_like(*residual, x) : Tensor();
  const Tensor y = at::empty_symint(inputs.sym_sizes(), x.options());
  const int64_t channels = weight.size(0);
  if (x.is_meta()) return {restore_channels(y, x), at::empty({2, channels}, x.options())};

  TORCH_CHECK(x.numel() > channels, "training needs more than one value for each channel");
  const int64_t rows = x.numel() / channels;
  const auto* in = inputs.const_data_ptr<float>();
  // The first row serves as the centre.
  const Tensor moments =
      parallel_sum(rows, kRowGrain, {2, channels}, [&](int64_t begin, int64_t end, float* sums) {
        cpu::add_moments(in + begin * channels, end - begin, channels, in, sums);
      });
  auto* mean = moments.data_ptr<float>();
  float* variance = mean + channels;
  std::vector<float> gains(channels);
  std::vector<float> offsets(channels);
  for (int64_t c = 0; c < channels; ++c) {
    const double shift = mean[c] / static_cast<double>(rows);
    mean[c] = static_cast<float>(in[c] + shift);
    variance[c] =
        static_cast<float>(std::max(variance[c] / static_cast<double>(rows) - shift * shift, 0.0));
    gains[c] =
        static_cast<float>(weight.accessor<float, 1>()[c] / std::sqrt(variance[c] + epsilon));
    offsets[c] = bias.accessor<float, 1>()[c] - gains[c] * mean[c];
  }

  at::parallel_for(0, rows, kRowGrain, [&](int64_t begin, int64_t end) {
    const int64_t start = begin * channels;
    const cpu::Epilogue epilogue{gains.data(), offsets.data(), nullptr,
                                 residual ? skip.const_data_ptr<float>() + start : nullptr, true};
    cpu::apply_epilogue(epilogue, {end - begin, 1, channels}, in + start,
                        y.data_ptr<float>() + start);
  });
  return {restore_channels(y, x), moments};
}

// The gradients of the input, of the residual, and of the bias and the weight stacked.
std::tuple<Tensor, Tensor, Tensor> gradients(const Tensor& dy, const Tensor& x, const Tensor& y,
                                             const Tensor& weight, const Tensor& moments,
                                             double epsilon) {
  check_vector(x, weight);
  const int64_t channels = weight.size(0);
  TORCH_CHECK(moments.sizes() == at::IntArrayRef({2, channels}) && moments.is_contiguous(),
              "the moments must be contiguous, of shape [2, channels]");
  const Tensor inputs = rows_like(x, x);
  const Tensor outputs = rows_like(y, x);
  const Tensor incoming = rows_like(dy, x);
  const Tensor gated = at::empty_symint(inputs.sym_sizes(), x.options());
  const Tensor dx = at::empty_symint(inputs.sym_sizes(), x.options());
  if (x.is_meta()) {
    return {restore_channels(dx, x), restore_channels(gated, x),
            at::empty({2, channels}, x.options())};
  }

  const int64_t rows = x.numel() / channels;
  const auto* in = inputs.const_data_ptr<float>();
  const auto* mean = moments.const_data_ptr<float>();
  auto* g = gated.data_ptr<float>();
  const Tensor sums =
      parallel_sum(rows, kRowGrain, {2, channels}, [&](int64_t begin, int64_t end, float* to) {
        const int64_t start = begin * channels;
        cpu::add_gated_moments(incoming.const_data_ptr<float>() + start,
                               outputs.const_data_ptr<float>() + start, in + start, end - begin,
                               channels, mean, g + start, to);
      });
  auto* dbias = sums.data_ptr<float>();
  float* dweight = dbias + channels;
  std::vector<float> terms(3 * channels);
  for (int64_t c = 0; c < channels; ++c) {
    const auto scale = static_cast<float>(1 / std::sqrt(mean[channels + c] + epsilon));
    const float gain = terms[c] = weight.accessor<float, 1>()[c] * scale;
    dweight[c] *= scale;
    terms[channels + c] = -gain * scale * dweight[c] / static_cast<float>(rows);
    terms[2 * channels + c] = -gain * dbias[c] / static_cast<float>(rows);
  }

  at::parallel_for(0, rows, kRowGrain, [&](int64_t begin, int64_t end) {
    const int64_t start = begin * channels;
    cpu::norm_input_gradient(g + start, in + start, end - begin, channels, mean, terms.data(),
                             dx.data_ptr<float>() + start);
  });
  return {restore_channels(dx, x), restore_channels(gated, x), sums};
}

struct BatchNormRelu : torch::autograd::Function<BatchNormRelu> {
  static variable_list forward(AutogradContext* context, const Tensor& x, const Tensor& weight,
                               const Tensor& bias, const OptionalTensor& residual, double epsilon) {
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    const auto [y, moments] =
        dispatch<batch_norm_relu>("elf::batch_norm_relu", x, weight, bias, residual, epsilon);
    context->save_for_backward({x, y, weight, moments});
    context->saved_data["epsilon"] = epsilon;
    context->saved_data["has_residual"] = residual.has_value();
    context->mark_non_differentiable({moments});
    return {y, moments};
  }

  static variable_list backward(AutogradContext* context, const variable_list& incoming) {
    const variable_list saved = context->get_saved_variables();
    const auto [dx, dresidual, both] =
        dispatch<gradients>("elf::batch_norm_relu_gradients", incoming[0], saved[0], saved[1],
                            saved[2], saved[3], context->saved_data["epsilon"].toDouble());
    const bool has_residual = context->saved_data["has_residual"].toBool();
    return {dx, both[1], both[0], has_residual ? dresidual : Tensor(), Tensor()};
  }
};

std::tuple<Tensor, Tensor> differentiable(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                          const OptionalTensor& residual, double epsilon) {
  const variable_list results = BatchNormRelu::apply(x, weight, bias, residual, epsilon);
  return {results[0], results[1]};
}

void register_kernels(torch::Library& library) {
  library.impl("batch_norm_relu", batch_norm_relu);
  library.impl("batch_norm_relu_gradients", gradients);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(elf, library) {
  library.def(
      "batch_norm_relu(Tensor input, Tensor weight, Tensor bias, Tensor? residual, float eps) -> "
      "(Tensor, Tensor)");
  library.def(
      "batch_norm_relu_gradients(Tensor grad, Tensor input, Tensor output, Tensor weight, "
      "Tensor moments, float eps) -> (Tensor, Tensor, Tensor)");
}

TORCH_LIBRARY_IMPL(elf, CPU, library) { register_kernels(library); }
TORCH_LIBRARY_IMPL(elf, Meta, library) { register_kernels(library); }

TORCH_LIBRARY_IMPL(elf, Autograd, library) {
  library.impl("batch_norm_relu", differentiable);
  library.impl("batch_norm_relu_gradients", torch::autograd::autogradNotImplementedFallback());
}

}  // namespace elf::ops
