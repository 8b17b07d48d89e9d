#pragma once

#include <cstdio>
#include <nlohmann/json.hpp>
#include <string>

#include "elf_core/error.h"

namespace elf::cli {

using Json = nlohmann::ordered_json;

// Writes to stdout at once.
inline void print_text(std::string_view text) {
  const bool written = std::fwrite(text.data(), 1, text.size(), stdout) == text.size();
  require(written && std::fflush(stdout) == 0, "cannot write to stdout");
}

inline void print_line(const std::string& line) { print_text(line + '\n'); }

// Paths, names and a plug-in's text need not be UTF-8.
inline std::string json_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace elf::cli
