// Products, convolutions, norms and embeddings.

#include <algorithm>
#include <cmath>

#include "kernels/cpu/block_weights.h"
#include "kernels/cpu/winograd.h"
#include "models/compiler/operands.h"
#include "models/compiler/windows.h"

namespace elf {
namespace {

using std::int64_t;
using Values = std::vector<int>;

// The shape of something that has a number for each channel on axis 1 of `x`.
Shape by_channel(const Operands& o, int x) {
  require(o.build.rank(x) >= 2, "its input has no channels");
  Shape shape(o.build.rank(x) - 1, 1);
  shape[0] = o.build.shape(x)[1];
  return shape;
}

// With the operation's bias and, if it `has_gain`, its weight.
Values with_affine(const Operands& o, int x, const Shape& shape, bool has_gain = false) {
  has_gain &= !o.is_none("weight");
  if (!has_gain && o.is_none("bias")) return {x};
  return {o.build.scale(x, has_gain ? o.constant_as("weight", shape) : Constant::scalar(1),
                        o.is_none("bias") ? Constant::scalar(0) : o.constant_as("bias", shape))};
}

std::shared_ptr<const Filters> sparse_filters(const Operands& o) {
  const Tensor& weight = o.weight("weight");
  const Tensor& grid = o.weight("layout", DType::kBool);
  const Shape& shape = weight.shape;
  require(grid.shape.size() == 2 && shape.size() >= 3 && shape.back() == shape.end()[-2],
          "its layout is not a grid of square blocks");
  o.build.charge(grid.size());
  const Layout layout(std::span(grid.data<std::uint8_t>(), grid.bytes()), grid.shape[0],
                      grid.shape[1], shape.back());
  require(shape[0] == std::ssize(layout.cells()), "the layout has {} blocks, but the weight has {}",
          layout.cells().size(), shape[0]);
  Filters filters{.weight = weight,
                  .inputs = layout.inputs(),
                  .outputs = layout.outputs(),
                  .taps = element_count(std::span(shape).subspan(1, shape.size() - 3)),
                  .layout = layout};
  if (!o.is_none("gates")) {
    const Tensor& gates = o.weight("gates");
    require(gates.shape == Shape{shape[0]}, "it does not have a gate for each block");
    if (!cpu::all_ones(std::span(gates.data<float>(), shape[0]))) filters.gates = gates;
  }
  return o.build.keep(std::move(filters));
}

template <bool Sparse>
Values linear(const Operands& o) {
  Operands::require_batch_before(-1, o.value("input"));
  const int y = o.build.linear(o.tensor("input"),
                               Sparse ? sparse_filters(o) : o.build.matrix(o.weight("weight")));
  return with_affine(o, y, {o.build.shape(y).back()});
}

Geometry geometry_of(const Operands& o, int x, const Shape& filter, bool transposed) {
  Operands::require_batch_before(1, o.value("input"));
  const Shape shape = o.build.shape(x);
  require(shape.size() == filter.size() + 2, "its input is not a batch of boards");
  Shape padding = {0};
  if (!o.is_word("padding", "valid"))
    padding = o.is_word("padding", "same") ? Shape{} : o.integers("padding");
  return Geometry::of({shape.begin() + 2, shape.end()}, filter,
                      {o.integers("stride"), padding, o.integers("dilation"), transposed,
                       o.integers("output_padding"), o.integers("output_size")});
}

Shape result_of(const Geometry& geometry, int64_t boards, int64_t channels) {
  Shape shape = geometry.result_size();
  shape.insert(shape.begin(), {boards, channels});
  return shape;
}

int convolve(const Operands& o, int x, std::shared_ptr<const Filters> filters,
             const Geometry& geometry) {
  require(o.build.shape(x)[1] == filters->inputs, "its weight does not fit its channels");
  const Shape shape = result_of(geometry, o.build.shape(x)[0], filters->outputs);
  const bool pointwise = std::ranges::all_of(geometry.axes, [](const Geometry::Axis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.padding == 0 && axis.result == axis.source;
  });
  return o.build.emit(
      Step::Product{std::move(filters), pointwise ? std::nullopt : std::optional(geometry)}, {x},
      shape, 1);
}

// A few channels would be padded at every tap, so each cell's whole patch becomes its channels.
int convolve_patches(const Operands& o, int x, const Tensor& weight, const Geometry& geometry) {
  const Shape from = o.build.shape(x);
  const int64_t taps = geometry.taps();
  const int64_t cells = geometry.result_cells();
  IndexMap indices(from[0] * from[1] * taps * cells);
  for (int64_t n = 0; n < taps * cells; ++n) {
    int64_t cell = 0;
    int64_t stride = 1;
    int64_t tap = n / cells;
    int64_t position = n % cells;
    for (auto axis = geometry.axes.rbegin(); axis != geometry.axes.rend() && cell >= 0; ++axis) {
      const int read = geometry.read(*axis, position % axis->result, tap % axis->taps);
      cell = read < 0 ? -1 : cell + read * stride;
      stride *= axis->source;
      tap /= axis->taps;
      position /= axis->result;
    }
    for (int64_t plane = 0; plane < from[0] * from[1]; ++plane) {
      indices[plane * taps * cells + n] =
          static_cast<std::int32_t>(cell < 0 ? -1 : plane * geometry.source_cells() + cell);
    }
  }
  const int patches =
      o.build.pick(x, result_of(geometry, from[0], from[1] * taps), std::move(indices));
  const auto filters =
      o.build.matrix({weight.dtype, {weight.shape[0], from[1] * taps}, weight.memory});
  return o.build.emit(Step::Product{filters, {}}, {patches},
                      result_of(geometry, from[0], weight.shape[0]), 1);
}

int convolve_depthwise(const Operands& o, int x, const Tensor& weight, const Geometry& geometry) {
  const Shape from = o.build.shape(x);
  std::vector<AxisWindows> axes = {AxisWindows::identity(from[0])};
  for (const Geometry::Axis& axis : geometry.axes)
    axes.push_back(AxisWindows::of(geometry, axis, o.build));
  cpu::Pooling pooling{cpu::Pooling::Kind::kWeighted};
  o.build.charge(geometry.taps() * Form::pad(from[1]));
  pooling.weights.resize(geometry.taps() * Form::pad(from[1]));
  cpu::transpose(weight.data<float>(), geometry.taps(), from[1], geometry.taps(),
                 pooling.weights.data(), Form::pad(from[1]));
  return pool(o.build, x, 1, axes, std::move(pooling));
}

template <bool Transposed>
Values dense_convolution(const Operands& o) {
  const int x = o.tensor("input");
  const Tensor& weight = o.weight("weight");
  const Shape& shape = weight.shape;
  require(shape.size() >= 3 && weight.size() > 0, "its weight has no filter");
  const Geometry geometry = geometry_of(o, x, {shape.begin() + 2, shape.end()}, Transposed);
  const int64_t taps = geometry.taps();
  const int64_t groups = o.integer("groups");
  require_range("the number of groups", groups, 1, Transposed ? 1 : shape[0]);
  const int64_t inputs = o.build.shape(x)[1];
  require(inputs == shape[Transposed ? 0 : 1] * groups && shape[0] % groups == 0,
          "its weight does not fit its channels");

  constexpr int64_t kMostPatchElements = 1 << 22;
  const auto patch_elements =
      element_count(result_of(geometry, o.build.shape(x)[0], inputs * taps));
  int y = 0;
  if (Transposed) {
    y = convolve(o, x, o.build.keep({weight, inputs, shape[1], taps, shape[1] * taps, taps}),
                 geometry);
  } else if (groups > 1 && groups == inputs && groups == shape[0]) {
    y = convolve_depthwise(o, x, weight, geometry);
  } else if (groups == 1 && inputs < 8 && taps > 1 && !cpu::Tiling::suits(geometry) &&
             patch_elements <= kMostPatchElements) {
    y = convolve_patches(o, x, weight, geometry);
  } else {
    y = convolve(o, x,
                 o.build.keep({weight, inputs, shape[0], taps, taps, shape[1] * taps, groups}),
                 geometry);
  }
  return with_affine(o, y, by_channel(o, y));
}

Values sparse_convolution(const Operands& o) {
  const int x = o.tensor("input");
  const auto filters = sparse_filters(o);
  const Shape& shape = filters->weight.shape;
  const int y = convolve(
      o, x, filters, geometry_of(o, x, {shape.begin() + 1, shape.end() - 2}, o.flag("transposed")));
  return with_affine(o, y, by_channel(o, y));
}

Values edge_bias(const Operands& o) {
  const int x = o.tensor("input");
  const int64_t channels = by_channel(o, x)[0];
  const Tensor& classes = o.weight("classes", DType::kInt32);
  const Shape stored = {o.weight("gain").size() / channels, channels};
  Shape shape = classes.shape;
  shape.insert(shape.begin(), channels);
  require(std::ranges::equal(shape, std::span(o.build.shapes()[x]).subspan(1)),
          "its classes do not fit its input");
  const auto by_cell = [&](const char* name, float inside) {
    const std::vector<float> rows = o.constant_as(name, stored).values;
    Constant numbers{shape, {}};
    for (int64_t c = 0; c < channels; ++c) {
      for (const int64_t number : std::span(classes.data<std::int32_t>(), classes.size())) {
        require_range("an edge class", number, 0, stored[0]);
        numbers.values.push_back(number == 0 ? inside : rows[(number - 1) * channels + c]);
      }
    }
    return numbers;
  };
  return {o.build.scale(x, by_cell("gain", 1), by_cell("bias", 0))};
}

Values batch_norm(const Operands& o) {
  const int x = o.tensor("input");
  Operands::row_axis(1, o.value("input"));
  Constant gain = o.constant_as("running_var", by_channel(o, x));
  Constant bias = o.constant_as("running_mean", gain.shape);
  const double epsilon = o.number("eps");
  for (std::size_t c = 0; c < gain.values.size(); ++c) {
    gain.values[c] = static_cast<float>(1 / std::sqrt(gain.values[c] + epsilon));
    bias.values[c] *= -gain.values[c];
  }
  return with_affine(o, o.build.scale(x, gain, bias), gain.shape, true);
}

template <bool Centred>
Values layer_norm(const Operands& o) {
  const int x = o.tensor("input");
  const Shape shape = o.build.shape(x);
  const Shape last = o.integers("normalized_shape");
  require(!last.empty() && last.size() <= shape.size() &&
              std::equal(last.rbegin(), last.rend(), shape.rbegin()),
          "its shape does not fit its input");
  const int first = o.build.rank(x) - static_cast<int>(last.size());
  Operands::require_batch_before(first, o.value("input"));
  const int axis = last.size() >= 3 ? first : o.build.rank(x) - 1;
  const auto epsilon =
      static_cast<float>(o.number_or("eps", std::numeric_limits<float>::epsilon()));
  const cpu::Normalization norm{element_count(last) / shape[axis], shape[axis], epsilon, Centred};
  return with_affine(o, o.build.emit(norm, {x}, shape, axis), last, true);
}

Values group_norm(const Operands& o) {
  const int x = o.tensor("input");
  Operands::require_batch_before(1, o.value("input"));
  const Shape shape = o.build.shape(x);
  const int64_t groups = o.integer("num_groups");
  require(groups > 0 && shape[1] % groups == 0, "its groups do not divide its channels");
  const cpu::Normalization norm{element_count(std::span(shape).subspan(2)), shape[1] / groups,
                                static_cast<float>(o.number("eps"))};
  return with_affine(o, o.build.emit(norm, {x}, shape, 1), by_channel(o, x), true);
}

Values embedding(const Operands& o) {
  const Tensor& table = o.weight("weight");
  require(table.shape.size() == 2 && table.shape[0] <= 1 << 24,
          "its table has more rows than floats can count");
  const int x = o.tensor("indices");
  Shape shape = o.build.shape(x);
  shape.push_back(table.shape[1]);
  return {o.build.emit(Step::Lookup{table}, {x}, shape, o.build.rank(x))};
}

Values matmul(const Operands& o) {
  const char* other = o.is_none("other") ? "mat2" : "other";
  Operands::require_batch_before(-1, o.value("self"));
  if (o.is_constant(other))
    return {o.build.linear(o.tensor("self"), o.build.matrix(o.weight(other), true))};
  Operands::require_batch_before(-2, o.value(other));
  return {o.build.matmul(o.tensor("self"), o.tensor(other))};
}

Values attention(const Operands& o) {
  require(o.is_none("attn_mask") && o.number("dropout_p") == 0, "it has a mask or dropout");
  for (const char* name : {"query", "key", "value"})
    Operands::require_batch_before(-2, o.value(name));
  Builder& build = o.build;
  const int query = o.tensor("query");
  const int last = build.rank(query) - 1;
  const int scores = build.matmul(query, build.swap_axes(o.tensor("key"), last - 1, last));
  const Shape shape = build.shape(scores);
  Constant mask = Constant::scalar(0);
  if (o.flag("is_causal")) {
    mask = {{shape[last - 1], shape[last]}, std::vector<float>(shape[last - 1] * shape[last])};
    for (int64_t n = 0; n < std::ssize(mask.values); ++n) {
      if (n % shape[last] > n / shape[last]) mask.values[n] = -INFINITY;
    }
  }
  const double scale = o.number_or("scale", 1 / std::sqrt(build.shape(query).back()));
  const int scaled = build.scale(scores, Constant::scalar(scale), std::move(mask));
  return {build.matmul(build.emit(Step::Softmax{false}, {scaled}, shape, last), o.tensor("value"))};
}

}  // namespace

Lowerings layer_lowerings() {
  return {{"_native_batch_norm_legit_no_training", batch_norm},
          {"bmm", matmul},
          {"conv1d", dense_convolution<false>},
          {"conv1d.padding", dense_convolution<false>},
          {"conv2d", dense_convolution<false>},
          {"conv2d.padding", dense_convolution<false>},
          {"conv3d", dense_convolution<false>},
          {"conv3d.padding", dense_convolution<false>},
          {"conv_transpose1d", dense_convolution<true>},
          {"conv_transpose2d.input", dense_convolution<true>},
          {"conv_transpose3d.input", dense_convolution<true>},
          {"elf.edge_bias", edge_bias},
          {"elf.sparse_conv", sparse_convolution},
          {"elf.sparse_linear", linear<true>},
          {"embedding", embedding},
          {"group_norm", group_norm},
          {"layer_norm", layer_norm<true>},
          {"linear", linear<false>},
          {"matmul", matmul},
          {"mm", matmul},
          {"rms_norm", layer_norm<false>},
          {"scaled_dot_product_attention", attention}};
}

}  // namespace elf
