#pragma once

#include "kernels/cpu/product.h"

// xᵀ · dy, for the stored blocks of a layout.
namespace elf::cpu {

// Writes it to dw, or adds it. A part takes a share of the blocks.
void weight_gradient(const Layout& layout, const float* x, const float* dy, float* dw,
                     std::int64_t rows, bool add, Part part = {});

// Adds it to one tap of [blocks][taps][block][block], at which `dw` points.
void add_tap_gradient(const Layout& layout, const float* x, const float* dy, float* dw,
                      std::int64_t taps, const RowList& rows);

}  // namespace elf::cpu
