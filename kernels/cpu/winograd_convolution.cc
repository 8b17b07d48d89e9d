#include "kernels/cpu/winograd_convolution.h"

#include <algorithm>

#include "kernels/cpu/vector_products.h"
#include "kernels/cpu/weight_gradient.h"
#include "kernels/floats.h"

namespace elf::cpu {
namespace {

using std::int64_t;

constexpr int kTaps = 9;
// Six register tiles use each weight while it is at hand, and their points about fill the L2 cache.
constexpr int kTilesAtOnce = 36;

// An odd number of cache lines between points spreads them over the cache's sets.
int64_t point_stride(int tiles, int channels) {
  constexpr int64_t kLine = 16;
  return ((int64_t{tiles} * channels + kLine - 1) / kLine | 1) * kLine;
}

// Calls body(first, count) on nearly equal runs of tiles.
template <class Body>
void for_each_run(int64_t first, int64_t end, const Body& body) {
  for (int64_t runs = (end - first + kTilesAtOnce - 1) / kTilesAtOnce; runs > 0; --runs) {
    const auto count = static_cast<int>((end - first + runs - 1) / runs);
    body(first, count);
    first += count;
  }
}

float* scratch(int64_t count) {
  thread_local Floats floats;
  return floats.reserve(count);
}

class WinogradConvolution final : public Convolution {
 public:
  WinogradConvolution(const Layout& layout, const float* filters, const Geometry& geometry)
      : layout_(layout), tiling_(geometry), weights_(tiling_.points() * layout.weight_count()) {
    const std::vector<float> transform = tiling_.filter_transform();
    const int area = layout.block() * layout.block();
    for (int64_t start = 0; start < layout.weight_count(); start += area) {
      mix_vectors(transform.data(), kTaps, tiling_.points(), kTaps, filters + start * kTaps, area,
                  weights_.data() + start, layout.weight_count(), area);
    }
  }

  int preferred_boards() const override { return std::max(kTilesAtOnce / tiling_.tiles(), 1); }
  bool is_winograd() const override { return true; }
  int64_t weight_floats() const override { return tiling_.points() * layout_.weight_count(); }

  void run(const float* x, const Epilogue& epilogue, float* y, int64_t boards,
           Part part) const override {
    const int points = tiling_.points();
    const int widest = std::max(layout_.inputs(), layout_.outputs());
    const int64_t tiles = boards * tiling_.tiles();
    for_each_run(part.begin(tiles), part.end(tiles), [&](int64_t first, int count) {
      // Each point's products overwrite the inputs of the point before, which are still in cache.
      const int64_t stride = point_stride(count, widest);
      float* products = scratch((points + 1) * stride);
      float* inputs = products + stride;
      transform_inputs(tiling_, x, {first, count, layout_.inputs(), inputs, stride});
      for (int point = 0; point < points; ++point) {
        multiply(layout_, weights_.data() + point * layout_.weight_count(), nullptr,
                 inputs + point * stride, products + point * stride, count);
      }
      transform_outputs(tiling_, {first, count, layout_.outputs(), products, stride}, epilogue, y);
    });
  }

 private:
  const Layout& layout_;
  Tiling tiling_;
  Floats weights_;  // [points][blocks][block][block]
};

}  // namespace

std::unique_ptr<Convolution> make_winograd(const Layout& layout, const float* filters,
                                           const Geometry& geometry) {
  return std::make_unique<WinogradConvolution>(layout, filters, geometry);
}

void winograd_filter_gradient(const Layout& layout, const Geometry& geometry, const float* x,
                              const float* dy, int64_t boards, float* dfilters) {
  const Tiling tiling(geometry);
  const int points = tiling.points();
  const int64_t weights = layout.weight_count();
  const int64_t stride = point_stride(kTilesAtOnce, std::max(layout.inputs(), layout.outputs()));
  float* sums = scratch(points * (weights + 2 * stride));
  float* inputs = sums + points * weights;
  float* gradients = inputs + points * stride;

  for_each_run(0, boards * tiling.tiles(), [&](int64_t first, int count) {
    transform_inputs(tiling, x, {first, count, layout.inputs(), inputs, stride});
    transform_output_gradients(tiling, dy, {first, count, layout.outputs(), gradients, stride});
    for (int point = 0; point < points; ++point) {
      weight_gradient(layout, inputs + point * stride, gradients + point * stride,
                      sums + point * weights, count, first > 0);
    }
  });

  const std::vector<float> transform = tiling.filter_transform();
  std::vector<float> adjoint(transform.size());
  transpose(transform.data(), kTaps, points, kTaps, adjoint.data(), points);
  const int area = layout.block() * layout.block();
  for (int64_t start = 0; start < weights; start += area) {
    mix_vectors(adjoint.data(), points, kTaps, points, sums + start, weights,
                dfilters + start * kTaps, area, area);
  }
}

}  // namespace elf::cpu
