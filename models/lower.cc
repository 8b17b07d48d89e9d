#include "models/lower.h"

#include <algorithm>
#include <cmath>

#include "elf_core/error.h"
#include "kernels/cpu/block_weights.h"

namespace elf {
namespace {

constexpr std::int64_t kMaxRowElements = 1 << 24;

// One operation's arguments, by type. Each accessor throws the reason for a refusal.
class Operands {
 public:
  Operands(const Graph& graph, const Graph::Operation& operation, const Weights& weights)
      : graph_(graph), operation_(operation), weights_(weights) {}

  template <class T>
  const T* find(const std::string& name) const {
    const auto found = operation_.arguments.find(name);
    if (found == operation_.arguments.end()) return nullptr;
    return std::get_if<T>(std::get_if<Graph::Item>(&found->second));
  }

  bool is_none(const std::string& name) const {
    return !operation_.arguments.contains(name) || find<std::monostate>(name) != nullptr;
  }

  double number(const std::string& name) const {
    if (const auto* whole = find<std::int64_t>(name)) return static_cast<double>(*whole);
    const auto* real = find<double>(name);
    require(real != nullptr, "'{}' is not a constant", name);
    return *real;
  }

  // Empty if there is no such argument.
  Shape integers(const std::string& name) const {
    if (is_none(name)) return {};
    const auto* items = std::get_if<std::vector<Graph::Item>>(&operation_.arguments.at(name));
    require(items != nullptr, "'{}' is not a list", name);
    Shape values;
    for (const Graph::Item& item : *items) {
      require(std::holds_alternative<std::int64_t>(item), "'{}' is not a constant", name);
      values.push_back(std::get<std::int64_t>(item));
    }
    return values;
  }

  int value(const std::string& name, bool any_dtype = false) const {
    const auto* reference = find<Graph::ValueRef>(name);
    require(reference != nullptr, "'{}' does not carry the batch", name);
    return checked(reference->index, any_dtype);
  }

  // A step from the named argument to the operation's result.
  Step step(const std::string& input, bool any_dtype = false) const {
    return {.input = value(input, any_dtype), .output = checked(operation_.outputs[0], false)};
  }

  Step elementwise(const std::string& input, bool any_dtype = false) const {
    Step result = step(input, any_dtype);
    require(shape(result.input) == shape(result.output), "it broadcasts");
    return result;
  }

  const Shape& shape(int value) const { return graph_.values[value].shape; }
  Form form(int value) const { return Form::of(graph_.values[value]); }

  const Tensor& weight(const std::string& name, DType dtype = DType::kFloat32) const {
    const auto* reference = find<Graph::WeightRef>(name);
    require(reference != nullptr, "'{}' is not a stored weight", name);
    const auto found = weights_.find(reference->name);
    require(found != weights_.end() && found->second.dtype == dtype, "'{}' is not stored as {}",
            reference->name, dtype_name(dtype));
    return found->second;
  }

  const float* floats(const std::string& name, const Shape& wanted) const {
    const Tensor& tensor = weight(name);
    require(tensor.shape == wanted, "'{}' is {}, not {}", name, shape_text(tensor.shape),
            shape_text(wanted));
    return tensor.data<float>();
  }

  // One float for each channel, or null if the argument is None.
  const float* optional_vector(const std::string& name, int channels) const {
    return is_none(name) ? nullptr : floats(name, {channels});
  }

 private:
  int checked(int index, bool any_dtype) const {
    const Graph::Value& value = graph_.values[index];
    require(value.is_batched(), "'{}' is not a batch of rows of a fixed shape", value.name);
    require(any_dtype || value.dtype == DType::kFloat32, "'{}' is not float32", value.name);
    require_range("a row's number of elements", element_count(value.row_shape()), 1,
                  kMaxRowElements);
    return index;
  }

