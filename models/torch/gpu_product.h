#pragma once

#include "kernels/gpu.h"
#include "models/torch/sparse_product.h"

namespace elf::ops {

// As SparseProduct, on the current stream of a GPU. The input may be float16 or bfloat16 too, and
// the weights are rounded to its type. Nothing waits for the GPU if the layout is on the CPU.
class GpuProduct : ProductOperands {
 public:
  GpuProduct(const Tensor& x, const Tensor& weight, const Tensor& grid, const OptionalTensor& gates,
             const Geometry::Settings* settings);

  Tensor forward(const OptionalTensor& bias) const;
  std::tuple<Tensor, Tensor> gradients(const Tensor& dy, bool of_input, bool of_weight) const;

 private:
  // Contiguous, with the channels last.
  Tensor rows_of(const Tensor& tensor) const;
  Tensor product(const Tensor& source, const Tensor& bias, bool adjoint) const;
  Tensor weight_gradient(const Tensor& dy) const;
};

// The operator l2_normalize or, given the incoming gradient, the gradients of the weight and gain.
std::tuple<Tensor, Tensor> normalize_on_gpu(const Tensor& weight, const Tensor& gain,
                                            const Tensor& grid, const Tensor& incoming);

}  // namespace elf::ops
