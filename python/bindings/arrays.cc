#include <algorithm>
#include <ranges>
#include <utility>

#include "elf_core/error.h"
#include "python/bindings/bindings.h"

namespace elf::python {
namespace {

// By kind and size, since asking NumPy for a dtype's name takes microseconds.
std::optional<DType> known_dtype(const py::array& array) {
  const py::dtype dtype = array.dtype();
  if (dtype.byteorder() == '>') return std::nullopt;
  const auto is = [&](char kind, int size) {
    return dtype.kind() == kind && dtype.itemsize() == size;
  };
  if (is('f', 4)) return DType::kFloat32;
  if (is('i', 8)) return DType::kInt64;
  if (is('i', 4)) return DType::kInt32;
  if (is('u', 1)) return DType::kUint8;
  if (is('b', 1)) return DType::kBool;
  if (is('f', 8)) return DType::kFloat64;
  return std::nullopt;
}

// Returns whether every number fits.
template <class From, class To>
bool convert(const From* from, std::int64_t count, To* to) {
  if constexpr (std::is_floating_point_v<To> || std::is_same_v<From, To>) {
    std::copy_n(from, count, to);
    return true;
  } else if constexpr (std::is_integral_v<From>) {
    // A number fits if its distance from the least has no bit above the range's.
    using Limits = std::numeric_limits<To>;
    std::uint64_t distances = 0;
    for (std::int64_t index = 0; index < count; ++index) {
      to[index] = static_cast<To>(from[index]);
      distances |= static_cast<std::uint64_t>(from[index]) - Limits::min();
    }
    return distances <= static_cast<std::uint64_t>(Limits::max()) - Limits::min();
  }
  return false;
}

}  // namespace

py::dtype numpy_dtype(DType dtype) {
  if (dtype == DType::kBool) return py::dtype::of<bool>();
  return visit_dtype(dtype, []<class T>(T) { return py::dtype::of<T>(); });
}

py::array view_of(const Tensor& tensor, Shape shape, Shape strides) {
  using Owner = std::shared_ptr<std::byte>;
  const py::capsule owner(new Owner(tensor.memory),
                          [](void* held) { delete static_cast<Owner*>(held); });
  return {numpy_dtype(tensor.dtype), std::move(shape), std::move(strides), tensor.memory.get(),
          owner};
}

Shape strides_of(DType dtype, const Shape& shape) {
  Shape strides(shape.size());
  auto stride = static_cast<std::int64_t>(dtype_size(dtype));
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) strides[axis] = stride;
  return strides;
}

py::array to_numpy(const Tensor& tensor) {
  return view_of(tensor, tensor.shape, strides_of(tensor.dtype, tensor.shape));
}

py::dict to_numpy(const Table& table) {
  py::dict arrays;
  for (std::size_t key = 0; key < table.specs().size(); ++key) {
    arrays[py::str(table.specs()[key].name)] = to_numpy(table.tensors()[key]);
  }
  return arrays;
}

Tensor borrow(const py::array& array) {
  require((array.flags() & py::array::c_style) != 0, "the array is not contiguous");
  const std::optional<DType> dtype = known_dtype(array);
  auto* data = static_cast<std::byte*>(const_cast<void*>(array.data()));
  return {dtype ? *dtype : parse_dtype(std::string(py::str(array.dtype()))),
          Shape(array.shape(), array.shape() + array.ndim()),
          std::shared_ptr<std::byte>(std::shared_ptr<void>(), data)};
}

Tensor copy_of(const py::array& array) {
  const py::array contiguous = py::array::ensure(array, py::array::c_style);
  const Tensor view = borrow(contiguous);
  return view.converted(view.dtype);
}

void copy_numbers(const py::handle& numbers, DType dtype, std::span<const std::int64_t> shape,
                  void* to) {
  const auto as_array = [&] {
    if (py::isinstance<py::array>(numbers)) {
      auto array = py::reinterpret_borrow<py::array>(numbers);
      if ((array.flags() & py::array::c_style) != 0) return array;
    } else if (!PyLong_Check(numbers.ptr()) && py::hasattr(numbers, "detach")) {
      return py::array::ensure(numbers.attr("numpy")(py::arg("force") = true), py::array::c_style);
    }
    return py::array::ensure(numbers, py::array::c_style);
  };
  py::array array = as_array();
  const char kind = array ? array.dtype().kind() : 'O';
  require(std::string_view("biuf").find(kind) != std::string_view::npos,
          "it is not an array of numbers");
  const std::span<const py::ssize_t> given(array.shape(), array.ndim());
  const auto above_one = std::views::filter([](std::int64_t size) { return size != 1; });
  if (!std::ranges::equal(given | above_one, shape | above_one)) {
    fail("its shape is {}, not {}", shape_text(given), shape_text(shape));
  }
  if (!known_dtype(array)) array = array.attr("astype")(kind == 'f' ? "float64" : "int64");
  const bool fits = visit_dtype(known_dtype(array).value_or(dtype), [&]<class From>(From) {
    return visit_dtype(dtype, [&]<class To>(To) {
      return convert(static_cast<const From*>(array.data()), array.size(), static_cast<To*>(to));
    });
  });
  require(fits, "it holds {} for {}",
          kind == 'f' ? "floats, which are unfit" : "a number that is too large",
          dtype_name(dtype));
}

FreshArrays::FreshArrays(const std::vector<TensorSpec>& specs, std::optional<std::int64_t> rows) {
  for (const TensorSpec& spec : specs) {
    Key& key = keys_.emplace_back(spec.name, spec.dtype, spec.shape);
    if (rows) key.shape.insert(key.shape.begin(), *rows);
    key.arrays.resize(2);
    columns_.push_back({nullptr, element_count(spec.shape) * dtype_size(spec.dtype)});
  }
}

Row FreshArrays::renew() {
  for (std::size_t index = 0; index < keys_.size(); ++index) {
    auto& [name, dtype, shape, arrays] = keys_[index];
    std::swap(arrays[0], arrays[1]);
    py::array& array = arrays[0];
    // A view of an array holds a reference to it. Its last owner may have changed it in place.
    if (array.ref_count() > 1 || !array.writeable() || known_dtype(array) != dtype ||
        !std::ranges::equal(std::span(array.shape(), array.ndim()), shape) ||
        (array.flags() & py::array::c_style) == 0) {
      array = py::array(numpy_dtype(dtype), shape);
    }
    columns_[index].data = static_cast<std::byte*>(array.mutable_data());
  }
  return {columns_.data(), 0};
}

py::object FreshArrays::result() const {
  if (keys_.size() == 1) return keys_[0].arrays[0];
  py::dict named;
  for (const Key& key : keys_) named[key.name] = key.arrays[0];
  return named;
}

}  // namespace elf::python
