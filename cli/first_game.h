#pragma once

#include "elf_core/error.h"
#include "games/go/sgf.h"

namespace elf::cli {

// Of an SGF file. The others are not parsed, so neither their number nor their faults matter.
inline go::Record read_first_game(const std::filesystem::path& path) {
  const std::string text = go::read_sgf_text(path);
  try {
    return go::parse_sgf_game(text, 0);
  } catch (const Error& error) {
    fail("{}:{}", path.string(), error.what());
  }
}

}  // namespace elf::cli
