#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "games/go/record.h"
#include "selfplay/replay_buffer.h"

namespace elf {

// The games in a folder of SGF files, one file at a time, in a new order on each pass.
class SgfStream {
 public:
  // Throws if the folder has none.
  SgfStream(const GameType& type, const std::filesystem::path& folder, std::uint64_t seed);

  // Passes over so many files, as if they had been read.
  void skip(std::int64_t files) { files_read_ += files; }

  // Adds the positions of one game, or gets through one file that has none. On the first pass,
  // returns why a file is left out. Throws after a whole pass without a position.
  std::string feed(ReplayBuffer& replay);

  std::int64_t files() const { return std::ssize(paths_); }
  std::int64_t files_read() const { return files_read_; }

 private:
  void read_file();

  std::unique_ptr<TurnGame> game_;
  std::filesystem::path folder_;
  std::uint64_t seed_;
  std::int64_t files_read_ = 0;
  std::int64_t barren_files_ = 0;  // In a row.
  std::vector<std::string> paths_;
  std::int64_t shuffled_pass_ = -1;
  std::vector<go::Record> waiting_;
};

}  // namespace elf
