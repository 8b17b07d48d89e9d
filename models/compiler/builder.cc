#include "models/compiler/builder.h"

#include <algorithm>
#include <numeric>

#include "elf_core/error.h"
#include "models/graph.h"

namespace elf {

using std::int64_t;

void Builder::charge(int64_t elements) {
  constexpr int64_t kBudget = int64_t{1} << 29;
  const bool fits = elements <= kBudget - spent_;
  // A refusal counts too, since a value's table of indices is made before it is charged.
  spent_ += fits ? elements : Graph::kMaxElements;
  require(fits, "the compiled part of the model is at its limit of {} numbers", kBudget);
}

int Builder::emit(Step::Core core, std::vector<int> inputs, const Shape& shape, int axis) {
  constexpr int64_t kPerStep = 1024;
  require_range("a row's number of elements", element_count(shape), 1, Graph::kMaxElements);
  require(!shape.empty(), "it makes a tensor with no axes");
  charge(element_count(shape) + kPerStep);
  shapes_.push_back(shape);
  const auto output = static_cast<int>(shapes_.size()) - 1;
  steps_.push_back({std::move(core), std::move(inputs), output, axis});
  return output;
}

void Builder::bind(int value, int target) {
  if (shapes_[value] != shapes_[target]) {
    fail("its result for one row is {}, not {}", shape_text(shapes_[value]),
         shape_text(shapes_[target]));
  }
  steps_.push_back({Step::Shuffle{}, {value}, target});
}

int Builder::reshape(int x, const Shape& shape) {
  require(element_count(shape) == element_count(shapes_[x]), "it changes the size of a row");
  return emit(Step::Shuffle{}, {x}, shape);
}

int Builder::pick(int x, const Shape& shape, IndexMap indices) {
  return emit(Step::Shuffle{std::move(indices)}, {x}, shape);
}

int Builder::permute(int x, const Shape& order) {
  Shape axes(rank(x));
  std::iota(axes.begin(), axes.end(), 0);
  require(std::ranges::is_permutation(order, axes), "its axes are no permutation");
  const Shape old_strides = row_major_strides(shapes_[x]);
  Shape sizes;
  Shape strides;
  for (const int64_t axis : order) {
    sizes.push_back(shapes_[x][axis]);
    strides.push_back(old_strides[axis]);
  }
  IndexMap indices = strided_map(sizes, strides);
  return std::ranges::is_sorted(indices) ? reshape(x, sizes) : pick(x, sizes, std::move(indices));
}

int Builder::swap_axes(int x, int a, int b) {
  Shape order(rank(x));
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.at(a), order.at(b));
  return permute(x, order);
}

int Builder::slice(int x, int axis, int64_t start, int64_t count, int64_t step) {
  Shape sizes = shapes_[x];
  const int64_t size = sizes.at(axis);
  require_range("a slice's length", count, 1, size);
  require_range("a slice's step", step, -size, size);
  require_range("a slice's start", start, 0, size - 1);
  require_range("a slice's last index", start + (count - 1) * step, 0, size - 1);
  if (count == size && step == 1) return x;
  Shape strides = row_major_strides(sizes);
  const int64_t first = start * strides[axis];
  sizes[axis] = count;
  strides[axis] *= step;
  return pick(x, sizes, strided_map(sizes, strides, first));
}

int Builder::expand(int x, const Shape& shape) {
  const Shape strides = broadcast_strides(shapes_[x], shape);
  if (element_count(shape) == element_count(shapes_[x])) return reshape(x, shape);
  require_range("a row's number of elements", element_count(shape), 1, Graph::kMaxElements);
  return pick(x, shape, strided_map(shape, strides));
}

