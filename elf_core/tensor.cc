#include "elf_core/tensor.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <new>

#include "elf_core/error.h"
#include "elf_core/text.h"

namespace elf {
namespace {

constexpr std::array<std::string_view, 6> kDTypeNames = {"bool",  "uint8",   "int32",
                                                         "int64", "float32", "float64"};
constexpr std::align_val_t kCacheLine{64};

}  // namespace

std::string_view dtype_name(DType dtype) { return kDTypeNames.at(static_cast<int>(dtype)); }

DType parse_dtype(std::string_view name) {
  const auto* found = std::ranges::find(kDTypeNames, name);
  require(found != kDTypeNames.end(), "unsupported dtype '{}' (supported: {})", name,
          comma_list(kDTypeNames));
  return static_cast<DType>(found - kDTypeNames.begin());
}

std::int64_t element_count(std::span<const std::int64_t> shape) {
  constexpr std::int64_t kLimit = std::int64_t{1} << 40;
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count) || count > kLimit) {
      fail("shape {} is negative or has more than 2^40 elements", shape_text(shape));
    }
  }
  return count;
}

std::string shape_text(std::span<const std::int64_t> shape) {
  return fmt::format("[{}]", comma_list(shape));
}

std::shared_ptr<std::byte> allocate_aligned(std::size_t bytes) {
  return {static_cast<std::byte*>(::operator new(bytes, kCacheLine)),
          [](std::byte* memory) { ::operator delete(memory, kCacheLine); }};
}

void require_memory(std::string_view what, double bytes) {
  const double installed = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * getpagesize();
  require(bytes <= installed, "{} would take {:.0f} GB, and this machine has {:.0f} GB", what,
          bytes / 1e9, installed / 1e9);
}

Tensor Tensor::empty(DType dtype, Shape shape, const Allocator& allocator) {
  Tensor tensor{dtype, std::move(shape), nullptr};
  tensor.memory = allocator(tensor.bytes());
  return tensor;
}

Tensor Tensor::zeros(DType dtype, Shape shape, const Allocator& allocator) {
  Tensor tensor = empty(dtype, std::move(shape), allocator);
  std::memset(tensor.memory.get(), 0, tensor.bytes());
  return tensor;
}

Tensor Tensor::first_rows(std::int64_t rows) const {
  Tensor view = *this;
  view.shape.at(0) = rows;
  return view;
}

Tensor Tensor::converted(DType to) const {
  Tensor result = empty(to, shape);
  result.channels_last = channels_last;
  visit_dtype(dtype, [&]<class From>(From) {
    visit_dtype(to, [&]<class To>(To) { std::copy_n(data<From>(), size(), result.data<To>()); });
  });
  return result;
}

}  // namespace elf
