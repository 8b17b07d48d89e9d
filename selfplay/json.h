#pragma once

#include <nlohmann/json.hpp>
#include <string_view>
#include <utility>

#include "elf_core/error.h"

namespace elf {

template <class T, class = void>
struct ExactSerializer : nlohmann::adl_serializer<T> {};

// By default, any number would be cast to the integer that is asked for.
template <std::integral T>
  requires(!std::same_as<T, bool> && !std::same_as<T, char>)
struct ExactSerializer<T> : nlohmann::adl_serializer<T> {
  template <class Source>
  static void from_json(const Source& json, T& value) {
    const auto take = [&](const auto* number) {
      if (number == nullptr || !std::in_range<T>(*number)) return false;
      value = static_cast<T>(*number);
      return true;
    };
    if (json.is_number_unsigned() ? take(json.template get_ptr<const std::uint64_t*>())
                                  : take(json.template get_ptr<const std::int64_t*>())) {
      return;
    }
    fail("{:.40} is not a whole number from {} to {}, in plain digits", json.dump(),
         std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
  }
};

// For reading files.
using Json = nlohmann::basic_json<std::map, std::vector, std::string, bool, std::int64_t,
                                  std::uint64_t, double, std::allocator, ExactSerializer>;

// Deep nesting is refused, since walking it would use up the stack.
inline Json parse_json(std::string_view text) {
  constexpr int kMaxDepth = 16;
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\\') ++at;
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    depth += static_cast<int>(c == '[' || c == '{') - static_cast<int>(c == ']' || c == '}');
    require(depth <= kMaxDepth, "its JSON is nested more than {} deep", kMaxDepth);
  }
  return Json::parse(text);
}

}  // namespace elf
