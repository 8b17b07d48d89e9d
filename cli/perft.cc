#include "elf_core/perft.h"

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/progress.h"

namespace elf::cli {

int perft_command(Arguments& arguments) {
  std::string game;
  int depth = 0;
  arguments.game(game);
  arguments.required("DEPTH", depth, "The number of moves");
  if (!arguments.parse()) return 0;

  const GameType type(game);
  const Clock::time_point start = Clock::now();
  const std::uint64_t nodes = perft(type, depth);
  const Json result = {
      {"game", type.name()}, {"depth", depth}, {"nodes", nodes}, {"seconds", seconds_since(start)}};
  print_line(arguments.json() ? json_text(result) : std::to_string(nodes));
  return 0;
}

}  // namespace elf::cli
