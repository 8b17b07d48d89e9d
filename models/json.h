#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "elf_core/error.h"

namespace elf {

using Json = nlohmann::json;

// Parses text from a model file. Deep nesting is refused, since walking it would use up the stack.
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
