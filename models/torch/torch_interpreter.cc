#include <ATen/Parallel.h>
#include <ATen/ScalarOps.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/InferenceMode.h>
#include <omp.h>

#include <array>

#include "elf_core/error.h"
#include "models/interpreter.h"
#include "models/torch/pure_operators.h"

namespace elf {
namespace {

using c10::IValue;

constexpr std::array kScalarTypes = {at::kBool, at::kByte,  at::kInt,
                                     at::kLong, at::kFloat, at::kDouble};

at::ScalarType scalar_type(DType dtype) { return kScalarTypes.at(static_cast<int>(dtype)); }

at::Tensor to_torch(const Tensor& tensor) {
  Shape shape = tensor.shape;
  if (tensor.channels_last) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  const at::Tensor view = at::from_blob(
      tensor.memory.get(), shape, [keep = tensor.memory](void*) {}, scalar_type(tensor.dtype));
  return tensor.channels_last ? view.movedim(-1, 1) : view;
}

Tensor from_torch(const at::Tensor& tensor) {
  const auto* type = std::ranges::find(kScalarTypes, tensor.scalar_type());
  require(type != kScalarTypes.end(), "the dtype {} is not supported",
          c10::toString(tensor.scalar_type()));
  // A copy, since a view may be of the model's own weights.
  const Tensor copy =
      Tensor::empty(static_cast<DType>(type - kScalarTypes.begin()), tensor.sizes().vec());
  to_torch(copy).copy_(tensor);
  return copy;
}

// Gives an argument the exact type that its schema names.
IValue coerce(IValue value, const c10::TypePtr& type) {
  if (const auto optional = type->cast<c10::OptionalType>()) {
    return value.isNone() ? value : coerce(std::move(value), optional->getElementType());
  }
  if (type->kind() == c10::TypeKind::TensorType && value.isScalar()) {
    return at::native::wrapped_scalar_tensor(value.toScalar());
  }
  if (type->kind() == c10::TypeKind::FloatType && value.isInt()) {
    return static_cast<double>(value.toInt());
  }
  if (const auto list_type = type->cast<c10::ListType>()) {
    c10::impl::GenericList list(list_type->getElementType());
    for (const IValue& item : value.toListRef()) {
      list.push_back(coerce(item, list_type->getElementType()));
    }
    return list;
  }
  // Lists are unboxed unchecked, so no item may be of another type.
  require(value.type()->isSubtypeOf(*type), "expected {}, but got {}", type->str(),
          value.tagKind());
  return value;
}

// Arithmetic on sizes, which are not tensors.
std::int64_t compute_size(const std::string& op, std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  if (op == "size.add" && !__builtin_add_overflow(a, b, &result)) return result;
  if (op == "size.sub" && !__builtin_sub_overflow(a, b, &result)) return result;
  if (op == "size.mul" && !__builtin_mul_overflow(a, b, &result)) return result;
  if (op == "size.floordiv" && a >= 0 && b > 0) return a / b;
  if (op == "size.mod" && a >= 0 && b > 0) return a % b;
  fail("it has no result for {} and {}", a, b);
}

std::optional<c10::OperatorHandle> find_operator(const std::string& op) {
  if (op.starts_with("size.")) return std::nullopt;
  const std::size_t dot = op.rfind('.');
  std::string name = op.substr(0, dot);
  require(is_pure_operator(name), "{} is not on the list of pure tensor operators", op);
  const std::string overload = op.substr(dot + 1);
  name.replace(name.find('.'), 1, "::");
  auto handle =
      c10::Dispatcher::singleton().findSchema({name, overload == "default" ? "" : overload});
  require(handle && !handle->schema().is_mutable(), "LibTorch has no pure operator {}", op);
  return handle;
}

class TorchInterpreter final : public Interpreter {
 public:
  TorchInterpreter(const Graph& graph, const Weights& weights, std::span<const int> operations)
      : graph_(graph), handles_(graph.operations.size()), last_reader_(graph.values.size()) {
    for (const auto& [name, tensor] : weights) weights_.emplace(name, to_torch(tensor));
    for (const int index : operations) handles_[index] = find_operator(graph.operations[index].op);
    for (int index = 0; index < std::ssize(graph.operations); ++index) {
      for (const int value : graph.operations[index].inputs) last_reader_[value] = index;
    }
    for (const Graph::Output& output : graph.outputs) last_reader_[output.value] = -1;
  }

