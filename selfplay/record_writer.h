#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <string>

#include "elf_core/file.h"
#include "selfplay/episode.h"
#include "selfplay/transcript.h"

namespace elf {

// Writes episodes as JSON Lines in the order of their numbers, from 0, so that the file does not
// depend on which thread finished first. Thread-safe.
class RecordWriter {
 public:
  static constexpr int kVersion = 1;

  // Throws if `path` already holds something.
  RecordWriter(const GameType& type, const std::filesystem::path& path);

  void add(const Episode& episode, const std::vector<std::string>& players = {});
  void add(const Transcript& transcript);
  // Writes the games that still wait for an earlier one, which a stopped run will never finish.
  void finish();

 private:
  void add_line(std::int64_t number, std::string line);

  std::string game_;
  int players_;
  std::vector<std::string> move_names_;

  std::mutex mutex_;
  OutputFile file_;
  std::map<std::int64_t, std::string> waiting_;
  std::int64_t next_number_ = 0;
};

}  // namespace elf
