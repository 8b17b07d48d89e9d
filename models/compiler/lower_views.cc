// Operations that only move elements, or make constant ones.

#include <algorithm>

#include "models/compiler/operands.h"

namespace elf {
namespace {

using std::int64_t;
using Values = std::vector<int>;

Values reshape(const Operands& o) { return {o.build.reshape(o.tensor("self"), o.result_shape())}; }

// A plan holds floats, and converts as it reads and writes.
Values cast(const Operands& o) {
  const auto from = o.value("self").dtype;
  const auto to = o.result().dtype;
  require(to == DType::kFloat32 || from == DType::kBool ||
              (from == DType::kUint8 && to != DType::kBool),
          "it converts to {}", o.result().text());
  return {o.tensor("self")};
}

Values permute(const Operands& o) {
  const int x = o.tensor("self");
  Shape order = o.integers("dims");
  for (int64_t& axis : order) axis += axis < 0 ? o.build.rank(x) : 0;
  return {o.build.permute(x, order)};
}

Values transpose(const Operands& o) {
  const int x = o.tensor("self");
  const auto axis = [&](const char* name, int fallback) {
    const int64_t given = o.is_none(name) ? fallback : o.integer(name);
    require_range("an axis", given, -o.build.rank(x), o.build.rank(x) - 1);
    return static_cast<int>(given < 0 ? given + o.build.rank(x) : given);
  };
  return {o.build.swap_axes(x, axis("dim0", -2), axis("dim1", -1))};
}

Values slice(const Operands& o) {
  const int x = o.tensor("self");
  const int64_t start = o.is_none("start") ? 0 : o.integer("start");
  const int64_t step = o.integer("step");
  const bool open = o.is_none("end") || o.integer("end") == std::numeric_limits<int64_t>::max();
  if (start == 0 && open && step == 1) return {x};
  const int axis = Operands::row_axis(o.integer("dim"), o.value("self"));
  const int64_t size = o.build.shape(x)[axis];
  return {o.build.slice(x, axis, start < 0 ? std::max<int64_t>(start + size, 0) : start,
                        o.result_shape().at(axis), std::min(step, size))};
}

Values select(const Operands& o) {
  const int x = o.tensor("self");
  const int axis = Operands::row_axis(o.integer("dim"), o.value("self"));
  const int64_t index = o.integer("index");
  const int part = o.build.slice(x, axis, index < 0 ? index + o.build.shape(x)[axis] : index, 1);
  return {o.build.reshape(part, o.result_shape())};
}

// The results' shapes say where it cuts.
Values split(const Operands& o) {
  const int x = o.tensor("self");
  const int axis = Operands::row_axis(o.integer("dim"), o.value("self"));
  Values parts;
  int64_t start = 0;
  for (std::size_t index = 0; index < o.results(); ++index) {
    const Shape shape = o.result(index).shape_at(1);
    const int64_t count = std::ssize(shape) == o.build.rank(x) ? shape[axis] : 1;
    parts.push_back(o.build.reshape(o.build.slice(x, axis, start, count), shape));
    start += count;
  }
  return parts;
}

Values flip(const Operands& o) {
  int x = o.tensor("self");
  for (const int64_t dim : o.integers("dims")) {
    const int axis = Operands::row_axis(dim, o.value("self"));
    const int64_t size = o.build.shape(x)[axis];
    x = o.build.slice(x, axis, size - 1, size, -1);
  }
  return {x};
}

template <bool NewAxis>
Values concat(const Operands& o) {
  const int axis = Operands::row_axis(o.integer("dim"), o.result());
  Values parts = o.tensors("tensors");
  if constexpr (NewAxis) {
    Shape shape = o.result_shape();
    shape[axis] = 1;
    for (int& part : parts) part = o.build.reshape(part, shape);
  }
  return {o.build.concat(parts, axis)};
}

Values pad(const Operands& o) {
  require(o.is_none("mode") || o.is_word("mode", "constant"), "it does not pad with a constant");
  int x = o.tensor("self");
  const Shape cells = o.integers("pad");
  for (int64_t side = 0; side < std::ssize(cells); ++side) {
    if (cells[side] == 0) continue;
    const int axis = Operands::row_axis(-1 - side / 2, o.value("self"));
    Shape shape = o.build.shape(x);
    shape[axis] = cells[side];
    const int border =
        o.build.expand(o.build.constant(Constant::scalar(o.number_or("value", 0))), shape);
    x = o.build.concat(side % 2 == 0 ? Values{border, x} : Values{x, border}, axis);
  }
  return {x};
}

Values upsample(const Operands& o) {
  const int x = o.tensor("input");
  Operands::require_batch_before(-2, o.value("input"));
  const Shape from = o.build.shape(x);
  const Shape to = o.result_shape();
  require(from.size() == 4 && to.size() == 4 && to[2] % from[2] == 0 && to[3] % from[3] == 0,
          "it does not repeat each cell a whole number of times");
  const int spread = o.build.reshape(x, {from[0], from[1], from[2], 1, from[3], 1});
  const Shape repeated = {from[0], from[1], from[2], to[2] / from[2], from[3], to[3] / from[3]};
  return {o.build.reshape(o.build.expand(spread, repeated), to)};
}

template <int Default>
Values fill(const Operands& o) {
  const double value = o.number_or("fill_value", Default);
  require(o.result().dtype == DType::kFloat32 || value == 0 || value == 1,
          "its result is not float32");
  return {o.build.expand(o.build.constant(Constant::scalar(value)), o.result_shape())};
}

Values one_hot(const Operands& o) {
  const int64_t classes = o.integer("num_classes");
  require_range("the number of classes", classes, 1, 1024);
  o.build.charge(classes * classes);
  const Tensor table = Tensor::zeros(DType::kFloat32, {classes, classes});
  for (int64_t row = 0; row < classes; ++row) table.data<float>()[row * (classes + 1)] = 1;
  const int x = o.tensor("self");
  Shape shape = o.build.shape(x);
  shape.push_back(classes);
  return {o.build.emit(Step::Lookup{table}, {x}, shape, o.build.rank(x))};
}

Values negate_mask(const Operands& o) {
  require(o.value("self").dtype == DType::kBool, "its input is not bool");
  return {o.build.scale(o.tensor("self"), Constant::scalar(-1), Constant::scalar(1))};
}

}  // namespace

Lowerings view_lowerings() {
  const Lowering expand = [](const Operands& o) {
    return Values{o.build.expand(o.tensor("self"), o.result_shape())};
  };
  return {{"_to_copy", cast},
          {"alias", reshape},
          {"bitwise_not", negate_mask},
          {"cat", concat<false>},
          {"chunk", split},
          {"clone", reshape},
          {"constant_pad_nd", pad},
          {"detach", reshape},
          {"expand", expand},
          {"expand_as", expand},
          {"flip", flip},
          {"full", fill<0>},
          {"full_like", fill<0>},
          {"logical_not", negate_mask},
          {"new_full", fill<0>},
          {"new_ones", fill<1>},
          {"new_zeros", fill<0>},
          {"one_hot", one_hot},
          {"ones", fill<1>},
          {"ones_like", fill<1>},
          {"pad", pad},
          {"permute", permute},
          {"reshape", reshape},
          {"select.int", select},
          {"slice.Tensor", slice},
          {"split.Tensor", split},
          {"split_with_sizes", split},
          {"squeeze.dim", reshape},
          {"squeeze.dims", reshape},
          {"squeeze", reshape},
          {"stack", concat<true>},
          {"t", transpose},
          {"transpose.int", transpose},
          {"unbind.int", split},
          {"unsqueeze", reshape},
          {"upsample_nearest2d.vec", upsample},
          {"zeros", fill<0>},
          {"zeros_like", fill<0>}};
}

}  // namespace elf
