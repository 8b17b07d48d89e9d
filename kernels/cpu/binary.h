#pragma once

#include <array>
#include <cstdint>

#include "kernels/cpu/elementwise.h"

namespace elf::cpu {

// An operation on two operands, element by element.
struct Binary {
  // kFill is `fill` where b is not 0, and otherwise a.
  enum class Kind : std::uint8_t { kAdd, kSubtract, kMultiply, kDivide, kMax, kMin, kFill };
  bool operator==(const Binary&) const = default;

  Kind kind;
  float fill = 0;
  std::array<bool, 2> one_cell{};  // Whether an operand has one cell that serves its whole board.
};

// `extent` has a multiple of 8 channels.
void combine(const Binary& binary, const Extent& extent, const float* a, const float* b, float* y);

}  // namespace elf::cpu
