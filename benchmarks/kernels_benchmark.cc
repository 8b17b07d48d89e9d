#include <benchmark/benchmark.h>

#include <algorithm>

#include "elf_core/random.h"
#include "kernels/cpu/convolution.h"
#include "kernels/cpu/weight_gradient.h"
#include "kernels/floats.h"
#include "kernels/grids.h"

namespace elf {
namespace {

Floats random_floats(std::int64_t count, float scale = 1) {
  Floats floats(count);
  Rng rng(count);
  std::generate_n(floats.data(), count, [&] { return scale * (rng.uniform() - 0.5F); });
  return floats;
}

Layout square_layout(std::int64_t channels, std::int64_t block, std::int64_t percent) {
  const auto side = channels / block;
  return {balanced_grid(side, side, static_cast<double>(percent) / 100, 0).cells, side, side,
          block};
}

void count_flops(benchmark::State& state, std::int64_t multiplications) {
  state.counters["FLOP/s"] = benchmark::Counter(2 * static_cast<double>(multiplications),
                                                benchmark::Counter::kIsIterationInvariantRate);
}

template <bool Gradient>
void product(benchmark::State& state) {
  const std::int64_t rows = state.range(0);
  const Layout layout = square_layout(state.range(1), state.range(2), state.range(3));
  const Floats weights = random_floats(layout.weight_count());
  const Floats x = random_floats(rows * layout.inputs());
  const Floats y = random_floats(rows * layout.outputs());
  while (state.KeepRunning()) {
    if constexpr (Gradient) {
      cpu::weight_gradient(layout, x.data(), y.data(), weights.data(), rows, false);
    } else {
      cpu::multiply(layout, weights.data(), nullptr, x.data(), y.data(), rows);
    }
  }
  count_flops(state, rows * layout.weight_count());
}

void product_sizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"rows", "features", "block", "percent"})
      ->ArgsProduct({{256}, {1024}, {8, 16, 32}, {100, 25, 10}})
      ->ArgsProduct({{36}, {96}, {16}, {100, 25}})
      ->Args({36, 32, 16, 100});
}

BENCHMARK(product<false>)->Name("multiply")->Apply(product_sizes);
BENCHMARK(product<true>)->Name("weight_gradient")->Apply(product_sizes);

// Twelve layers with weights of their own, as in a tower. An item is a board through all of them.
void convolutions(benchmark::State& state) {
  const auto height = state.range(0);
  const auto width = state.range(1);
  const Layout layout = square_layout(state.range(2), 16, state.range(3));
  const Floats filters = random_floats(9 * layout.weight_count(), 0.01F);
  const Geometry geometry = Geometry::of({height, width}, {3}, {});
  std::vector<std::unique_ptr<cpu::Convolution>> layers(12);
  for (auto& layer : layers) layer = cpu::Convolution::make(layout, filters.data(), geometry, 1000);

  const std::int64_t boards = layers[0]->preferred_boards();
  const Floats x = random_floats(boards * height * width * layout.inputs());
  const Floats y = random_floats(boards * height * width * layout.inputs());
  const Floats gain = random_floats(layout.outputs());
  const cpu::Epilogue first{.gain = gain.data(), .bias = gain.data(), .relu = true};
  cpu::Epilogue second = first;
  second.residual = x.data();
  while (state.KeepRunning()) {
    for (std::size_t layer = 0; layer < layers.size(); layer += 2) {
      layers[layer]->run(x.data(), first, y.data(), boards, {});
      layers[layer + 1]->run(y.data(), second, x.data(), boards, {});
    }
  }
  state.SetItemsProcessed(state.iterations() * boards);
}

BENCHMARK(convolutions)
    ->ArgNames({"rows", "columns", "channels", "percent"})
    ->ArgsProduct({{9}, {9}, {96}, {100, 25}})
    ->Args({6, 7, 32, 100})
    ->ArgsProduct({{8}, {8}, {64, 256}, {100, 25}})
    ->ArgsProduct({{19}, {19}, {96}, {100, 25}});

}  // namespace
}  // namespace elf
