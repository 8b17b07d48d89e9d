#pragma once

#include <filesystem>
#include <span>
#include <string_view>

namespace elf {

// A file that is only ever added to, and never at the cost of what it held.
class OutputFile {
 public:
  // Throws if `path` already holds something, or is being written by someone else.
  explicit OutputFile(std::filesystem::path path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void write(std::string_view bytes);
  void sync();

 private:
  [[noreturn]] void fail_with_errno() const;

  std::filesystem::path path_;
  int descriptor_;
};

// Puts `bytes` at `path` atomically and durably: a reader, or a crash, finds the old or the new.
void replace_file(const std::filesystem::path& path, std::string_view bytes);
void replace_file(const std::filesystem::path& path, std::span<const std::string_view> pieces);

}  // namespace elf
