// Every kernel, on every instruction set that this machine has, against dense float64 sums.

#include "kernels/cpu/targets.h"

#include <hwy/targets.h>

#include <cmath>
#include <numbers>
#include <ranges>

#include "elf_core/random.h"
#include "kernels/cpu/activation.h"
#include "kernels/cpu/block_weights.h"
#include "kernels/cpu/direct_convolution.h"
#include "kernels/cpu/weight_gradient.h"
#include "kernels/cpu/winograd_convolution.h"
#include "tests/support.h"

namespace elf::cpu {
namespace {

using std::int64_t;
using Exact = std::vector<double>;
using Values = std::vector<float>;

class CpuKernels : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override {
    hwy::DisableTargets(GetParam() - 1);  // Better targets have lower bits.
  }
  void TearDown() override { hwy::DisableTargets(0); }

  Values random(int64_t count) {
    Values values(count);
    for (float& value : values) value = 2 * rng_.uniform() - 1;
    return values;
  }

  // From empty to full. A hub is a full first column, which is long enough to be cut.
  Layout random_layout(int most_blocks, int block, bool hub = false) {
    const int64_t rows = hub ? 20 : 1 + rng_.below(most_blocks);
    const int64_t columns = 1 + rng_.below(most_blocks);
    const float density = hub ? 0.1F : static_cast<float>(rng_.below(5)) / 4;
    std::vector<std::uint8_t> grid(rows * columns);
    for (int64_t cell = 0; cell < rows * columns; ++cell) {
      grid[cell] = rng_.uniform() < density || (hub && cell % columns == 0);
    }
    return {grid, rows, columns, block};
  }

  // Forward in one part and in three, backward, and the last board alone.
  void check_convolution(const Geometry& geometry, const Layout& layout, int64_t boards,
                         bool winograd);

  Rng rng_{7};
};

INSTANTIATE_TEST_SUITE_P(Target, CpuKernels, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& info) { return hwy::TargetName(info.param); });

void expect_close(const Values& actual, const Exact& exact) {
  double scale = 1;
  double error = 0;
  for (std::size_t index = 0; index < exact.size(); ++index) {
    ASSERT_TRUE(std::isfinite(actual[index]));
    scale = std::max(scale, std::abs(exact[index]));
    error = std::max(error, std::abs(actual[index] - exact[index]));
  }
  EXPECT_LT(error / scale, 2e-5);
}

// A convolution and both its gradients, by their definitions.
struct Reference {
  Reference(const Layout& layout, const Geometry& geometry, const Values& x, const Values& w,
            const Values& dy)
      : y(dy.size()), dx(x.size()), dw(w.size()) {
    const int64_t block = layout.block();
    const int64_t taps = geometry.taps();
    for (int64_t to = 0; to < std::ssize(dy) / layout.outputs(); ++to) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t from = source_of(geometry, to, tap);
        for (int64_t n = 0; from >= 0 && n < layout.weight_count(); ++n) {
          const int64_t stored = n / (block * block);
          const Layout::Cell cell = layout.cells()[stored];
          const int64_t in = from * layout.inputs() + cell.input * block + n / block % block;
          const int64_t out = to * layout.outputs() + cell.output * block + n % block;
          const int64_t weight = (stored * taps + tap) * block * block + n % (block * block);
          y[out] += double{x[in]} * w[weight];
          dx[in] += double{dy[out]} * w[weight];
          dw[weight] += double{x[in]} * dy[out];
        }
      }
    }
  }

  static int64_t source_of(const Geometry& geometry, int64_t to, int64_t tap) {
    int64_t from = 0;
    int64_t stride = 1;
    for (const Geometry::Axis& axis : std::views::reverse(geometry.axes)) {
      const int64_t shift = tap % axis.taps * axis.dilation - axis.padding;
      int64_t cell = 0;
      while (cell < axis.source &&
             (geometry.transposed ? cell * axis.stride + shift != to % axis.result
                                  : to % axis.result * axis.stride + shift != cell)) {
        ++cell;
      }
      if (cell == axis.source) return -1;
      from += cell * stride;
      stride *= axis.source;
      to /= axis.result;
      tap /= axis.taps;
    }
    return from + to * stride;
  }

  Exact y, dx, dw;
};

Values transposed_weights(const Layout& layout, const Values& weights, int64_t taps) {
  Values result(weights.size());
  transpose_blocks(layout.blocks_by_input(), taps, layout.block(), weights.data(), result.data());
  return result;
}