  const Graph& graph_;
  const Graph::Operation& operation_;
  const Weights& weights_;
};

Affine identity(const Form& form, std::int64_t classes = 1) {
  return {std::vector<float>(classes * form.padded(), 1),
          std::vector<float>(classes * form.padded(), 0),
          {}};
}

// The part that dense and sparse layers share. A linear layer has no filter.
Step product(const Operands& operands, const Shape& filter, bool transposed) {
  Step step = operands.step("input");
  const Shape& input = operands.shape(step.input);
  const Shape& output = operands.shape(step.output);
  const std::size_t rank = filter.size() + 2;
  require(input.size() == rank && output.size() == rank, "its input does not have {} axes", rank);
  step.core = Step::Core::kProduct;
  if (!filter.empty()) {
    const auto* word = operands.find<std::string>("padding");
    step.geometry =
        Geometry::of({input.begin() + 2, input.end()}, filter,
                     {operands.integers("stride"),
                      word == nullptr   ? operands.integers("padding")
                      : *word == "same" ? Shape{}
                                        : Shape{0},
                      operands.integers("dilation"), transposed,
                      operands.integers("output_padding"), operands.integers("output_size")});
    require(step.geometry->result_size() == Shape(output.begin() + 2, output.end()),
            "its result has the wrong size");
    step.core = Step::Core::kConvolution;
  }
  const Form form = operands.form(step.output);
  if (const float* bias = operands.optional_vector("bias", form.channels)) {
    std::copy_n(bias, form.channels, step.affine.emplace(identity(form)).bias.begin());
  }
  return step;
}

// A dense layer is the full layout, on the same kernels.
Step dense(const Operands& operands) {
  Shape shape = operands.weight("weight").shape;
  require(shape.size() >= 2, "its weight is not a matrix");
  require(operands.is_none("groups") || operands.number("groups") == 1, "it has groups");
  Step step = product(operands, {shape.begin() + 2, shape.end()}, false);
  const std::int64_t outputs = shape[0] = operands.form(step.output).channels;
  const std::int64_t inputs = shape[1] = operands.form(step.input).channels;
  const float* matrix = operands.floats("weight", shape);
  const std::int64_t taps = step.geometry ? step.geometry->taps() : 1;
  const Layout& layout =
      step.layout.emplace(Layout::covering(static_cast<int>(inputs), static_cast<int>(outputs)));
  const std::int64_t block = layout.block();
  step.weights.reserve(layout.weight_count() * taps);
  for (const Layout::Cell& cell : layout.cells()) {
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      for (std::int64_t c = cell.input * block; c < (cell.input + 1) * block; ++c) {
        for (std::int64_t k = cell.output * block; k < (cell.output + 1) * block; ++k) {
          step.weights.push_back(c < inputs && k < outputs ? matrix[(k * inputs + c) * taps + tap]
                                                           : 0);
        }
      }
    }
  }
  return step;
}

Step sparse(const Operands& operands) {
  Shape shape = operands.weight("weight").shape;
  const Tensor& grid = operands.weight("layout", DType::kBool);
  require(grid.shape.size() == 2 && shape.size() >= 3, "its layout is not a grid");
  const bool* transposed = operands.find<bool>("transposed");
  Step step =
      product(operands, {shape.begin() + 1, shape.end() - 2}, transposed != nullptr && *transposed);
  const Layout layout(std::span(grid.data<std::uint8_t>(), grid.bytes()), grid.shape[0],
                      grid.shape[1], shape.back());
  require(layout.inputs() == operands.form(step.input).channels &&
              layout.outputs() == operands.form(step.output).channels,
          "its layout does not fit its channels");
  shape[0] = std::ssize(layout.cells());
  shape[shape.size() - 2] = layout.block();
  const std::vector<float> ones(shape[0], 1);
  cpu::OpenBlocks open(
      layout, step.geometry ? step.geometry->taps() : 1, operands.floats("weight", shape),
      operands.is_none("gates") ? ones.data() : operands.floats("gates", {shape[0]}));
  step.layout = std::move(open.layout);
  step.weights = std::move(open.weights);
  return step;
}

Step batch_norm(const Operands& operands) {
  Step step = operands.elementwise("input");
  const Form form = operands.form(step.input);
  const float* mean = operands.floats("running_mean", {form.channels});
  const float* variance = operands.floats("running_var", {form.channels});
  const float* weight = operands.optional_vector("weight", form.channels);
  const float* bias = operands.optional_vector("bias", form.channels);
  const double epsilon = operands.number("eps");
  Affine& affine = step.affine.emplace(identity(form));
  for (int c = 0; c < form.channels; ++c) {
    const double gain = (weight != nullptr ? weight[c] : 1) / std::sqrt(variance[c] + epsilon);
    affine.gain[c] = static_cast<float>(gain);
    affine.bias[c] = static_cast<float>((bias != nullptr ? bias[c] : 0) - gain * mean[c]);
  }
  return step;
}

Step edge_bias(const Operands& operands) {
  Step step = operands.elementwise("input");
  const Form form = operands.form(step.input);
  const Tensor& classes = operands.weight("classes", DType::kInt32);
  const Shape& gain_shape = operands.weight("gain").shape;
  require(gain_shape.size() == 2 && classes.size() == form.cells, "its shapes do not agree");
  const std::int64_t count = gain_shape[0];
  const float* gain = operands.floats("gain", {count, form.channels});
  const float* bias = operands.floats("bias", {count, form.channels});
  Affine& affine = step.affine.emplace(identity(form, count + 1));
  affine.classes.assign(classes.data<std::int32_t>(), classes.data<std::int32_t>() + form.cells);
  for (const std::int64_t index : affine.classes) require_range("an edge class", index, 0, count);
  for (std::int64_t row = 0; row < count; ++row) {
    std::copy_n(gain + row * form.channels, form.channels, &affine.gain[(row + 1) * form.padded()]);
    std::copy_n(bias + row * form.channels, form.channels, &affine.bias[(row + 1) * form.padded()]);
  }
  return step;
}

Step add(const Operands& operands) {
  Step step = operands.elementwise("self");
  step.residual = operands.elementwise("other").input;
  require(operands.number("alpha") == 1, "its alpha is not 1");
  return step;
}

// By a number, or by stored weights that hold one for each channel of a plain vector.
template <bool Divides>
Step scale(const Operands& operands) {
  Step step = operands.elementwise("self", true);
  const Form form = operands.form(step.input);
  const bool stored = operands.find<Graph::WeightRef>("other") != nullptr;
  require(!stored || operands.shape(step.input).size() == 2, "its factor is not one a channel");
  const float* factors = stored ? operands.floats("other", {form.channels}) : nullptr;
  Affine& affine = step.affine.emplace(identity(form));
  for (int c = 0; c < form.channels; ++c) {
    const double factor = stored ? factors[c] : operands.number("other");
    affine.gain[c] = static_cast<float>(Divides ? 1 / factor : factor);
    require(std::isfinite(affine.gain[c]), "its factor is not finite");
  }
  return step;
}

Step reshape(const Operands& operands) {
  Step step = operands.step("self");
  const Form from = operands.form(step.input);
  const Form to = operands.form(step.output);
  require(from.channels * from.cells == to.channels * to.cells, "it changes the size of a row");
  if (from.channels != to.channels) step.core = Step::Core::kReshape;
  return step;
}

template <Step::Activation Kind>
Step activation(const Operands& operands) {
  Step step = operands.elementwise("self");
  step.activation = Kind;
  return step;
}

Step gelu(const Operands& operands) {
  const auto* approximation = operands.find<std::string>("approximate");
  require(approximation != nullptr && *approximation == "none", "it is not the exact GELU");
  return activation<Step::Activation::kGelu>(operands);
}

// A plan converts its inputs to float32 as it reads them.
Step copy(const Operands& operands) { return operands.elementwise("self", true); }

using Lowering = Step (*)(const Operands&);

const std::map<std::string, Lowering>& lowerings() {
  static const std::map<std::string, Lowering> table = {
      {"aten._native_batch_norm_legit_no_training.default", batch_norm},
      {"aten._to_copy.default", copy},
      {"aten.add.Tensor", add},
      {"aten.alias.default", copy},
      {"aten.clone.default", copy},
      {"aten.conv2d.default", dense},
      {"aten.conv2d.padding", dense},
      {"aten.div.Tensor", scale<true>},
      {"aten.gelu.default", gelu},
      {"aten.linear.default", dense},
      {"aten.mul.Tensor", scale<false>},
      {"aten.relu.default", activation<Step::Activation::kRelu>},
      {"aten.reshape.default", reshape},
      {"aten.squeeze.dim", reshape},
      {"aten.squeeze.dims", reshape},
      {"aten.tanh.default", activation<Step::Activation::kTanh>},
      {"aten.unsqueeze.default", reshape},
      {"elf.edge_bias.default", edge_bias},
      {"elf.sparse_conv.default", sparse},
      {"elf.sparse_linear.default", sparse},
  };
  return table;
}

}  // namespace

Form Form::of(const Graph::Value& value) {
  if (value.shape.size() == 1) return {};
  return {static_cast<int>(value.shape[1]), element_count(std::span(value.shape).subspan(2))};
}

std::variant<Step, std::string> lower(const Graph& graph, const Graph::Operation& operation,
                                      const Weights& weights) {
  const auto found = lowerings().find(operation.op);
  if (found == lowerings().end()) return "the compiler has no kernel for it";
  try {
    return found->second(Operands(graph, operation, weights));
  } catch (const Error& refusal) {
    return refusal.what();
  }
}

}  // namespace elf
