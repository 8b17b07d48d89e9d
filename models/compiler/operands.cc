#include "models/compiler/operands.h"

namespace elf {

using std::int64_t;

const std::vector<Graph::Item>& Operands::items(Name name) const {
  const auto found = operation_.arguments.find(name);
  require(found != operation_.arguments.end(), "'{}' is missing", name);
  return found->second.items;
}

const Graph::Item& Operands::item(Name name) const {
  require(items(name).size() == 1, "'{}' is a list", name);
  return items(name)[0];
}

bool Operands::is_none(Name name) const {
  return !operation_.arguments.contains(name) || find<std::monostate>(name) != nullptr;
}

bool Operands::flag(Name name) const { return !is_none(name) && number(name) != 0; }

bool Operands::is_word(Name name, std::string_view word) const {
  const auto* text = find<std::string>(name);
  return text != nullptr && *text == word;
}

double Operands::number(Name name) const {
  if (const auto* real = find<double>(name)) return *real;
  if (const auto* truth = find<bool>(name)) return *truth ? 1 : 0;
  return static_cast<double>(integer(name));
}

int64_t Operands::integer(Name name) const {
  const Shape values = integers(name);
  require(values.size() == 1, "'{}' is not a number", name);
  return values[0];
}

Shape Operands::integers(Name name) const {
  if (is_none(name)) return {};
  Shape values;
  for (const Graph::Item& entry : items(name)) {
    require(std::holds_alternative<int64_t>(entry), "'{}' is not a constant", name);
    values.push_back(std::get<int64_t>(entry));
  }
  return values;
}

const Tensor& Operands::weight_of(const Graph::Item& item, std::optional<DType> dtype) const {
  const auto* reference = std::get_if<Graph::WeightRef>(&item);
  require(reference != nullptr, "an operand that must be a weight depends on the inputs");
  const auto found = weights_.find(reference->name);
  require(found != weights_.end(), "the weight '{}' is missing", reference->name);
  require(found->second.dtype == dtype.value_or(found->second.dtype), "'{}' is not stored as {}",
          reference->name, dtype_name(dtype.value_or(DType::kFloat32)));
  return found->second;
}

std::vector<Tensor> Operands::weights(Name name) const {
  std::vector<Tensor> list;
  for (const Graph::Item& entry : items(name)) list.push_back(weight_of(entry, DType::kFloat32));
  return list;
}

Constant Operands::constant_of(const Graph::Item& item) const {
  if (const auto* real = std::get_if<double>(&item)) return Constant::scalar(*real);
  if (const auto* whole = std::get_if<int64_t>(&item))
    return Constant::scalar(static_cast<double>(*whole));
  const Tensor& stored = weight_of(item, std::nullopt);
  build.charge(stored.size());
  return visit_dtype(stored.dtype, [&]<class T>(T) {
    return Constant{stored.shape,
                    std::vector<float>(stored.data<T>(), stored.data<T>() + stored.size())};
  });
}

Constant Operands::constant(Name name) const { return constant_of(item(name)); }

Constant Operands::constant_as(Name name, const Shape& shape) const {
  Constant numbers = constant(name);
  require(std::ssize(numbers.values) == element_count(shape), "'{}' has {} elements, not {}", name,
          numbers.values.size(), element_count(shape));
  numbers.shape = shape;
  return numbers;
}

int Operands::tensor_of(const Graph::Item& item) const {
  const auto* reference = std::get_if<Graph::ValueRef>(&item);
  if (reference == nullptr) return build.constant(constant_of(item));
  const Value& value = graph_.values[reference->index];
  require(value.is_known(), "the shape of '{}' is not fully known", value.name);
  require(value.row_size() > 0, "'{}' is empty", value.name);
  return value.shape.empty() ? build.reshape(reference->index, {1}) : reference->index;
}

std::vector<int> Operands::tensors(Name name) const {
  std::vector<int> list;
  for (const Graph::Item& entry : items(name)) list.push_back(tensor_of(entry));
  require(!list.empty(), "'{}' is empty", name);
  return list;
}

const Value& Operands::value(Name name) const {
  const auto* reference = find<Graph::ValueRef>(name);
  require(reference != nullptr, "'{}' does not depend on the inputs", name);
  return graph_.values[reference->index];
}

int Operands::row_axis(int64_t axis, const Value& of) {
  const int64_t rank = std::ssize(of.shape);
  require_range("an axis", axis, -rank, rank - 1);
  const auto index = static_cast<int>(axis < 0 ? axis + rank : axis);
  require(index != of.batch_axis(), "its rows influence each other");
  return index;
}

void Operands::require_batch_before(int first, const Value& of) {
  const auto rank = static_cast<int>(of.shape.size());
  for (int axis = row_axis(first, of); axis < rank; ++axis) row_axis(axis, of);
}

}  // namespace elf
