// The torch::nn modules. tests/python checks the operators behind them.

#include "models/torch/layers.h"

#include <gtest/gtest.h>
#include <torch/optim/sgd.h>
#include <torch/serialize.h>

namespace elf::nn {
namespace {

void expect_close(const Tensor& actual, const Tensor& exact) {
  ASSERT_EQ(actual.sizes(), exact.sizes());
  EXPECT_LT((actual - exact).abs().max().item<double>(), 1e-4);
}

TEST(TorchLayers, ConvolutionsTakeTorchsOptions) {
  torch::manual_seed(0);
  const Sparsity half{.block = 8, .density = 0.5, .normalize = true};
  const Tensor x = torch::randn({2, 16, 5, 6});
  BlockSparseConv same(torch::nn::Conv2dOptions(16, 24, {3, 2}).dilation(2).padding(torch::kSame),
                       half);
  expect_close(same(x), torch::conv2d(x, same->dense_weight(), same->bias, 1, {2, 1}, 2));
  BlockSparseConv up(
      torch::nn::ConvTranspose2dOptions(16, 8, 3).stride(2).padding(1).output_padding(1), half);
  expect_close(up(x),
               torch::conv_transpose2d(x, up->dense_weight().transpose(0, 1), up->bias, 2, 1, 1));
  EXPECT_EQ(EdgeBias(8, std::vector{5L, 6L}, std::vector{3L}, up->settings)(up(x)).sizes(),
            up(x).sizes());
  EXPECT_THROW(BlockSparseConv(torch::nn::Conv1dOptions(32, 32, 1).groups(2)), c10::ValueError);
  EXPECT_THROW(BlockSparseLinear(20, 32), c10::ValueError);
}

TEST(TorchLayers, CompactionCarriesTheMomentumAndSurvivesSavingAndCloning) {
  torch::manual_seed(0);
  BlockSparseLinear compacted(32, 64);
  BlockSparseLinear gated(std::dynamic_pointer_cast<BlockSparseLinearImpl>(compacted->clone()));
  const Tensor x = torch::randn({5, 32});
  for (BlockSparseLinear* layer : {&compacted, &gated}) {
    torch::optim::SGD optimiser((*layer)->parameters(),
                                torch::optim::SGDOptions(0.1).momentum(0.9));
    for (int step = 0; step < 4; ++step) {
      optimiser.zero_grad();
      (*layer)(x).square().mean().backward();
      optimiser.step();
      if (step == 1) (*layer)->prune(0.5);
      if (step == 1 && layer == &compacted) compacted->compact(&optimiser);
    }
  }
  EXPECT_EQ(compacted->weight.size(0), 4);
  EXPECT_EQ(gated->weight.size(0), 8);
  expect_close(compacted(x), gated(x));

  std::stringstream file;
  torch::save(compacted, file);
  BlockSparseLinear loaded(32, 64);
  torch::load(loaded, file);
  expect_close(loaded(x), torch::linear(x, gated->dense_weight(), gated->bias));
}

TEST(TorchLayers, SparseLstmFollowsItsEquations) {
  torch::manual_seed(0);
  SparseLSTMCell cell(SparseLSTMOptions{5, 32, {.block = 8, .density = 0.5}, 3});
  auto parameters = cell->named_parameters();
  EXPECT_EQ(parameters["norms.6.bias"].mean().item<float>(), 1);
  for (const auto& item : parameters) item->detach().add_(torch::randn_like(*item), 0.3);
  const auto step = [&](int n, const Tensor& x) {
    const std::string name = std::to_string(n);
    Tensor weight = parameters["layers." + name + ".weight"];
    if (n >= 2)
      weight =
          functional::scatter_blocks(weight, cell->named_buffers()["layers." + name + ".layout"]);
    return torch::layer_norm(torch::linear(x, weight), {32},
                             parameters["norms." + name + ".weight"],
                             parameters["norms." + name + ".bias"]);
  };
  const Tensor x = torch::randn({4, 5});
  const Tensor h = torch::randn({4, 32});
  const Tensor c = torch::randn({4, 32});
  const Tensor t = step(4, (step(3, step(2, h) * step(0, x)) + step(1, x)).relu()).relu();
  const Tensor next = step(6, t).sigmoid() * c + step(5, t).sigmoid() * step(8, t).tanh();
  const auto [output, memory] = cell(x, std::tuple(h, c));
  expect_close(memory, next);
  expect_close(output, step(7, t).sigmoid() * next.tanh());
}

}  // namespace
}  // namespace elf::nn
