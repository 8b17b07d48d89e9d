#include <cstring>
#include <fstream>

#include "cli/commands.h"
#include "cli/output.h"
#include "elf_core/file.h"
#include "elf_core/plugin.h"
#include "elf_core/text.h"

namespace elf::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kTemplateName = "tictactoe";

std::string replaced(std::string text, std::string_view old, std::string_view with) {
  for (auto at = text.find(old); at != std::string::npos; at = text.find(old, at + with.size())) {
    text.replace(at, old.size(), with);
  }
  return text;
}

std::string template_file(const std::string& name) {
  const fs::path path = library_folder() / "template" / name;
  std::ifstream file(path);
  require(file.is_open(), "{} is missing; install elf-rl again", path.string());
  return {std::istreambuf_iterator<char>(file), {}};
}

// As one word of a shell's command.
std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::strchr("_-./", c) != nullptr;
  };
  return std::ranges::all_of(word, is_plain) ? word
                                             : fmt::format("'{}'", replaced(word, "'", R"('\'')"));
}

}  // namespace

int new_game_command(Arguments& arguments) {
  std::string given;
  arguments.required("DIR", given, "A new or empty folder, which also names the game");
  if (!arguments.parse()) return 0;

  const fs::path folder = (fs::path(given) / "").lexically_normal().parent_path();
  const fs::path absolute = fs::weakly_canonical(fs::absolute(given) / "").lexically_normal();
  std::string name = lower_case((absolute / "").parent_path().filename().string());
  std::ranges::replace_if(name, [](char c) { return c == '-' || c == ' ' || c == '.'; }, '_');
  check_new_name(name);
  require(!fs::exists(absolute) || (fs::is_directory(absolute) && fs::is_empty(absolute)),
          "{} already holds something; choose a new folder", given);

  const std::string bin = fs::read_symlink("/proc/self/exe").parent_path().string();
  const std::string source = template_file(std::string(kTemplateName) + ".cc");
  const std::string lists = replaced(template_file("CMakeLists.txt"), kTemplateName, name);
  fs::create_directories(absolute);
  replace_file(absolute / (name + ".cc"), replaced(source, kTemplateName, name));
  replace_file(absolute / "CMakeLists.txt", replaced(lists, "@ELF_BIN@", bin));
  replace_file(absolute / ".gitignore", "/build/\n/runs/\n");

  const fs::path here = folder.empty() ? "." : folder;
  const std::string plugin = (here / "build" / (name + ".so")).string();
  print_line(arguments.json()
                 ? json_text({{"game", name}, {"plugin", plugin}})
                 : fmt::format("Wrote the game {0}. To build, check and train it:\n\n"
                               "  cmake -S {1} -B {2}\n  cmake --build {2}\n"
                               "  elf check {0} --plugin {3}\n"
                               "  elf train {0} --plugin {3} --minutes 1",
                               name, shell_word(here.string()),
                               shell_word((here / "build").string()), shell_word(plugin)));
  return 0;
}

}  // namespace elf::cli
