#include <unistd.h>

#include <filesystem>
#include <system_error>

#include "cli/commands.h"
#include "elf_core/error.h"

namespace elf::cli {

void train_command(std::span<char*> words) {
  // The interpreter that has the package is installed beside this program.
  const auto beside = std::filesystem::read_symlink("/proc/self/exe").replace_filename("python3");
  const std::string python = std::filesystem::exists(beside) ? beside.string() : "python3";
  // -P keeps the current folder off the import path.
  std::vector<const char*> command = {python.c_str(), "-P", "-m", "elf"};
  command.insert(command.end(), words.begin(), words.end());
  command.push_back(nullptr);
  execvp(command[0], const_cast<char**>(command.data()));
  fail("cannot run {}: {}", python, std::generic_category().message(errno));
}

}  // namespace elf::cli
