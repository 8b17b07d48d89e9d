// Making layouts.

#include <ATen/ops/ones.h>
#include <ATen/ops/randint.h>

#include "kernels/grids.h"
#include "models/torch/support.h"

namespace elf::nn::layouts {
namespace {

using std::int64_t;

template <class Make>
Tensor generate(Seed seed, const Make& make) {
  if (!seed) seed = at::randint(int64_t{1} << 62, {}, at::kLong).item<int64_t>();
  const Grid grid = ops::checked([&] { return make(*seed); });
  Tensor layout = at::empty({grid.rows, grid.columns}, at::kBool);
  std::ranges::copy(grid.cells, layout.data_ptr<bool>());
  return layout;
}

}  // namespace

Tensor random(int64_t rows, int64_t columns, double density, Seed seed) {
  return generate(seed, [&](int64_t s) { return random_grid(rows, columns, density, s); });
}

Tensor balanced(int64_t rows, int64_t columns, double density, Seed seed, bool diagonal) {
  return generate(seed,
                  [&](int64_t s) { return balanced_grid(rows, columns, density, s, diagonal); });
}

Tensor barabasi_albert(int64_t nodes, int64_t links, Seed seed) {
  return generate(seed, [&](int64_t s) { return barabasi_albert_grid(nodes, links, s); });
}

Tensor watts_strogatz(int64_t nodes, int64_t neighbours, double rewiring, Seed seed) {
  return generate(seed,
                  [&](int64_t s) { return watts_strogatz_grid(nodes, neighbours, rewiring, s); });
}

std::string picture(const Tensor& layout) {
  TORCH_CHECK_VALUE(layout.dim() == 2, "a layout has 2 axes, but its shape is ", layout.sizes());
  const Tensor set = layout.ne(0).cpu();
  const auto cells = set.accessor<bool, 2>();
  constexpr std::array kHalves = {"·", "▀", "▄", "█"};
  std::string text;
  for (int64_t row = 0; row < set.size(0); row += 2) {
    if (row > 0) text += '\n';
    for (int64_t column = 0; column < set.size(1); ++column) {
      const bool below = row + 1 < set.size(0) && cells[row + 1][column];
      text += kHalves.at((cells[row][column] ? 1 : 0) + (below ? 2 : 0));
    }
  }
  return text;
}

Tensor for_layer(int64_t inputs, int64_t outputs, int64_t block, std::optional<double> density,
                 const OptionalTensor& layout, Seed seed, bool diagonal) {
  ops::checked([&] {
    check_block(block);
    require(inputs % block == 0 && outputs % block == 0 && inputs > 0 && outputs > 0,
            "{} inputs and {} outputs must be multiples of block {}", inputs, outputs, block);
    check_sides(inputs / block, outputs / block);
    require(!density || !layout, "give a density or a layout, not both");
  });
  const std::array shape = {inputs / block, outputs / block};
  if (density) return balanced(shape[0], shape[1], *density, seed, diagonal);
  if (!layout) return at::ones(shape, at::kBool);
  TORCH_CHECK_VALUE(layout->sizes() == shape, "the layout must be ", at::IntArrayRef(shape),
                    ", input blocks by output blocks, not ", layout->sizes());
  return layout->ne(0).cpu().contiguous();
}

TORCH_LIBRARY_FRAGMENT(elf, library) {
  library.def("random_layout", random);
  library.def("balanced_layout", balanced);
  library.def("barabasi_albert_layout", barabasi_albert);
  library.def("watts_strogatz_layout", watts_strogatz);
  library.def("layout_picture", picture);
  library.def("layout_for_layer", for_layer);
}

}  // namespace elf::nn::layouts
