#pragma once

#include <bit>
#include <cmath>

#include "kernels/gpu_calls.h"

// Stands in for the file of the same name, so that the CUDA kernels compile as plain C++.

#define ELF_DEVICE inline
#define ELF_KERNEL(threads, blocks)
#define ELF_CALL const Call

namespace elf::gpu {

using Word = std::uint32_t;

int thread_index();
int block_index();
int block_count();
void barrier();
float shuffle_xor(float x, int mask);
Word* shared_memory();

inline float as_float(Word word) { return std::bit_cast<float>(word); }
inline Word as_word(float x) { return std::bit_cast<Word>(x); }
float from_half(Word low);
Word to_half(float x);
Word to_bfloat(float x);

void warp_product(Precision precision, float (&c)[4], const Word (&a)[4], Word b0, Word b1);

template <Precision P>
void mma(float (&c)[4], const Word (&a)[4], Word b0, Word b1) {
  warp_product(P, c, a, b0, b1);
}

}  // namespace elf::gpu
