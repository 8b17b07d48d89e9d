#include "models/value.h"

#include <algorithm>
#include <cstring>

#include "elf_core/error.h"
#include "elf_core/text.h"

namespace elf {

bool Value::is_known() const {
  return dtype && std::ranges::count(shape, kVaries) == 0 &&
         std::ranges::count_if(shape, [](std::int64_t size) { return size < 0; }) <= 1;
}

int Value::batch_axis() const {
  const auto found =
      std::ranges::find_if(shape, [](auto size) { return size < 0 && size != kVaries; });
  return found == shape.end() ? -1 : static_cast<int>(found - shape.begin());
}

Shape Value::shape_at(std::int64_t rows) const {
  Shape sizes = shape;
  for (std::int64_t& size : sizes) {
    if (size < 0) size = size == kVaries ? 1 : -size * rows;
  }
  return sizes;
}

std::int64_t Value::row_size() const {
  std::int64_t count = 1;
  for (const std::int64_t size : shape) count *= size == kVaries ? 1 : std::abs(size);
  return count;
}

std::int64_t Value::pieces() const {
  return outer * element_count(std::span(shape).first(std::max(batch_axis(), 0)));
}

std::string Value::text() const {
  if (!dtype) return "no tensor";
  std::vector<std::string> sizes;
  for (const std::int64_t size : shape) {
    if (size == kVaries || size == kBatch) {
      sizes.emplace_back(size == kBatch ? "batch" : "any");
    } else {
      sizes.push_back(size < 0 ? fmt::format("{} × batch", -size) : std::to_string(size));
    }
  }
  return fmt::format("{} [{}]", dtype_name(*dtype), comma_list(sizes));
}

void Value::check(DType given, std::span<const std::int64_t> sizes, std::int64_t rows) const {
  const bool fits = std::ranges::equal(shape, sizes, [rows](auto wanted, auto size) {
    return wanted == kVaries || size == (wanted < 0 ? -wanted * rows : wanted);
  });
  if (!fits || dtype != given) {
    fail("'{}' must be {}, not {} {}", name, text(), dtype_name(given), shape_text(sizes));
  }
}

std::int64_t batch_of(std::span<const Value> values, std::span<const Tensor> tensors) {
  require(values.size() == tensors.size(), "the model takes {} input(s), not {}", values.size(),
          tensors.size());
  const Value* first = nullptr;
  std::int64_t batch = 1;
  for (std::size_t index = 0; index < values.size(); ++index) {
    const Value& value = values[index];
    const Shape& shape = tensors[index].shape;
    const int axis = value.batch_axis();
    const std::int64_t rows = axis >= 0 && axis < std::ssize(shape) ? shape[axis] : 0;
    value.check(tensors[index].dtype, shape, rows);
    if (axis < 0) continue;
    if (first == nullptr) std::tie(first, batch) = std::pair(&value, rows);
    require(rows == batch, "'{}' has a batch of {}, but '{}' has one of {}", value.name, rows,
            first->name, batch);
  }
  return batch;
}

void copy_rows(const Value& value, const Rows& from, const Rows& to, std::int64_t rows) {
  if (value.row_size() == 0 || rows == 0) return;
  const std::size_t bytes = value.row_size() / value.pieces() * dtype_size(from.dtype);
  for (std::int64_t piece = 0; piece < value.pieces(); ++piece) {
    std::memcpy(static_cast<std::byte*>(to.data) + piece * to.capacity * bytes,
                static_cast<std::byte*>(from.data) + piece * from.capacity * bytes, rows * bytes);
  }
}

}  // namespace elf
