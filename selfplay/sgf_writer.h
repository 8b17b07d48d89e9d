#pragma once

#include <filesystem>
#include <string>

#include "elf_core/registry.h"
#include "selfplay/episode.h"

namespace elf {

// Writes each game of Go into a folder, as NUMBER.sgf. Thread-safe.
class SgfWriter {
 public:
  // Throws if the folder already holds something.
  SgfWriter(GameType type, std::filesystem::path folder);

  void add(const Episode& episode, const std::string& black, const std::string& white) const;

 private:
  GameType type_;
  std::filesystem::path folder_;
};

}  // namespace elf