TEST_P(CpuKernels, ProductAndGradients) {
  for (const int64_t rows : {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 17, 47, 48, 49, 145}) {
    const bool hub = rows % 3 == 1;
    const Layout layout = random_layout(3, hub ? 8 : 8 << rng_.below(rows < 20 ? 4 : 2), hub);
    SCOPED_TRACE(fmt::format("{} rows, block {}", rows, layout.block()));
    const Values x = random(rows * layout.inputs());
    const Values w = random(layout.weight_count());
    const Values dy = random(rows * layout.outputs());
    const Values bias = random(layout.outputs());
    Reference exact(layout, {}, x, w, dy);
    for (std::size_t n = 0; n < dy.size(); ++n) exact.y[n] += bias[n % bias.size()];

    Values y(dy.size(), NAN);
    Values dx(x.size(), NAN);
    Values dw(w.size(), NAN);
    for (const int part : {2, 0, 1}) {
      multiply(layout, w.data(), bias.data(), x.data(), y.data(), rows, {part, 3});
    }
    multiply(layout.transposed(), transposed_weights(layout, w, 1).data(), nullptr, dy.data(),
             dx.data(), rows);
    weight_gradient(layout, x.data(), dy.data(), dw.data(), rows, false);
    expect_close(y, exact.y);
    expect_close(dx, exact.dx);
    expect_close(dw, exact.dw);

    Values alone(layout.outputs());
    for (int64_t row = 0; row < rows; ++row) {
      multiply(layout, w.data(), bias.data(), &x[row * layout.inputs()], alone.data(), 1);
      ASSERT_TRUE(std::equal(alone.begin(), alone.end(), &y[row * layout.outputs()]));
    }
  }
}

void CpuKernels::check_convolution(const Geometry& geometry, const Layout& layout, int64_t boards,
                                   bool winograd) {
  const int64_t inputs = geometry.source_cells() * layout.inputs();
  const int64_t outputs = geometry.result_cells() * layout.outputs();
  const Values x = random(boards * inputs);
  const Values w = random(geometry.taps() * layout.weight_count());
  const Values dy = random(boards * outputs);
  const Reference exact(layout, geometry, x, w, dy);

  Values y(dy.size(), NAN);
  Values dx(x.size(), NAN);
  Values dw(w.size(), NAN);
  const auto make = winograd ? make_winograd : make_direct;
  const auto forward = make(layout, w.data(), geometry);
  for (const int part : {2, 0, 1}) forward->run(x.data(), {}, y.data(), boards, {part, 3});
  make(layout.transposed(), transposed_weights(layout, w, geometry.taps()).data(),
       geometry.adjoint())
      ->run(dy.data(), {}, dx.data(), boards, {});
  (winograd ? winograd_filter_gradient : direct_filter_gradient)(layout, geometry, x.data(),
                                                                 dy.data(), boards, dw.data());
  expect_close(y, exact.y);
  expect_close(dx, exact.dx);
  expect_close(dw, exact.dw);

  Values last(outputs);
  forward->run(&x[(boards - 1) * inputs], {}, last.data(), 1, {});
  ASSERT_TRUE(std::equal(last.rbegin(), last.rend(), y.rbegin()));
}

TEST_P(CpuKernels, WinogradAndGradients) {
  // These sizes take every tile size, both whole and cut off by the edge.
  for (const int height : {1, 2, 5, 6, 7, 13}) {
    for (const int width : {2, 3, 4, 5, 11}) {
      SCOPED_TRACE(fmt::format("{}×{}", height, width));
      const Geometry::Settings settings{.padding = {1, width > 2 ? rng_.below(3) : 1},
                                        .transposed = rng_.below(2) == 1};
      check_convolution(Geometry::of({height, width}, {3}, settings),
                        random_layout(2, height * width < 20 ? 16 : 8),
                        height == 5 ? 7 : 1 + rng_.below(2), true);
    }
  }
}

TEST_P(CpuKernels, DirectConvolutionAndGradients) {
  for (int trial = 0; trial < 30; ++trial) {
    SCOPED_TRACE(trial);
    const int rank = 1 + trial % 3;
    const auto draw = [&](int least, int choices) {
      Geometry::Sizes sizes(rank);
      for (int64_t& size : sizes) size = least + rng_.below(choices);
      return sizes;
    };
    const Geometry::Sizes size = draw(rank == 1 ? 9 : 1, 5 - rank);
    const Geometry::Sizes filter = draw(1, 6 - rank);
    const Geometry::Settings settings{draw(1, 4 - rank / 2),
                                      trial % 6 == 0 ? draw(0, 4) : Geometry::Sizes{}, draw(1, 2),
                                      trial % 4 > 1};
    check_convolution(Geometry::of(size, filter, settings),
                      random_layout(2, trial % 5 == 0 ? 16 : 8, trial == 3),
                      trial == 9 ? 50 : 1 + rng_.below(3), false);
  }
}

