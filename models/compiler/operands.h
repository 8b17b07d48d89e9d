#pragma once

#include <map>
#include <string>

#include "elf_core/error.h"
#include "models/compiler/builder.h"
#include "models/graph.h"
#include "models/model_file.h"

namespace elf {

// One operation's arguments, by type, with shapes at a batch of 1. Each accessor throws the reason
// for a refusal.
class Operands {
 public:
  using Name = const std::string&;

  Operands(const Graph& graph, const Graph::Operation& operation, const Weights& weights,
           Builder& builder)
      : build(builder), graph_(graph), operation_(operation), weights_(weights) {}

  template <class T>
  const T* find(Name name) const {
    const auto found = operation_.arguments.find(name);
    if (found == operation_.arguments.end() || found->second.is_list) return nullptr;
    return std::get_if<T>(found->second.items.data());
  }
  bool is_none(Name name) const;
  bool flag(Name name) const;  // False if it is absent.
  bool is_word(Name name, std::string_view word) const;
  double number(Name name) const;
  double number_or(Name name, double fallback) const {
    return is_none(name) ? fallback : number(name);
  }
  std::int64_t integer(Name name) const;
  Shape integers(Name name) const;  // Empty if it is absent.

  // A value of the builder, which may stand for a weight or a number.
  int tensor(Name name) const { return tensor_of(item(name)); }
  std::vector<int> tensors(Name name) const;
  bool is_constant(Name name) const { return find<Graph::ValueRef>(name) == nullptr; }
  Constant constant(Name name) const;
  // A weight that must have so many elements, as a constant of that shape.
  Constant constant_as(Name name, const Shape& shape) const;
  const Tensor& weight(Name name, DType dtype = DType::kFloat32) const {
    return weight_of(item(name), dtype);
  }
  std::vector<Tensor> weights(Name name) const;

  const Value& value(Name name) const;
  const Value& result(std::size_t index = 0) const {
    return graph_.values[operation_.outputs.at(index)];
  }
  std::size_t results() const { return operation_.outputs.size(); }
  Shape result_shape() const { return result().shape_at(1); }

  // An axis of `of`, counted from 0, which must not be the one that holds the batch.
  static int row_axis(std::int64_t axis, const Value& of);
  // Its axes from `first` on, which is negative if counted from the end, must not hold the batch.
  static void require_batch_before(int first, const Value& of);

  Builder& build;

 private:
  const Graph::Item& item(Name name) const;
  const std::vector<Graph::Item>& items(Name name) const;
  const Tensor& weight_of(const Graph::Item& item, std::optional<DType> dtype) const;
  Constant constant_of(const Graph::Item& item) const;
  int tensor_of(const Graph::Item& item) const;

  const Graph& graph_;
  const Graph::Operation& operation_;
  const Weights& weights_;
};

// Writes an operation's steps, and returns its first results or all of them.
using Lowering = std::vector<int> (*)(const Operands&);
using Lowerings = std::map<std::string, Lowering>;

// By operator, without "aten." and ".default".
Lowerings layer_lowerings();
Lowerings pooling_lowerings();
Lowerings elementwise_lowerings();
Lowerings recurrent_lowerings();
// These only move elements, so their results may be of any dtype that a float holds exactly.
Lowerings view_lowerings();

}  // namespace elf
