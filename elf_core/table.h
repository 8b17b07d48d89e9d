#pragma once

#include <span>
#include <vector>

#include "elf_core/tensor.h"

namespace elf {

// A view of one row of a Table. A key is the index of a tensor in the table's specs.
class Row {
 public:
  struct Column {
    std::byte* data;
    std::size_t row_bytes;
  };

  Row(const Column* columns, std::size_t index) : columns_(columns), index_(index) {}

  // T is the tensor's element type, or std::byte.
  template <class T>
  std::span<T> get(std::size_t key = 0) const {
    const Column& column = columns_[key];
    return {reinterpret_cast<T*>(column.data + index_ * column.row_bytes),
            column.row_bytes / sizeof(T)};
  }

  // The same row, with keys counted from `first_key`.
  Row from(std::size_t first_key) const { return {columns_ + first_key, index_}; }
  // A later row of the same table.
  Row after(std::size_t rows) const { return {columns_, index_ + rows}; }

 private:
  const Column* columns_;
  std::size_t index_;
};

// The size of one row of these tensors. A double cannot overflow when it is multiplied further.
double row_bytes(std::span<const TensorSpec> specs);

std::vector<std::string> names_of(std::span<const TensorSpec> specs);

// Named tensors with a common first axis, allocated once and zeroed. Copies share the memory.
class Table {
 public:
  Table(std::vector<TensorSpec> specs, std::int64_t rows,
        const Allocator& allocator = allocate_aligned);

  const std::vector<TensorSpec>& specs() const { return specs_; }
  const std::vector<Tensor>& tensors() const { return tensors_; }
  std::int64_t rows() const { return rows_; }
  Row row(std::int64_t index) const { return {columns_.data(), static_cast<std::size_t>(index)}; }

  const Row::Column& column(std::size_t key) const { return columns_[key]; }
  // The first element of a row of one tensor.
  template <class T>
  T* data(std::size_t key, std::int64_t index = 0) const {
    return row(index).get<T>(key).data();
  }

  // Puts a tensor of the same shape in the place of one of these.
  void swap_tensor(std::size_t key, Tensor& other);
  // Copies this table's keys, which must also be the first keys of `source`.
  void set_row(std::int64_t index, Row source);
  // The other way, from `first_key` on.
  void get_row(std::int64_t index, Row target, std::size_t first_key = 0) const;
  void zero_rows(std::int64_t count);

 private:
  std::vector<TensorSpec> specs_;
  std::vector<Tensor> tensors_;
  std::vector<Row::Column> columns_;
  std::int64_t rows_;
};

}  // namespace elf
