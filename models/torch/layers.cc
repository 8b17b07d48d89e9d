#include "models/torch/layers.h"

#include <torch/optim/adagrad.h>
#include <torch/optim/adam.h>
#include <torch/optim/adamw.h>
#include <torch/optim/rmsprop.h>
#include <torch/optim/sgd.h>

namespace elf::nn {
namespace {

using std::int64_t;

// The running averages of one parameter, each of its shape or undefined.
std::vector<Tensor*> averages_of(torch::optim::OptimizerParamState* state) {
  namespace optim = torch::optim;
  if (auto* s = dynamic_cast<optim::AdamParamState*>(state)) {
    return {&s->exp_avg(), &s->exp_avg_sq(), &s->max_exp_avg_sq()};
  }
  if (auto* s = dynamic_cast<optim::AdamWParamState*>(state)) {
    return {&s->exp_avg(), &s->exp_avg_sq(), &s->max_exp_avg_sq()};
  }
  if (auto* s = dynamic_cast<optim::RMSpropParamState*>(state)) {
    return {&s->square_avg(), &s->momentum_buffer(), &s->grad_avg()};
  }
  if (auto* s = dynamic_cast<optim::AdagradParamState*>(state)) return {&s->sum()};
  auto* sgd = dynamic_cast<optim::SGDParamState*>(state);
  TORCH_CHECK_VALUE(sgd != nullptr, "compaction knows SGD, Adam, AdamW, RMSprop and Adagrad");
  return {&sgd->momentum_buffer()};
}

OptionalTensor if_defined(const Tensor& tensor) {
  return tensor.defined() ? OptionalTensor(tensor) : std::nullopt;
}

}  // namespace

BlockWeights::BlockWeights(int64_t inputs, int64_t outputs, at::IntArrayRef filter, bool has_bias,
                           const Sparsity& sparsity)
    : layout(layouts::for_layer(inputs, outputs, sparsity.block, sparsity.density, sparsity.layout,
                                sparsity.seed, false)) {
  std::vector<int64_t> shape = {layout.sum().item<int64_t>()};
  shape.insert(shape.end(), filter.begin(), filter.end());
  shape.insert(shape.end(), 2, sparsity.block);
  weight = torch::empty(shape);
  gates = torch::ones({shape[0]});
  if (has_bias) bias = torch::empty({outputs});
  if (sparsity.normalize) gain = torch::ones({outputs});
  functional::init_uniform(weight, optional_bias(), layout);
}

void BlockWeights::attach(torch::nn::Module& module) {
  weight = module.register_parameter("weight", weight.detach().clone());
  if (bias.defined()) bias = module.register_parameter("bias", bias.detach().clone());
  if (gain.defined()) gain = module.register_parameter("gain", gain.detach().clone());
  layout = module.register_buffer("layout", layout.clone());
  gates = module.register_buffer("gates", gates.clone());
}

OptionalTensor BlockWeights::optional_bias() const { return if_defined(bias); }

Tensor BlockWeights::normalized_weight() const {
  return gain.defined() ? functional::l2_normalize(weight, gain, layout) : weight;
}

double BlockWeights::density() const {
  return gates.count_nonzero().item<double>() / static_cast<double>(layout.numel());
}

Tensor BlockWeights::dense_weight() const {
  return functional::scatter_blocks(normalized_weight().movedim(0, -1).mul(gates).movedim(-1, 0),
                                    layout);
}

void BlockWeights::prune(double sparsity, std::string_view score) const {
  gates.copy_(functional::pruned_gates(normalized_weight(), gates, sparsity, {}, score));
}

void BlockWeights::prune_below(double threshold, std::string_view score) const {
  gates.copy_(functional::pruned_gates(normalized_weight(), gates, {}, threshold, score));
}

Tensor BlockWeights::compact(torch::optim::Optimizer* optimiser) const {
  const auto [smaller, kept, places, new_gain] =
      functional::compact(weight, layout, gates, if_defined(gain));
  if (optimiser != nullptr && optimiser->state().count(weight.unsafeGetTensorImpl()) > 0) {
    for (Tensor* average : averages_of(optimiser->state()[weight.unsafeGetTensorImpl()].get())) {
      if (average->defined()) *average = average->index({places.ge(0)});
    }
  }
  layout.copy_(smaller);
  functional::replace_data(weight, kept);
  functional::replace_data(gates, kept.new_ones({kept.size(0)}));
  if (new_gain) gain.detach().copy_(*new_gain);
  return places;
}

BlockSparseLinearImpl::BlockSparseLinearImpl(const torch::nn::LinearOptions& options,
                                             const Sparsity& sparsity)
    : BlockWeights(options.in_features(), options.out_features(), {}, options.bias(), sparsity) {
  attach(*this);
}

Tensor BlockSparseLinearImpl::forward(const Tensor& input) {
  return functional::sparse_linear(input, normalized_weight(), optional_bias(), layout, gates);
}

Tensor BlockSparseConvImpl::forward(const Tensor& input) {
  if (input.dim() == weight.dim() - 2) return forward(input.unsqueeze(0)).squeeze(0);
  return functional::sparse_conv(input, normalized_weight(), optional_bias(), layout, gates,
                                 settings);
}

EdgeBiasImpl::EdgeBiasImpl(int64_t channels, const Geometry::Sizes& input_size,
                           const Geometry::Sizes& kernel_size, const Geometry::Settings& settings)
    : classes_(functional::edge_classes(input_size, kernel_size, settings)) {
  gain = torch::empty({classes_.max().item<int64_t>(), channels});
  EdgeBiasImpl::reset();
}

void EdgeBiasImpl::reset() {
  gain = register_parameter("gain", torch::ones_like(gain));
  bias = register_parameter("bias", torch::zeros_like(gain));
}

Tensor EdgeBiasImpl::forward(const Tensor& input) {
  return functional::edge_bias(input, gain, bias, classes_.to(input.device()));
}

SparseLSTMCellImpl::SparseLSTMCellImpl(SparseLSTMOptions options) : options_(std::move(options)) {
  TORCH_CHECK_VALUE(options_.inner_steps >= 2, "inner_steps must be at least 2, not ",
                    options_.inner_steps);
  Sparsity& s = options_.sparsity;
  const int64_t size = options_.hidden_size;
  s.layout = layouts::for_layer(size, size, s.block, s.density, s.layout, s.seed, true);
  s.density.reset();
  SparseLSTMCellImpl::reset();
}

void SparseLSTMCellImpl::reset() {
  layers_ = register_module("layers", torch::nn::ModuleList());
  norms_ = register_module("norms", torch::nn::ModuleList());
  const int64_t size = options_.hidden_size;
  const int64_t count = 2 + (options_.share_weights ? 1 : options_.inner_steps) + 4;
  for (int64_t index = 0; index < count; ++index) {
    if (index < 2) {
      layers_->push_back(
          torch::nn::Linear(torch::nn::LinearOptions(options_.input_size, size).bias(false)));
      continue;
    }
    const BlockSparseLinear layer(torch::nn::LinearOptions(size, size).bias(false),
                                  options_.sparsity);
    layer->init_identity();
    layers_->push_back(layer);
  }
  for (int64_t index = 0; index < options_.inner_steps + 6; ++index) {
    norms_->push_back(torch::nn::LayerNorm(torch::nn::LayerNormOptions({size})));
  }
  norms_->at<torch::nn::LayerNormImpl>(norms_->size() - 3).bias.detach().fill_(1);
}

SparseLSTMCellImpl::State SparseLSTMCellImpl::forward(const Tensor& input,
                                                      const std::optional<State>& state) {
  std::size_t next_norm = 0;
  const auto normed = [&](const Tensor& x) {
    return norms_->at<torch::nn::LayerNormImpl>(next_norm++).forward(x);
  };
  const auto sparse = [&](std::size_t layer, const Tensor& x) {
    return normed(layers_->at<BlockSparseLinearImpl>(layer).forward(x));
  };
  const Tensor m = normed(layers_->at<torch::nn::LinearImpl>(0).forward(input));
  const Tensor a = normed(layers_->at<torch::nn::LinearImpl>(1).forward(input));
  const auto [h, c] = state ? *state : State(torch::zeros_like(m), torch::zeros_like(m));
  Tensor t = sparse(2, h) * m;
  for (int64_t step = 1; step < options_.inner_steps; ++step) {
    t = sparse(options_.share_weights ? 2 : 2 + step, t);
    t = (step == 1 ? t + a : t).relu();
  }
  const std::size_t last = layers_->size() - 4;
  const Tensor i = sparse(last, t);
  const Tensor f = sparse(last + 1, t);
  const Tensor o = sparse(last + 2, t);
  const Tensor u = torch::dropout(sparse(last + 3, t).tanh(), options_.dropout, is_training());
  const Tensor cell = f.sigmoid() * c + i.sigmoid() * u;
  return {o.sigmoid() * cell.tanh(), cell};
}

}  // namespace elf::nn
