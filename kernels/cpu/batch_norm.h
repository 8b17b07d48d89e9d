#pragma once

#include <cstdint>

// The passes of batch norm and ReLU in training, over [rows][channels]. The forward one is an
// Epilogue. Sums are taken about a centre for each channel, which keeps them precise.
namespace elf::cpu {

// Adds Σ (x - centre) to sums[0] and Σ (x - centre)² to sums[1], of [2][channels].
void add_moments(const float* x, std::int64_t rows, std::int64_t channels, const float* centre,
                 float* sums);

// Writes g, which is dy where the ReLU's output y is positive and 0 elsewhere. Adds Σ g to sums[0]
// and Σ g · (x - centre) to sums[1].
void add_gated_moments(const float* dy, const float* y, const float* x, std::int64_t rows,
                       std::int64_t channels, const float* centre, float* g, float* sums);

// dx = terms[0] · g + terms[1] · (x - centre) + terms[2], with terms [3][channels]. dx may be g.
void norm_input_gradient(const float* g, const float* x, std::int64_t rows, std::int64_t channels,
                         const float* centre, const float* terms, float* dx);

}  // namespace elf::cpu
