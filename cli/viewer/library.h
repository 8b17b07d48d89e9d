#pragma once

#include <filesystem>
#include <fstream>
#include <variant>

#include "games/go/record.h"
#include "selfplay/transcript.h"

namespace elf::cli::viewer {

using AnyRecord = std::variant<Transcript, go::Record>;

// The games of a record file, of an SGF file, or of all such files in a folder. It finds where they
// start a little at a time, and reads a game only when asked, so size does not delay the first.
class Library {
 public:
  explicit Library(const std::filesystem::path& path);

  // Goes on finding games, for about a fiftieth of a second.
  void find_more();
  bool complete() const { return scanned_file_ == files_.size(); }
  int size() const { return static_cast<int>(entries_.size()); }

  // An error names the file and the line.
  AnyRecord read(int game);
  // Of the file that holds a game, from the library's folder.
  std::string file_name(int game) const;

 private:
  struct Entry {
    std::size_t file;
    std::size_t offset = 0;
    std::int64_t line = 1;  // In a record file.
  };

  void open(std::size_t file);
  // Each returns false at the end of the file.
  bool read_line_at(std::size_t offset);
  bool find_line();
  bool find_sgf_game();

  std::filesystem::path folder_;
  std::vector<std::string> files_;
  std::vector<Entry> entries_;

  std::size_t scanned_file_ = 0;
  std::size_t scanned_offset_ = 0;
  std::int64_t scanned_line_ = 1;

  std::optional<std::size_t> open_file_;
  std::ifstream lines_;
  std::string line_;
  std::string sgf_;
};

}  // namespace elf::cli::viewer
