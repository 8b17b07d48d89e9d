#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace elf {

// The one exception type. Its text is a single line that names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

// The arguments are evaluated even when the condition holds: keep them cheap on hot paths.
template <class... Args>
void require(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) [[unlikely]] {
    fail(format, std::forward<Args>(args)...);
  }
}

// NaN is outside every range.
template <class T>
void require_range(std::string_view name, T value, std::type_identity_t<T> low,
                   std::type_identity_t<T> high) {
  require(value >= low && value <= high, "{} must be from {} to {}, not {}", name, low, high,
          value);
}

}  // namespace elf
