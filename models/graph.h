#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "elf_core/tensor.h"

namespace elf {

// A network as a list of operations in the order in which they run. Each value is defined once.
struct Graph {
  // Sizes in a shape that are not constants.
  static constexpr std::int64_t kBatch = -1;
  static constexpr std::int64_t kVaries = -2;

  // A tensor or, without a dtype, something that only LibTorch handles, such as a size.
  struct Value {
    std::string name;
    std::optional<DType> dtype;
    Shape shape;

    // Whether it is [batch, constants...].
    bool is_batched() const;
    Shape row_shape() const { return {shape.begin() + 1, shape.end()}; }
    // Throws unless `tensor` fits, with a batch of `rows`.
    void check(const Tensor& tensor, std::int64_t rows) const;
  };

  struct ValueRef {
    int index;
  };
  struct WeightRef {
    std::string name;
  };
  struct BatchSize {};
  using Item = std::variant<std::monostate, bool, std::int64_t, double, std::string, DType,
                            ValueRef, WeightRef, BatchSize>;
  using Argument = std::variant<Item, std::vector<Item>>;

  struct Operation {
    std::string op;                             // "aten.conv2d.default"
    std::map<std::string, Argument> arguments;  // By their names in the operator's schema.
    std::vector<int> inputs;                    // The values among the arguments.
    std::vector<int> outputs;
  };

  struct Output {
    std::string name;  // Empty unless the network returns a dict.
    int value;
  };

  static Graph parse(std::string_view json);

  std::vector<Value> values;  // The inputs come first.
  int inputs = 0;
  std::vector<Operation> operations;
  std::vector<Output> outputs;
  std::string returns;  // "tensor", "tuple" or "dict".
};

}  // namespace elf
