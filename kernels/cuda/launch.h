#pragma once

#include "kernels/gpu.h"

namespace elf::gpu {

// The kernel that does a call, and its grid, which is never empty. Every kernel takes the whole
// variant, so that whoever starts it need not know which it is.
struct Launch {
  static Launch of(const Call& call, const Gpu::Size& gpu);
  // With a thread for each of so many items.
  static Launch over(void (*kernel)(Call), std::int64_t items, int threads) {
    return {kernel, static_cast<int>(items > 0 ? (items + threads - 1) / threads : 1), threads};
  }

  void (*kernel)(Call);
  int blocks;
  int threads;
  int shared_bytes = 0;
};

Launch launch_of(const Pack& pack);
Launch launch_of(const Product& product);
Launch launch_of(const Tower& tower, const Gpu::Size& gpu);
Launch launch_of(const TileGradient& gradient);
Launch launch_of(const BlockGradient& gradient);
Launch launch_of(const NormalizeWeights& norm);
Launch launch_of(const Write& write);
Launch launch_of(const Normalize& norm);
// For the calls that find each element of their output by itself.
Launch elementwise_launch(const Call& call, const Output& output);

inline Launch Launch::of(const Call& call, const Gpu::Size& gpu) {
  const auto choose = [&](const auto& arguments) {
    if constexpr (requires { launch_of(arguments, gpu); }) {
      return launch_of(arguments, gpu);
    } else if constexpr (requires { launch_of(arguments); }) {
      return launch_of(arguments);
    } else {
      return elementwise_launch(call, arguments.output);
    }
  };
  return std::visit(choose, call);
}

}  // namespace elf::gpu
