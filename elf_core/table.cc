#include "elf_core/table.h"

#include <algorithm>
#include <cstring>

namespace elf {

double row_bytes(std::span<const TensorSpec> specs) {
  double bytes = 0;
  for (const TensorSpec& spec : specs) {
    bytes += static_cast<double>(element_count(spec.shape) * dtype_size(spec.dtype));
  }
  return bytes;
}

std::vector<std::string> names_of(std::span<const TensorSpec> specs) {
  std::vector<std::string> names(specs.size());
  std::ranges::transform(specs, names.begin(), &TensorSpec::name);
  return names;
}

Table::Table(std::vector<TensorSpec> specs, std::int64_t rows, const Allocator& allocator)
    : specs_(std::move(specs)), rows_(rows) {
  for (const TensorSpec& spec : specs_) {
    Shape shape = spec.shape;
    shape.insert(shape.begin(), rows);
    tensors_.push_back(Tensor::zeros(spec.dtype, std::move(shape), allocator));
    columns_.push_back(
        {tensors_.back().memory.get(), element_count(spec.shape) * dtype_size(spec.dtype)});
  }
}

void Table::swap_tensor(std::size_t key, Tensor& other) {
  std::swap(tensors_[key], other);
  columns_[key].data = tensors_[key].memory.get();
}

void Table::set_row(std::int64_t index, Row source) {
  for (std::size_t key = 0; key < columns_.size(); ++key) {
    const auto to = row(index).get<std::byte>(key);
    std::memcpy(to.data(), source.get<std::byte>(key).data(), to.size());
  }
}

void Table::get_row(std::int64_t index, Row target, std::size_t first_key) const {
  for (std::size_t key = first_key; key < columns_.size(); ++key) {
    const auto from = row(index).get<std::byte>(key);
    std::memcpy(target.get<std::byte>(key - first_key).data(), from.data(), from.size());
  }
}

void Table::zero_rows(std::int64_t count) {
  for (const Row::Column& column : columns_) std::memset(column.data, 0, count * column.row_bytes);
}

}  // namespace elf
