// elf::batch_norm_relu, with its gradients: relu(batch_norm(input) + residual) on the batch's own
// statistics. It also returns them, as [mean, biased variance] by channel.

#include <torch/csrc/autograd/custom_function.h>

#include <cmath>

#include "kernels/cpu/batch_norm.h"
#include "kernels/cpu/elementwise.h"
#include "models/torch/support.h"

namespace elf::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr int64_t kRowGrain = 512;

int64_t channels_of(const Tensor& x, const Tensor& weight) {
  TORCH_CHECK(x.dim() >= 2, "the input must be [N, C, ...], not ", x.sym_sizes());
  check_vector(weight, "the weight", x, x.sym_size(1));
  return fixed_size(x, 1);
}

Tensor rows_like(const Tensor& tensor, const Tensor& x) {
  check_operand(tensor, "an activation", x);
  TORCH_CHECK(tensor.sym_sizes() == x.sym_sizes(), "expected the shape ", x.sym_sizes(),
              ", but got ", tensor.sym_sizes());
  return channels_last(tensor);
}

std::tuple<Tensor, Tensor> batch_norm_relu(const Tensor& x, const Tensor& weight,
                                           const Tensor& bias, const OptionalTensor& residual,
                                           double epsilon) {
  const int64_t channels = channels_of(x, weight);
  check_vector(bias, "the bias", x, channels);
  const Tensor inputs = rows_like(x, x);
  const Tensor skip = residual ? rows_like(*residual, x) : Tensor();
  const Tensor y = at::empty_symint(inputs.sym_sizes(), x.options());
  if (x.is_meta()) return {restore_channels(y, x), at::empty({2, channels}, x.options())};

  TORCH_CHECK(x.numel() > channels, "training needs more than one value for each channel");
  const int64_t rows = x.numel() / channels;
  const auto* in = inputs.const_data_ptr<float>();
  // The first row serves as the centre.
  const Tensor moments = parallel_sum(
      rows, rows / kRowGrain, {2, channels}, [&](int64_t begin, int64_t end, float* sums) {
        std::fill_n(sums, 2 * channels, 0.0F);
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
std::tuple<Tensor, Tensor, Tensor> norm_gradients(const Tensor& dy, const Tensor& x,
                                                  const Tensor& y, const Tensor& weight,
                                                  const Tensor& moments, double epsilon) {
  const int64_t channels = channels_of(x, weight);
  check_operand(moments, "the moments", x);
  TORCH_CHECK(moments.sym_numel() == 2 * channels && moments.is_contiguous(),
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
  const Tensor sums = parallel_sum(
      rows, rows / kRowGrain, {2, channels}, [&](int64_t begin, int64_t end, float* to) {
        const int64_t start = begin * channels;
        std::fill_n(to, 2 * channels, 0.0F);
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
        dispatch<norm_gradients>("elf::batch_norm_relu_gradients", incoming[0], saved[0], saved[1],
                                 saved[2], saved[3], context->saved_data["epsilon"].toDouble());
    const bool has_residual = context->saved_data["has_residual"].toBool();
    return {dx, both[1], both[0], has_residual ? dresidual : Tensor(), Tensor()};
  }
};

std::tuple<Tensor, Tensor> differentiable_norm(const Tensor& x, const Tensor& weight,
                                               const Tensor& bias, const OptionalTensor& residual,
                                               double epsilon) {
  const variable_list results = BatchNormRelu::apply(x, weight, bias, residual, epsilon);
  return {results[0], results[1]};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(elf, library) {
  define(library,
         "batch_norm_relu(Tensor input, Tensor weight, Tensor bias, Tensor? residual, float eps) "
         "-> (Tensor, Tensor)",
         kernel<batch_norm_relu>, kernel<differentiable_norm>());
  define(library,
         "batch_norm_relu_gradients(Tensor grad, Tensor input, Tensor output, Tensor weight, "
         "Tensor moments, float eps) -> (Tensor, Tensor, Tensor)",
         kernel<norm_gradients>);
}

}  // namespace elf::ops
