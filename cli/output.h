#pragma once

#include <cstdio>
#include <nlohmann/json.hpp>
#include <string>

#include "elf_core/error.h"

namespace elf::cli {

using Json = nlohmann::ordered_json;

// Writes a line of the result to stdout at once.
inline void print_line(const std::string& line) {
  require(std::puts(line.c_str()) >= 0 && std::fflush(stdout) == 0, "cannot write to stdout");
}

}  // namespace elf::cli
