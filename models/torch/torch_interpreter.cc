#include <ATen/Parallel.h>
#include <ATen/ScalarOps.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/result_type.h>
#include <c10/core/InferenceMode.h>
#include <omp.h>

#include <array>

#include "elf_core/error.h"
#include "models/interpreter.h"
#include "models/torch/allocation_limit.h"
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

DType dtype_of(const at::Tensor& tensor) {
  const auto* type = std::ranges::find(kScalarTypes, tensor.scalar_type());
  if (type == kScalarTypes.end())
    fail("the dtype {} is not supported", c10::toString(tensor.scalar_type()));
  return static_cast<DType>(type - kScalarTypes.begin());
}

Tensor from_torch(at::Tensor tensor, Interpreter::Order order, bool rows_first) {
  const bool any = order == Interpreter::Order::kAny;
  const bool channels_last = any && rows_first && !tensor.is_contiguous() && tensor.dim() == 4 &&
                             tensor.is_contiguous(at::MemoryFormat::ChannelsLast);
  // Memory that LibTorch did not allocate is a weight's or an input's.
  const bool borrowed = tensor.storage().allocator() == nullptr;
  if (!channels_last && (!tensor.is_contiguous() || (borrowed && !any))) {
    tensor = tensor.clone(at::MemoryFormat::Contiguous);
  }
  return {dtype_of(tensor),
          tensor.sizes().vec(),
          {std::make_shared<at::Tensor>(tensor), static_cast<std::byte*>(tensor.data_ptr())},
          channels_last};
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

// LibTorch takes any integer for one of its enums, and indexes its tables with it.
void check_enum(const c10::Argument& parameter, const Graph::Argument& argument) {
  c10::TypePtr type = parameter.real_type();
  if (const auto optional = type->cast<c10::OptionalType>()) type = optional->getElementType();
  const auto all_are = [&]<class T>(T) {
    return std::ranges::all_of(argument.items,
                               [](const auto& item) { return std::holds_alternative<T>(item); });
  };
  if (all_are(std::monostate{})) return;
  require(type->kind() != c10::TypeKind::ScalarTypeType || all_are(DType{}), "'{}' must be a dtype",
          parameter.name());
  require(
      type->kind() != c10::TypeKind::LayoutType && type->kind() != c10::TypeKind::MemoryFormatType,
      "a graph cannot choose a '{}'", parameter.name());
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
  require(is_pure_operator(name), "it is not on the list of pure tensor operators");
  const std::string overload = op.substr(dot + 1);
  name.replace(name.find('.'), 1, "::");
  auto handle =
      c10::Dispatcher::singleton().findSchema({name, overload == "default" ? "" : overload});
  require(handle && !handle->schema().is_mutable(), "LibTorch has no pure operator {}", op);
  return handle;
}

// The processor traps on this one quotient.
void check_quotient(const torch::jit::Stack& stack) {
  const at::Tensor a = coerce(stack[0], c10::TensorType::get()).toTensor();
  const at::Tensor b = coerce(stack[1], c10::TensorType::get()).toTensor();
  const at::ScalarType type = at::result_type(a, b);
  if (type != at::kInt && type != at::kLong) return;
  const std::int64_t lowest = type == at::kInt ? INT32_MIN : INT64_MIN;
  require(!a.to(type).eq(lowest).logical_and(b.to(type).eq(-1)).any().item<bool>(),
          "{} / -1 overflows", lowest);
}

void check_lstm(const torch::jit::Stack& stack) {
  const at::Tensor& input = stack[0].toTensor();
  const std::vector<at::Tensor> state = stack[1].toTensorVector();
  // With projections, LibTorch makes it of operators that check.
  if (state.size() != 2 || state[0].size(2) != state[1].size(2)) return;
  const std::vector<at::Tensor> weights = stack[2].toTensorVector();
  const std::int64_t each = stack[3].toBool() ? 4 : 2;
  const std::int64_t directions = stack[7].toBool() ? 2 : 1;
  const std::int64_t cells = std::ssize(weights) / each;
  const std::int64_t size = state[0].size(2);
  const Shape shape = {cells, input.size(stack[8].toBool() ? 0 : 1), size};
  bool fits = input.dim() == 3 && std::ssize(weights) % (each * directions) == 0 &&
              stack[4].toInt() == cells / directions && state[0].sizes() == shape &&
              state[1].sizes() == shape;
  for (std::int64_t n = 0; fits && n < std::ssize(weights); ++n) {
    Shape wanted = {4 * size};
    if (n % each == 0) wanted.push_back(n / each < directions ? input.size(2) : directions * size);
    if (n % each == 1) wanted.push_back(size);
    fits = weights[n].sizes() == wanted;
  }
  require(fits, "its weights or its state do not fit its input");
}

// These operators trust their callers.
void check_unchecked(std::string_view op, const torch::jit::Stack& stack) {
  if (op == "aten.div.Tensor_mode" || op == "aten.div.Scalar_mode") check_quotient(stack);
  if (op == "aten.lstm.input") check_lstm(stack);
  const auto size = [&](int argument, std::int64_t axis) {
    return stack[argument].toTensor().size(axis);
  };
  if (op.starts_with("aten._weight_norm.")) {
    const std::int64_t axis = stack[2].toInt();
    require(stack[1].toTensor().numel() == (axis < 0 ? 1 : size(0, axis)),
            "its gain does not fit its weight");
  }
  if (!op.starts_with("aten._native_batch_norm")) return;
  for (int argument = 1; argument <= 4; ++argument) {
    require(stack[argument].isNone() ||
                stack[argument].toTensor().sizes() == at::IntArrayRef{size(0, 1)},
            "its statistics do not fit its input");
  }
}

// What stands for an item of an argument.
class Resolver {
 public:
  Resolver(const std::map<std::string, at::Tensor>& weights, std::span<const IValue> values,
           std::int64_t batch)
      : weights_(weights), values_(values), batch_(batch) {}

  IValue operator()(const Graph::Argument& argument) const {
    if (!argument.is_list) return std::visit(*this, argument.items[0]);
    c10::impl::GenericList list(c10::AnyType::get());
    for (const Graph::Item& item : argument.items) list.push_back(std::visit(*this, item));
    return list;
  }
  IValue operator()(const std::monostate& /*none*/) const { return {}; }
  IValue operator()(const DType& dtype) const { return scalar_type(dtype); }
  IValue operator()(const Graph::ValueRef& value) const { return values_[value.index]; }
  IValue operator()(const Graph::BatchSize& /*batch*/) const { return batch_; }
  IValue operator()(const Graph::WeightRef& weight) const {
    const auto found = weights_.find(weight.name);
    require(found != weights_.end(), "the weight '{}' is missing", weight.name);
    return found->second;
  }
  template <class Literal>
  IValue operator()(const Literal& literal) const {
    return literal;
  }

 private:
  const std::map<std::string, at::Tensor>& weights_;
  std::span<const IValue> values_;
  std::int64_t batch_;
};

// An operation, with all that does not change between calls made ready.
struct Call {
  struct Slot {
    std::size_t position;
    const Graph::Argument* argument;
    c10::TypePtr type;
  };

  Call(const Graph::Operation& operation, const Resolver& constants)
      : handle(find_operator(operation.op)) {
    const std::vector<c10::Argument> sizes = {c10::Argument("a", c10::IntType::get()),
                                              c10::Argument("b", c10::IntType::get())};
    for (const c10::Argument& parameter : handle ? handle->schema().arguments() : sizes) {
      const auto found = operation.arguments.find(parameter.name());
      const auto varies = [](const Graph::Item& item) {
        return std::holds_alternative<Graph::ValueRef>(item) ||
               std::holds_alternative<Graph::BatchSize>(item);
      };
      stack.push_back(parameter.default_value().value_or(IValue()));
      if (found == operation.arguments.end()) continue;
      check_enum(parameter, found->second);
      if (std::ranges::any_of(found->second.items, varies)) {
        slots.push_back({stack.size() - 1, &found->second, parameter.type()});
      } else {
        stack.back() = coerce(constants(found->second), parameter.type());
      }
    }
  }

  std::optional<c10::OperatorHandle> handle;  // None for a size.
  torch::jit::Stack stack;
  std::vector<Slot> slots;
  std::vector<int> frees;  // The values that it is the last to read.
};

template <class Body>
void naming_failures(const Graph::Operation& operation, const Body& body) {
  try {
    body();
  } catch (const std::exception& error) {
    const std::string_view text = error.what();
    fail("{} failed: {}", operation.op, text.substr(0, text.find('\n')));
  }
}

class TorchInterpreter final : public Interpreter {
 public:
  TorchInterpreter(const Graph& graph, const Weights& weights, std::span<const int> operations,
                   std::span<const int> kept)
      : graph_(graph) {
    const c10::InferenceMode no_gradients;
    for (const auto& [name, tensor] : weights) weights_.emplace(name, to_torch(tensor));
    std::map<int, int> last_reader;
    for (const int index : operations) {
      const Graph::Operation& operation = graph.operations[index];
      naming_failures(operation,
                      [&] { calls_.try_emplace(index, operation, Resolver(weights_, {}, 0)); });
      for (const int value : operation.inputs()) last_reader[value] = index;
    }
    for (const int value : kept) last_reader.erase(value);
    for (const auto& [value, index] : last_reader) calls_.at(index).frees.push_back(value);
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

    Tensor get(int value, Order order) override {
      const Value& declared = owner_.graph_.values[value];
      require(values_[value].isTensor(), "'{}' is not a tensor", declared.name);
      return from_torch(values_[value].toTensor(), order, declared.has_rows_first());
    }

    void run(std::span<const int> operations) override {
      const AllocationLimit limit(for_batch(Graph::kMaxElements) * sizeof(double));
      for (const int index : operations) {
        const Graph::Operation& operation = owner_.graph_.operations[index];
        const Call& call = owner_.calls_.at(index);
        naming_failures(operation, [&] { store(operation, invoke(operation, call)); });
        for (const int value : call.frees) values_[value] = IValue();
      }
    }

   private:
    std::int64_t for_batch(std::int64_t per_row) const {
      return per_row * std::max<std::int64_t>(batch_, 1);
    }

    torch::jit::Stack invoke(const Graph::Operation& operation, const Call& call) const {
      torch::jit::Stack stack = call.stack;
      const Resolver resolve(owner_.weights_, values_, batch_);
      for (const auto& [position, argument, type] : call.slots)
        stack[position] = coerce(resolve(*argument), type);
      if (!call.handle) return {compute_size(operation.op, stack[0].toInt(), stack[1].toInt())};
      check_unchecked(operation.op, stack);
      call.handle->callBoxed(stack);
      return stack;
    }

    // A list of tensors is spread over the operation's outputs.
    void store(const Graph::Operation& operation, torch::jit::Stack results) {
      if (results.size() == 1 && results[0].isList()) results = results[0].toListRef().vec();
      require(results.size() == operation.outputs.size(), "it has {} results, not {}",
              results.size(), operation.outputs.size());
      for (std::size_t index = 0; index < results.size(); ++index) {
        const Value& declared = owner_.graph_.values[operation.outputs[index]];
        if (results[index].isTensor()) {
          const at::Tensor& tensor = results[index].toTensor();
          declared.check(dtype_of(tensor), tensor.sizes(), batch_);
          // The graph's own check cannot count the sizes that vary.
          require(tensor.numel() <= for_batch(Graph::kMaxElements),
                  "'{}' has more than {} elements a row", declared.name, Graph::kMaxElements);
          elements_ += tensor.numel();
          require(elements_ <= for_batch(Graph::kMaxTotalElements),
                  "the values have more than {} elements a row in all", Graph::kMaxTotalElements);
        }
        values_[operation.outputs[index]] = std::move(results[index]);
      }
    }

    c10::InferenceMode no_gradients_;
    int usual_threads_ = at::get_num_threads();
    const TorchInterpreter& owner_;
    std::int64_t batch_;
    std::vector<IValue> values_;
    std::int64_t elements_ = 0;  // Of all the results so far.
  };

  const Graph& graph_;
  std::map<std::string, at::Tensor> weights_;
  std::map<int, Call> calls_;  // By operation.
};

}  // namespace
}  // namespace elf

elf::Interpreter* elf_new_interpreter(const elf::Graph& graph, const elf::Weights& weights,
                                      std::span<const int> operations, std::span<const int> kept) {
  return new elf::TorchInterpreter(graph, weights, operations, kept);
}
