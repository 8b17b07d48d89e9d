#pragma once

#include <cstdint>

#include "kernels/cpu/elementwise.h"

namespace elf::cpu {

// Each lets NaN through. Tanh and GELU are within 5e-7 of the exact ones, relative to their input.
struct Activation {
  enum class Kind : std::uint8_t {
    kNone,
    kRelu,
    kTanh,
    kGelu,
    kGeluTanh,
    kSigmoid,
    kSilu,
    kMish,
    kSoftplus,
    kHardSwish,
    kElu,        // a · (exp(x) - 1) below 0.
    kLeakyRelu,  // a · x below 0.
    kClamp,      // From a to b.
    kExp,
    kSqrt,
  };

  constexpr explicit operator bool() const { return kind != Kind::kNone; }
  bool operator==(const Activation&) const = default;
  bool has_gradient() const { return kind <= Kind::kGelu; }

  Kind kind = Kind::kNone;
  float a = 0;
  float b = 0;
};

// y may be x.
void activate(Activation activation, const float* x, float* y, std::int64_t count);
// The same after an epilogue, in one pass.
void activate(Activation activation, const Epilogue& first, const Extent& extent, const float* x,
              float* y);

// dx += dy · f'(x), where y = f(x).
void add_activation_gradient(Activation activation, const float* x, const float* y, const float* dy,
                             float* dx, std::int64_t count);

}  // namespace elf::cpu
