#pragma once

#include <cstdint>

namespace elf::cpu {

// Each maps 0 to 0 and lets NaN through. Tanh and GELU are within 5e-7 of the exact ones, relative
// to their input.
enum class Activation : std::uint8_t { kNone, kRelu, kTanh, kGelu };

// y may be x.
void activate(Activation kind, const float* x, float* y, std::int64_t count);

// dx += dy · f'(x), where y = f(x).
void add_activation_gradient(Activation kind, const float* x, const float* y, const float* dy,
                             float* dx, std::int64_t count);

}  // namespace elf::cpu
