#include "cli/commands.h"
#include "cli/output.h"
#include "elf_core/text.h"

namespace elf::cli {

int games_command(Arguments& arguments) {
  if (!arguments.parse()) return 0;
  Json games = Json::array();
  for (const GameEntry& entry : registered_games()) {
    const GameType type(entry.name);
    std::string text = fmt::format("{}: {}", entry.name, entry.summary);
    Json options = Json::array();
    for (const OptionInfo& option : type.options()) {
      text += fmt::format("\n  {:23} {}", option.name + '=' + option.default_value, option.help);
      options.push_back(
          {{"name", option.name}, {"default", option.default_value}, {"help", option.help}});
    }
    const std::vector<std::string>& scripts = type.spec().scripts;
    if (!scripts.empty()) text += "\n  scripts: " + comma_list(scripts);
    games.push_back({{"name", entry.name},
                     {"summary", entry.summary},
                     {"players", type.spec().players},
                     {"options", options},
                     {"scripts", scripts}});
    if (!arguments.json()) print_line(text);
  }
  if (arguments.json()) print_line(json_text({{"games", games}}));
  return 0;
}

}  // namespace elf::cli
