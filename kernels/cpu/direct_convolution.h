#pragma once

#include "kernels/cpu/convolution.h"

// For any geometry: a product for each tap that reaches the source, which is read where it lies.
namespace elf::cpu {

std::unique_ptr<Convolution> make_direct(const Layout& layout, const float* filters,
                                         const Geometry& geometry);
void direct_filter_gradient(const Layout& layout, const Geometry& geometry, const float* x,
                            const float* dy, std::int64_t boards, float* dfilters);

}  // namespace elf::cpu
