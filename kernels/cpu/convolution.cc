#include "kernels/cpu/convolution.h"

#include "kernels/cpu/direct_convolution.h"
#include "kernels/cpu/winograd_convolution.h"

namespace elf::cpu {
namespace {

// Costs are in multiply-adds of the product.
bool winograd_pays(const Layout& layout, const Geometry& geometry, std::int64_t boards) {
  if (boards == 0 || !Tiling::suits(geometry)) return false;
  constexpr double kPerTransformedChannel = 10;
  constexpr double kPerTransformedWeight = 20;
  const Tiling tiling(geometry);
  // Blocks of 8 take a load for each multiply-add, and fill no wide vector.
  const double weights =
      static_cast<double>(layout.weight_count()) * (layout.block() == 8 ? 1.5 : 1);
  const double tile = weights + kPerTransformedChannel * (layout.inputs() + layout.outputs());
  const double filters = kPerTransformedWeight * weights / static_cast<double>(boards);
  return tiling.points() * (tiling.tiles() * tile + filters) <
         static_cast<double>(Stencil::of(geometry)->products()) * weights;
}

}  // namespace

std::unique_ptr<Convolution> Convolution::make(const Layout& layout, const float* filters,
                                               const Geometry& geometry, std::int64_t boards) {
  return winograd_pays(layout, geometry, boards) ? make_winograd(layout, filters, geometry)
                                                 : make_direct(layout, filters, geometry);
}

void filter_gradient(const Layout& layout, const Geometry& geometry, const float* x,
                     const float* dy, std::int64_t boards, float* dfilters) {
  (winograd_pays(layout, geometry, boards) ? winograd_filter_gradient : direct_filter_gradient)(
      layout, geometry, x, dy, boards, dfilters);
}

}  // namespace elf::cpu
