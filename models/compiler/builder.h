#pragma once

#include <span>
#include <utility>

#include "models/compiler/index_maps.h"
#include "models/step.h"

namespace elf {

// Writes steps as if on tensors of one row. Each function returns the value that it makes, and
// throws unless the shapes fit.
class Builder {
 public:
  // The values that it makes are numbered after those of the given shapes.
  explicit Builder(std::vector<Shape> shapes) : shapes_(std::move(shapes)) {}

  Shape shape(int value) const { return shapes_[value]; }
  int rank(int value) const { return static_cast<int>(shapes_[value].size()); }
  const std::vector<Shape>& shapes() const { return shapes_; }
  std::vector<Step> take_steps() { return std::exchange(steps_, {}); }

  // Counts memory that the compiler is about to spend, and throws past its limit.
  void charge(std::int64_t elements);

  int emit(Step::Core core, std::vector<int> inputs, const Shape& shape, int axis = Step::kAnyAxis);
  // Makes `target`, which is one of the given values, the same as `value`.
  void bind(int value, int target);

  int reshape(int x, const Shape& shape);
  int pick(int x, const Shape& shape, IndexMap indices);
  int permute(int x, const Shape& order);
  int swap_axes(int x, int a, int b);
  int slice(int x, int axis, std::int64_t start, std::int64_t count, std::int64_t step = 1);
  int expand(int x, const Shape& shape);
  int concat(const std::vector<int>& parts, int axis);
  int zeros(const Shape& shape);

  int constant(Constant numbers);
  int scale(int x, Constant gain, Constant bias = Constant::scalar(0));
  int activate(int x, cpu::Activation activation);
  int combine(cpu::Binary binary, int a, int b);
  int add(int a, int b) { return combine({cpu::Binary::Kind::kAdd}, a, b); }
  int multiply(int a, int b) { return combine({cpu::Binary::Kind::kMultiply}, a, b); }

  std::shared_ptr<const Filters> keep(Filters filters);
  // Of a [outputs, inputs] matrix or, if `transposed`, of a [inputs, outputs] one.
  std::shared_ptr<const Filters> matrix(const Tensor& weight, bool transposed = false);
  int linear(int x, std::shared_ptr<const Filters> filters);
  int matmul(int a, int b);

 private:
  std::vector<Shape> shapes_;
  std::vector<Step> steps_;
  std::int64_t spent_ = 0;
};

}  // namespace elf
