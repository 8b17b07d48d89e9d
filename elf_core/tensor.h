#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace elf {

enum class DType : std::uint8_t { kBool, kUint8, kInt32, kInt64, kFloat32, kFloat64 };

// Names are NumPy's: "uint8", "float32".
std::string_view dtype_name(DType dtype);
DType parse_dtype(std::string_view name);

// Calls `visitor` with a zero of the C++ type that stores `dtype`.
template <class Visitor>
decltype(auto) visit_dtype(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    case DType::kBool:
    case DType::kUint8:
      return visitor(std::uint8_t{});
    case DType::kInt32:
      return visitor(std::int32_t{});
    case DType::kInt64:
      return visitor(std::int64_t{});
    case DType::kFloat64:
      return visitor(double{});
    default:
      return visitor(float{});
  }
}

// The inverse, in which bool is kUint8.
template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, float>) return DType::kFloat32;
  if constexpr (std::is_same_v<T, double>) return DType::kFloat64;
  static_assert(std::is_arithmetic_v<T> && sizeof(T) != 2 && sizeof(T) <= 8, "no such dtype");
  return sizeof(T) == 1 ? DType::kUint8 : sizeof(T) == 4 ? DType::kInt32 : DType::kInt64;
}

inline std::size_t dtype_size(DType dtype) {
  return visit_dtype(dtype, [](auto zero) { return sizeof(zero); });
}

using Shape = std::vector<std::int64_t>;

// Throws on a negative size, and on a product above 2^40.
std::int64_t element_count(std::span<const std::int64_t> shape);
std::string shape_text(std::span<const std::int64_t> shape);

// Returns uninitialised memory on a cache-line boundary. A GPU's allocator pins it.
using Allocator = std::function<std::shared_ptr<std::byte>(std::size_t bytes)>;
std::shared_ptr<std::byte> allocate_aligned(std::size_t bytes);
// Throws if `bytes` is more than the machine has, before the system would kill the process for it.
void require_memory(std::string_view what, double bytes);

// A dense array. Copies share the memory.
struct Tensor {
  DType dtype = DType::kFloat32;
  Shape shape;
  std::shared_ptr<std::byte> memory;
  bool channels_last = false;  // Axis 1 varies fastest in memory. Otherwise the order is row-major.

  static Tensor empty(DType dtype, Shape shape, const Allocator& allocator = allocate_aligned);
  static Tensor zeros(DType dtype, Shape shape, const Allocator& allocator = allocate_aligned);

  std::int64_t size() const { return element_count(shape); }
  std::size_t bytes() const { return size() * dtype_size(dtype); }
  template <class T>
  T* data() const {
    return reinterpret_cast<T*>(memory.get());
  }

  Tensor first_rows(std::int64_t rows) const;  // A view.
  Tensor converted(DType to) const;            // A copy.
};

// One named tensor of a row, without the batch axis.
struct TensorSpec {
  std::string name;
  DType dtype = DType::kFloat32;
  Shape shape{};
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

}  // namespace elf
