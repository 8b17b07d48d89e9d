#pragma once

// Included before Highway. Kernels keep vectors in arrays, which sizeless vectors forbid, and
// instruction sets below AVX2 are not worth their compile time.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)

// Unrolls the next loop whole, so that arrays of vectors stay in registers.
#define ELF_UNROLL _Pragma("GCC unroll 16")
#define ELF_NO_UNROLL _Pragma("GCC unroll 1")
