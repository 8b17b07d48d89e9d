#pragma once

#include "models/torch/support.h"

namespace elf::ops {

// The checked operands of one call of a block-sparse linear layer, or convolution.
class ProductOperands {
 protected:
  // Without `settings` it is linear. `type` is that of the activations.
  ProductOperands(const Tensor& x, const Tensor& weight, const Tensor& grid,
                  const OptionalTensor& gates, const Geometry::Settings* settings,
                  at::ScalarType type);

  void check_bias(const OptionalTensor& bias) const;
  void check_gradient(const Tensor& dy) const;
  std::vector<c10::SymInt> result_shape() const;

  const Tensor& x_;
  Tensor weight_;
  const Tensor& grid_;
  Tensor gates_;  // Undefined means that all are 1.
  std::optional<Geometry> geometry_;
  int64_t taps_ = 1;
  std::shared_ptr<const Tables> tables_;  // Null for meta tensors.
};

// That call on the CPU. For meta tensors it gives only shapes.
class SparseProduct : ProductOperands {
 public:
  SparseProduct(const Tensor& x, const Tensor& weight, const Tensor& grid,
                const OptionalTensor& gates, const Geometry::Settings* settings);

  Tensor forward(const OptionalTensor& bias) const;
  // Of the input and of the weight. One that is not wanted is empty.
  std::tuple<Tensor, Tensor> gradients(const Tensor& dy, bool of_input, bool of_weight) const;

 private:
  // Uninitialised, in the memory order of the input.
  Tensor make_result(c10::SymIntArrayRef shape) const;
  // Writes to `y` the product of `source`, or with `adjoint` the transposed one.
  void apply(const Layout& layout, const float* weights, const float* bias, const Tensor& source,
             const Tensor& y, bool adjoint) const;
  Tensor input_gradient(const Tensor& dy) const;
  Tensor weight_gradient(const Tensor& dy) const;
};

}  // namespace elf::ops
