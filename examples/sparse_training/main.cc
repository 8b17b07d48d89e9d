// Teaches a small network to tell which half of a board is brighter, and prunes it halfway through.

#include <models/torch/layers.h>
#include <torch/optim/adam.h>

#include <iostream>

namespace {

struct Network : torch::nn::Module {
  torch::Tensor forward(const torch::Tensor& boards) {
    return head(hidden(edges(conv(boards)).relu().flatten(1)).relu()).squeeze(1);
  }

  elf::nn::BlockSparseConv conv = register_module(
      "conv", elf::nn::BlockSparseConv(torch::nn::Conv2dOptions(16, 16, 3).padding(1),
                                       elf::nn::Sparsity{.block = 8, .density = 0.5}));
  elf::nn::EdgeBias edges =
      register_module("edges", elf::nn::EdgeBias(16, std::vector{4L, 4L}, std::vector{3L}));
  elf::nn::BlockSparseLinear hidden =
      register_module("hidden", elf::nn::BlockSparseLinear(256, 64));
  torch::nn::Linear head = register_module("head", torch::nn::Linear(64, 1));
};

void train() {
  torch::manual_seed(0);
  Network network;
  torch::optim::Adam optimiser(network.parameters(), 0.003);
  for (int step = 1; step <= 600; ++step) {
    const torch::Tensor boards = torch::randn({128, 16, 4, 4});
    const auto halves = boards.chunk(2, 2);
    const torch::Tensor labels = (halves[0] - halves[1]).sum({1, 2, 3}).gt(0).to(torch::kFloat);
    const torch::Tensor logits = network.forward(boards);
    optimiser.zero_grad();
    torch::binary_cross_entropy_with_logits(logits, labels).backward();
    optimiser.step();
    if (step == 300) {
      network.hidden->prune(0.5);
      network.hidden->compact(&optimiser);
    }
    if (step % 200 == 0) {
      std::cout << "Step " << step << ": density " << network.hidden->density() << ", accuracy "
                << logits.gt(0).eq(labels).to(torch::kFloat).mean().item<float>() << '\n';
    }
  }
}

}  // namespace

int main() {
  try {
    train();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
