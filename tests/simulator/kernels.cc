// The CUDA kernels, compiled for the CPU.

// NOLINTBEGIN(bugprone-suspicious-include)
#include "kernels/cuda/product.cu"
#include "kernels/cuda/steps.cu"
#include "kernels/cuda/tower.cu"
#include "kernels/cuda/weights.cu"
// NOLINTEND(bugprone-suspicious-include)
