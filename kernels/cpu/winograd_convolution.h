#pragma once

#include "kernels/cpu/convolution.h"
#include "kernels/cpu/winograd.h"

// For the geometries that Tiling suits. Sparsity between channels commutes with the Winograd
// transform, so every transformed point is a product on the same layout.
namespace elf::cpu {

std::unique_ptr<Convolution> make_winograd(const Layout& layout, const float* filters,
                                           const Geometry& geometry);
void winograd_filter_gradient(const Layout& layout, const Geometry& geometry, const float* x,
                              const float* dy, std::int64_t boards, float* dfilters);

}  // namespace elf::cpu