int Builder::concat(const std::vector<int>& parts, int axis) {
  Shape sizes = shapes_[parts.at(0)];
  int64_t total = 0;
  for (const int part : parts) {
    sizes.at(axis) = shapes_[part].at(axis);
    require(sizes == shapes_[part], "its parts differ in shape");
    total += sizes[axis];
  }
  sizes[axis] = total;
  require_range("a row's number of elements", element_count(sizes), 1, Graph::kMaxElements);
  const int64_t before = element_count(std::span(sizes).first(axis));
  IndexMap indices(element_count(sizes));
  auto next = indices.begin();
  for (int64_t piece = 0; piece < before; ++piece) {
    int64_t start = 0;
    for (const int part : parts) {
      const int64_t length = element_count(shapes_[part]) / before;
      std::iota(next, next + length, static_cast<std::int32_t>(start + piece * length));
      next += length;
      start += before * length;
    }
  }
  return emit(Step::Shuffle{std::move(indices)}, parts, sizes);
}

int Builder::zeros(const Shape& shape) {
  require_range("a row's number of elements", element_count(shape), 1, Graph::kMaxElements);
  return emit(Step::Shuffle{IndexMap(element_count(shape), -1)}, {}, shape);
}

int Builder::constant(Constant numbers) {
  const int empty = zeros(numbers.shape.empty() ? Shape{1} : numbers.shape);
  if (std::ranges::count(numbers.values, 0) == std::ssize(numbers.values)) return empty;
  return scale(empty, Constant::scalar(1), std::move(numbers));
}

int Builder::scale(int x, Constant gain, Constant bias) {
  const Shape sizes = broadcast_shapes(broadcast_shapes(shapes_[x], gain.shape), bias.shape);
  if (sizes != shapes_[x]) x = expand(x, sizes);
  return emit(Step::Scale{std::move(gain), std::move(bias)}, {x}, sizes);
}

int Builder::activate(int x, cpu::Activation activation) {
  const int y = emit(Step::Copy{}, {x}, shape(x));
  steps_.back().activation = activation;
  return y;
}

int Builder::combine(cpu::Binary binary, int a, int b) {
  return emit(binary, {a, b}, broadcast_shapes(shapes_[a], shapes_[b]));
}

std::shared_ptr<const Filters> Builder::keep(Filters filters) {
  require_range("the number of inputs", filters.inputs, 1, 8 * Layout::kMaxSide - 16);
  require_range("the number of outputs", filters.outputs, 1, 8 * Layout::kMaxSide - 16);
  charge(filters.layout ? filters.weight.size()
                        : element_count(Shape{Form::pad(filters.inputs), Form::pad(filters.outputs),
                                              filters.taps}));
  return std::make_shared<const Filters>(std::move(filters));
}

std::shared_ptr<const Filters> Builder::matrix(const Tensor& weight, bool transposed) {
  require(weight.shape.size() == 2, "its weight is not a matrix");
  const int64_t rows = weight.shape[0];
  const int64_t columns = weight.shape[1];
  return keep(transposed ? Filters{weight, rows, columns, 1, columns, 1}
                         : Filters{weight, columns, rows, 1, 1, columns});
}

int Builder::linear(int x, std::shared_ptr<const Filters> filters) {
  Shape sizes = shapes_[x];
  require(sizes.back() == filters->inputs && filters->taps == 1,
          "its weight takes {} features, not {}", filters->inputs, sizes.back());
  sizes.back() = filters->outputs;
  return emit(Step::Product{std::move(filters), {}}, {x}, sizes, rank(x) - 1);
}

int Builder::matmul(int a, int b) {
  Shape left = shapes_[a];
  const Shape right = shapes_[b];
  require(left.size() >= 2 && left.size() == right.size() &&
              std::equal(left.begin(), left.end() - 2, right.begin()) &&
              left.back() == right.end()[-2],
          "its operands are not equally many matrices that fit");
  left.back() = right.back();
  return emit(Step::MatMul{element_count(std::span(left).first(left.size() - 2))}, {a, b}, left,
              rank(a) - 1);
}

}  // namespace elf
