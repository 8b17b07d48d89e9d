#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "kernels/gpu_calls.h"

// All that the kernels use of the hardware. tests/simulator has a twin of this file, with which
// they run on a CPU.

#define ELF_DEVICE __device__ __forceinline__
#define ELF_KERNEL(threads, blocks) __global__ __launch_bounds__(threads, blocks)
#define ELF_CALL const __grid_constant__ Call

namespace elf::gpu {

using Word = std::uint32_t;

ELF_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
ELF_DEVICE int block_index() { return static_cast<int>(blockIdx.x); }
ELF_DEVICE int block_count() { return static_cast<int>(gridDim.x); }
ELF_DEVICE void barrier() { __syncthreads(); }
ELF_DEVICE float shuffle_xor(float x, int mask) { return __shfl_xor_sync(~0U, x, mask); }

ELF_DEVICE Word* shared_memory() {
  extern __shared__ __align__(128) Word memory[];
  return memory;
}

ELF_DEVICE float as_float(Word word) { return __uint_as_float(word); }
ELF_DEVICE Word as_word(float x) { return __float_as_uint(x); }
ELF_DEVICE float from_half(Word low) { return __half2float(__ushort_as_half(low & 0xffff)); }
ELF_DEVICE Word to_half(float x) { return __half_as_ushort(__float2half_rn(x)); }
ELF_DEVICE Word to_bfloat(float x) { return __bfloat16_as_ushort(__float2bfloat16_rn(x)); }

// A warp's c[16][8] += a[16][8 words] · b[8][8 words]ᵀ on the tensor cores, which read float32 as
// TF32. With g = lane / 4 and t = lane % 4, a lane holds
//   a[g][t], a[g + 8][t], a[g][t + 4], a[g + 8][t + 4];   b[g][t], b[g][t + 4];
//   c[g][2t], c[g][2t + 1], c[g + 8][2t], c[g + 8][2t + 1].
template <Precision P>
ELF_DEVICE void mma(float (&c)[4], const Word (&a)[4], Word b0, Word b1) {
#define ELF_MMA(shape, type)                                                          \
  asm volatile("mma.sync.aligned." shape ".row.col.f32." type "." type                \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                       \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (P == Precision::kFloat32) ELF_MMA("m16n8k8", "tf32");
  if constexpr (P == Precision::kFloat16) ELF_MMA("m16n8k16", "f16");
  if constexpr (P == Precision::kBFloat16) ELF_MMA("m16n8k16", "bf16");
#undef ELF_MMA
}

}  // namespace elf::gpu
