// Arithmetic and activations. What has a constant operand becomes a Scale, which fusion can fold.

#include <cmath>

#include "models/compiler/operands.h"

namespace elf {
namespace {

using Values = std::vector<int>;
using Is = cpu::Activation::Kind;
using Does = cpu::Binary::Kind;

int times(const Operands& o, int x, double factor) {
  return factor == 1 ? x : o.build.scale(x, Constant::scalar(factor));
}

// a + factor · b
Values sum(const Operands& o, const char* a, const char* b, double factor) {
  if (o.is_constant(a))
    return {o.build.scale(o.tensor(b), Constant::scalar(factor), o.constant(a))};
  if (o.is_constant(b)) {
    Constant bias = o.constant(b);
    for (float& value : bias.values) value = static_cast<float>(value * factor);
    return {o.build.scale(o.tensor(a), Constant::scalar(1), std::move(bias))};
  }
  if (factor == -1) return {o.build.combine({Does::kSubtract}, o.tensor(a), o.tensor(b))};
  return {o.build.add(o.tensor(a), times(o, o.tensor(b), factor))};
}

Values add(const Operands& o) { return sum(o, "self", "other", o.number_or("alpha", 1)); }
Values subtract(const Operands& o) { return sum(o, "self", "other", -o.number_or("alpha", 1)); }
Values subtract_from(const Operands& o) {
  return sum(o, "other", "self", -o.number_or("alpha", 1));
}

template <Does Kind>
Values binary(const Operands& o) {
  return {o.build.combine({Kind}, o.tensor("self"), o.tensor("other"))};
}

Values multiply(const Operands& o) {
  if (o.is_constant("other")) return {o.build.scale(o.tensor("self"), o.constant("other"))};
  if (o.is_constant("self")) return {o.build.scale(o.tensor("other"), o.constant("self"))};
  return binary<Does::kMultiply>(o);
}

Values divide(const Operands& o) {
  if (!o.is_constant("other")) return binary<Does::kDivide>(o);
  Constant gain = o.constant("other");
  for (float& value : gain.values) {
    value = 1 / value;
    if (!std::isnormal(value)) return binary<Does::kDivide>(o);
  }
  return {o.build.scale(o.tensor("self"), std::move(gain))};
}

Values power(const Operands& o) {
  require(o.number_or("exponent", 2) == 2, "its exponent is not 2");
  const int x = o.tensor("self");
  return {o.build.multiply(x, x)};
}

Values masked_fill(const Operands& o) {
  const cpu::Binary fill{Does::kFill, static_cast<float>(o.number("value"))};
  return {o.build.combine(fill, o.tensor("self"), o.tensor("mask"))};
}

Values apply(const Operands& o, Is kind, double a = 0, double b = 0) {
  return {o.build.activate(o.tensor("self"), {kind, static_cast<float>(a), static_cast<float>(b)})};
}

template <Is Kind>
Values activation(const Operands& o) {
  return apply(o, Kind);
}

Values clamp(const Operands& o) {
  return apply(o, Is::kClamp, o.number_or("min", -HUGE_VAL), o.number_or("max", HUGE_VAL));
}

Values elu(const Operands& o) {
  require(o.number("input_scale") == 1, "it scales its input");
  return {times(o, apply(o, Is::kElu, o.number("alpha"))[0], o.number("scale"))};
}

Values softplus(const Operands& o) {
  require(o.number("beta") == 1 && o.number("threshold") >= 20, "its beta or threshold is unusual");
  return apply(o, Is::kSoftplus);
}

Values hard_sigmoid(const Operands& o) {
  const int line =
      o.build.scale(o.tensor("self"), Constant::scalar(1.0 / 6), Constant::scalar(0.5));
  return {o.build.activate(line, {Is::kClamp, 0, 1})};
}

template <bool Log>
Values softmax(const Operands& o) {
  const int x = o.tensor("self");
  return {o.build.emit(Step::Softmax{Log}, {x}, o.build.shape(x),
                       Operands::row_axis(o.integer("dim"), o.value("self")))};
}

}  // namespace

Lowerings elementwise_lowerings() {
  using O = const Operands&;
  return {
      {"_log_softmax", softmax<true>},
      {"_softmax", softmax<false>},
      {"add.Scalar", add},
      {"add.Tensor", add},
      {"clamp", clamp},
      {"clamp_max", clamp},
      {"clamp_min", clamp},
      {"clip", clamp},
      {"div.Scalar", divide},
      {"div.Tensor", divide},
      {"elu", elu},
      {"exp", activation<Is::kExp>},
      {"gelu",
       [](O o) { return apply(o, o.is_word("approximate", "tanh") ? Is::kGeluTanh : Is::kGelu); }},
      {"hardsigmoid", hard_sigmoid},
      {"hardswish", activation<Is::kHardSwish>},
      {"hardtanh",
       [](O o) { return apply(o, Is::kClamp, o.number("min_val"), o.number("max_val")); }},
      {"leaky_relu", [](O o) { return apply(o, Is::kLeakyRelu, o.number("negative_slope")); }},
      {"log_softmax.int", softmax<true>},
      {"masked_fill.Scalar", masked_fill},
      {"maximum", binary<Does::kMax>},
      {"minimum", binary<Does::kMin>},
      {"mish", activation<Is::kMish>},
      {"mul.Scalar", multiply},
      {"mul.Tensor", multiply},
      {"neg", [](O o) { return Values{times(o, o.tensor("self"), -1)}; }},
      {"pow.Tensor_Scalar", power},
      {"relu", activation<Is::kRelu>},
      {"relu6", [](O o) { return apply(o, Is::kClamp, 0, 6); }},
      {"rsub.Scalar", subtract_from},
      {"sigmoid", activation<Is::kSigmoid>},
      {"silu", activation<Is::kSilu>},
      {"softmax.int", softmax<false>},
      {"softplus", softplus},
      {"sqrt", activation<Is::kSqrt>},
      {"square", power},
      {"sub.Scalar", subtract},
      {"sub.Tensor", subtract},
      {"tanh", activation<Is::kTanh>},
  };
}

}  // namespace elf
