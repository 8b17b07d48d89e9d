#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "models/value.h"

namespace elf {

// A network as a list of operations in an order in which they can run. Each value is defined once.
struct Graph {
  // At a batch of 1: in one value, and in all together.
  static constexpr std::int64_t kMaxElements = 1 << 26;
  static constexpr std::int64_t kMaxTotalElements = 1 << 30;
  static constexpr int kMaxAxes = 16;

  struct ValueRef {
    int index;
  };
  struct WeightRef {
    std::string name;
  };
  struct BatchSize {};
  using Item = std::variant<std::monostate, bool, std::int64_t, double, std::string, DType,
                            ValueRef, WeightRef, BatchSize>;
  struct Argument {
    std::vector<Item> items;
    bool is_list = false;  // Otherwise it has one item.
  };

  struct Operation {
    // The values among the arguments.
    std::vector<int> inputs() const;
    // Null unless the argument is one stored weight.
    const std::string* weight_name(const std::string& argument) const;

    std::string op;                             // "aten.conv2d.default"
    std::string module;                         // "tower.0.first"
    std::map<std::string, Argument> arguments;  // By their names in the operator's schema.
    std::vector<int> outputs;
  };

  // An input or an output.
  struct End {
    std::string key;  // Empty unless it is in a dict.
    int value;
  };

  static Graph parse(std::string_view json);

  const std::string& name_of(int operation) const {
    return values[operations[operation].outputs[0]].name;
  }
  std::span<const Value> input_values() const { return {values.data(), inputs.size()}; }
  std::vector<int> output_values() const;
  // By value, whether the outputs depend on it.
  std::vector<bool> needed_values() const;
  // The operations that they depend on.
  std::vector<int> needed_operations() const;

  std::vector<Value> values;  // The inputs come first.
  std::vector<End> inputs;
  std::vector<Operation> operations;
  std::vector<End> outputs;
};

}  // namespace elf