TEST_P(CpuKernels, EpilogueAloneAndFused) {
  const Layout layout(std::vector<std::uint8_t>(9, 1), 3, 3, 8);
  constexpr int64_t kChannels = 24;
  constexpr int64_t kCells = 35;
  const Values x = random(2 * kCells * kChannels);
  const Values gain = random(3 * kChannels);
  const Values bias = random(3 * kChannels);
  const Values residual = random(std::ssize(x));
  std::vector<std::int32_t> classes(kCells);
  for (std::int32_t& number : classes) number = rng_.below(3);
  const Epilogue epilogue{gain.data(), bias.data(), classes.data(), residual.data(), true};
  const Values filters = random(9 * layout.weight_count());

  for (const auto make : {make_winograd, make_direct}) {
    const auto convolution = make(layout, filters.data(), Geometry::of({5, 7}, {3}, {}));
    Values plain(x.size());
    convolution->run(x.data(), {}, plain.data(), 2, {});
    Exact exact(x.size());
    for (int64_t n = 0; n < std::ssize(x); ++n) {
      const int64_t p = classes[n / kChannels % kCells] * kChannels + n % kChannels;
      exact[n] = std::max(double{gain[p]} * plain[n] + bias[p] + residual[n], 0.0);
    }
    Values fused(x.size());
    convolution->run(x.data(), epilogue, fused.data(), 2, {});
    apply_epilogue(epilogue, {2, kCells, kChannels}, plain.data(), plain.data());
    expect_close(fused, exact);
    expect_close(plain, exact);
  }
}

TEST_P(CpuKernels, ActivationsKeepNaN) {
  Values values(19, -0.5F);
  values[3] = values[18] = NAN;
  activate({Activation::Kind::kTanh}, values.data(), values.data(), 19);
  EXPECT_NEAR(values[0], std::tanh(-0.5), 1e-6);
  EXPECT_NEAR(values[17], std::tanh(-0.5), 1e-6);
  apply_epilogue({.relu = true}, {1, 1, 19}, values.data(), values.data());
  EXPECT_EQ(std::ranges::count(values, 0), 17);
  EXPECT_TRUE(std::isnan(values[3]) && std::isnan(values[18]));
}

TEST_P(CpuKernels, ActivationsAndTheirSlopes) {
  Values x = {0, 1e-30F, -1e-12F, 1e30F, -1e30F, 5.6F, -9};
  for (int n = -6000; n < 6000; ++n) x.push_back(static_cast<float>(n) / 500);
  const Values ones(x.size(), 1);
  using enum Activation::Kind;
  for (const auto kind : {kRelu, kTanh, kGelu}) {
    Values y(x.size());
    Values slopes = ones;
    activate({kind}, x.data(), y.data(), std::ssize(x));
    add_activation_gradient({kind}, x.data(), y.data(), ones.data(), slopes.data(), std::ssize(x));
    for (std::size_t n = 0; n < x.size(); ++n) {
      const double at = x[n];
      const double cdf = std::erfc(-at / std::numbers::sqrt2) / 2;
      const double density = std::exp(-at * at / 2) / std::sqrt(2 * std::numbers::pi);
      std::pair exact(std::max(at, 0.0), at > 0 ? 1.0 : 0.0);
      if (kind == kTanh) exact = {std::tanh(at), 1 - std::pow(std::tanh(at), 2)};
      if (kind == kGelu) exact = {at * cdf, cdf + at * density};
      ASSERT_NEAR(y[n], exact.first, 5e-7 * std::abs(at)) << at;
      ASSERT_NEAR(slopes[n], 1 + exact.second, 2e-6) << at;
    }
  }
}

TEST_P(CpuKernels, Transpose) {
  for (int64_t rows = 1; rows < 40; ++rows) {
    const int64_t columns = 1 + rng_.below(40);
    const Values from = random(rows * (columns + 1));
    Values to(columns * (rows + 2));
    transpose(from.data(), columns + 1, rows, columns, to.data(), rows + 2);
    for (int64_t n = 0; n < std::ssize(to); ++n) {
      const int64_t row = n % (rows + 2);
      ASSERT_EQ(to[n], row < rows ? from[row * (columns + 1) + n / (rows + 2)] : 0);
    }
  }
}

}  // namespace
}  // namespace elf::cpu
