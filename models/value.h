#pragma once

#include <optional>
#include <span>
#include <string>

#include "elf_core/tensor.h"

namespace elf {

// What is known of a tensor before it exists or, without a dtype, of something that only LibTorch
// handles, such as a size.
struct Value {
  // A size of -k is k times the batch.
  static constexpr std::int64_t kBatch = -1;
  static constexpr std::int64_t kVaries = std::numeric_limits<std::int64_t>::min();

  // Whether it is a tensor whose sizes are constants, but for at most one that holds the batch.
  bool is_known() const;
  int batch_axis() const;  // -1 if it has none.
  bool is_batched() const { return is_known() && batch_axis() >= 0; }
  // Whether it is [batch, constants...].
  bool has_rows_first() const { return is_batched() && shape[0] == kBatch; }

  Shape shape_at(std::int64_t rows) const;
  std::int64_t row_size() const;  // Its elements at a batch of 1.
  // In row-major order it is [pieces][batch][row_size / pieces].
  std::int64_t pieces() const;

  std::string text() const;  // "float32 [batch, 3]"
  // Throws unless a tensor fits, with a batch of `rows`.
  void check(DType given, std::span<const std::int64_t> sizes, std::int64_t rows) const;

  std::string name;
  std::optional<DType> dtype;
  Shape shape;
  std::int64_t outer = 1;  // The batch axis is [outer][batch][rest].
};

// The batch on which the tensors agree: 1 if none has one. Throws unless each fits its value.
std::int64_t batch_of(std::span<const Value> values, std::span<const Tensor> tensors);

// Borrowed memory that holds some rows of a Value, with room for `capacity` of them.
struct Rows {
  static Rows of(const Tensor& tensor, std::int64_t capacity) {
    return {tensor.memory.get(), tensor.dtype, capacity, tensor.channels_last};
  }

  void* data = nullptr;  // Null for an output that is not wanted.
  DType dtype = DType::kFloat32;
  std::int64_t capacity = 0;
  bool channels_last = false;  // Only with the rows first.
};

// Copies the first rows of a batched value between two places with one dtype and order.
void copy_rows(const Value& value, const Rows& from, const Rows& to, std::int64_t rows);

}  // namespace elf