  std::unique_ptr<Frame> start(std::int64_t batch, int threads) const override {
    return std::make_unique<TorchFrame>(*this, batch, threads);
  }

 private:
  // Holds LibTorch to the call's number of threads: workers must not each start a full team.
  class TorchFrame final : public Frame {
   public:
    TorchFrame(const TorchInterpreter& owner, std::int64_t batch, int threads)
        : owner_(owner), batch_(batch), values_(owner.graph_.values.size()) {
      omp_set_num_threads(threads);
    }
    ~TorchFrame() override { omp_set_num_threads(usual_threads_); }
    TorchFrame(const TorchFrame&) = delete;
    TorchFrame& operator=(const TorchFrame&) = delete;

    void set(int value, const Tensor& tensor) override { values_[value] = to_torch(tensor); }

    Tensor get(int value) override {
      require(values_[value].isTensor(), "'{}' is not a tensor", owner_.graph_.values[value].name);
      return from_torch(values_[value].toTensor());
    }

    void run(std::span<const int> operations) override {
      for (const int index : operations) {
        const Graph::Operation& operation = owner_.graph_.operations[index];
        try {
          store(operation, call(operation, owner_.handles_[index]));
        } catch (const std::exception& error) {
          const std::string_view text = error.what();
          fail("{} failed: {}", operation.op, text.substr(0, text.find('\n')));
        }
        for (const int value : operation.inputs) {
          if (owner_.last_reader_[value] == index) values_[value] = IValue();
        }
      }
    }

   private:
    IValue resolve(const std::monostate& /*none*/) const { return {}; }
    IValue resolve(const DType& dtype) const { return scalar_type(dtype); }
    IValue resolve(const Graph::ValueRef& value) const { return values_[value.index]; }
    IValue resolve(const Graph::BatchSize& /*batch*/) const { return batch_; }
    IValue resolve(const Graph::WeightRef& weight) const {
      const auto found = owner_.weights_.find(weight.name);
      require(found != owner_.weights_.end(), "the weight '{}' is missing", weight.name);
      return found->second;
    }
    IValue resolve(const std::vector<Graph::Item>& items) const {
      c10::impl::GenericList list(c10::AnyType::get());
      for (const Graph::Item& item : items) list.push_back(resolve(item));
      return list;
    }
    template <class... Kinds>
    IValue resolve(const std::variant<Kinds...>& any) const {
      return std::visit([this](const auto& held) { return this->resolve(held); }, any);
    }
    template <class Literal>
    IValue resolve(const Literal& literal) const {
      return literal;
    }

    torch::jit::Stack call(const Graph::Operation& operation,
                           const std::optional<c10::OperatorHandle>& handle) const {
      const auto& given = operation.arguments;
      if (!handle) {
        return {compute_size(operation.op, resolve(given.at("a")).toInt(),
                             resolve(given.at("b")).toInt())};
      }
      torch::jit::Stack stack;
      for (const c10::Argument& parameter : handle->schema().arguments()) {
        const auto found = given.find(parameter.name());
        stack.push_back(found == given.end() ? parameter.default_value().value_or(IValue())
                                             : coerce(resolve(found->second), parameter.type()));
      }
      handle->callBoxed(stack);
      return stack;
    }

    // A list of tensors is spread over the operation's outputs.
    void store(const Graph::Operation& operation, torch::jit::Stack results) {
      if (results.size() == 1 && results[0].isList()) results = results[0].toListRef().vec();
      require(results.size() == operation.outputs.size(), "it has {} results, not {}",
              results.size(), operation.outputs.size());
      for (std::size_t index = 0; index < results.size(); ++index) {
        values_[operation.outputs[index]] = std::move(results[index]);
      }
    }

    c10::InferenceMode no_gradients_;
    int usual_threads_ = at::get_num_threads();
    const TorchInterpreter& owner_;
    std::int64_t batch_;
    std::vector<IValue> values_;
  };

  const Graph& graph_;
  std::map<std::string, at::Tensor> weights_;
  std::vector<std::optional<c10::OperatorHandle>> handles_;  // By operation. None for a size.
  std::vector<int> last_reader_;                             // By value.
};

}  // namespace
}  // namespace elf

elf::Interpreter* elf_new_interpreter(const elf::Graph& graph, const elf::Weights& weights,
                                      std::span<const int> operations) {
  return new elf::TorchInterpreter(graph, weights, operations);
}
