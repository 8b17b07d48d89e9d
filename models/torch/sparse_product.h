#pragma once

#include "models/torch/support.h"

namespace elf::ops {

// One call of a block-sparse linear layer, or convolution, with its operands checked. For meta
// tensors it gives only shapes.
class SparseProduct {
 public:
  // Without `settings` it is linear.
  SparseProduct(const Tensor& x, const Tensor& weight, const Tensor& grid,
                const OptionalTensor& gates, const Geometry::Settings* settings);

  Tensor forward(const OptionalTensor& bias) const;
  // Of the input and of the weight. One that is not wanted is empty.
  std::tuple<Tensor, Tensor> gradients(const Tensor& dy, bool of_input, bool of_weight) const;

 private:
  std::vector<c10::SymInt> result_shape() const;
  // Uninitialised, in the memory order of the input.
  Tensor make_result(c10::SymIntArrayRef shape) const;
  // Writes to `y` the product of `source`, or with `adjoint` the transposed one.
  void apply(const Layout& layout, const float* weights, const float* bias, const Tensor& source,
             const Tensor& y, bool adjoint) const;
  Tensor input_gradient(const Tensor& dy) const;
  Tensor weight_gradient(const Tensor& dy) const;

  const Tensor& x_;
  Tensor weight_;
  const Tensor& grid_;
  Tensor gates_;  // Undefined if all are 1.
  std::optional<Geometry> geometry_;
  int64_t taps_ = 1;
  std::shared_ptr<const Tables> tables_;
};

}  // namespace elf::ops
