#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <string>

#include "elf_core/file.h"
#include "elf_core/notation.h"
#include "selfplay/episode.h"

namespace elf {

// Writes episodes as JSON Lines in the order of their numbers, from 0, so that the file does not
// depend on which thread finished first. Thread-safe.
class RecordWriter {
 public:
  static constexpr int kVersion = 1;

  // Throws if `path` already holds something.
  RecordWriter(const GameType& type, const std::filesystem::path& path);

  void add(const Episode& episode);
  // Writes the games that still wait for an earlier one, which a stopped run will never finish.
  void finish();

 private:
  std::string line_for(const Episode& episode) const;

  std::string game_;
  int players_;
  Notation notation_;

  std::mutex mutex_;
  OutputFile file_;
  std::map<std::int64_t, std::string> waiting_;
  std::int64_t next_number_ = 0;
};

}  // namespace elf
