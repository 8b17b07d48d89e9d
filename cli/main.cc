#include <algorithm>
#include <array>

#include "cli/commands.h"
#include "elf_core/error.h"
#include "elf_core/plugin.h"
#include "elf_core/text.h"

namespace elf::cli {
namespace {

struct Command {
  const char* name;
  const char* summary;
  int (*run)(Arguments&);
};

constexpr std::array kCommands = {
    Command{"train", "Train an agent with AlphaZero, PPO or IMPALA, or from records", nullptr},
    Command{"selfplay", "Play a model against itself and record the games", selfplay_command},
    Command{"analyze", "Search each position on stdin and print a JSON object", analyze_command},
    Command{"match", "Play two players against each other and estimate the Elo gap", match_command},
    Command{"play", "Play against an agent, or watch two, in a browser", play_command},
    Command{"view", "Step through recorded games in a browser", view_command},
    Command{"replay", "Play records back, check them and draw a game as text", replay_command},
    Command{"gtp", "Play Go over the Go Text Protocol, for a GUI or a server", gtp_command},
    Command{"bench", "Time a game alone, behind the collectors and with a model", bench_command},
    Command{"inspect", "Show how a model file compiles, and what it costs", inspect_command},
    Command{"perft", "Count the move sequences of a given length", perft_command},
    Command{"games", "List the games and their options", games_command},
    Command{"new-game", "Write a small game to start your own from", new_game_command},
    Command{"check", "Test that a game keeps the rules of the interface", check_command},
};

void print_usage(std::FILE* stream) {
  fmt::print(stream, "Usage: elf COMMAND [--help] ...\n\n");
  for (const Command& command : kCommands) {
    fmt::print(stream, "  {:10}{}\n", command.name, command.summary);
  }
}

int run(std::span<char*> words) {
  if (words.empty()) {
    print_usage(stderr);
    return 2;
  }
  const std::string_view name = words[0];
  if (name == "--help" || name == "-h" || name == "help") {
    print_usage(stdout);
    return 0;
  }
  if (name == "--version") {
    fmt::print("elf {}\n", ELF_VERSION);
    return 0;
  }
  if (name == "--cmake-dir") {
    fmt::print("{}\n", (library_folder() / "cmake").string());
    return 0;
  }
  const auto* command = std::ranges::find(kCommands, name, &Command::name);
  require(command != kCommands.end(), "unknown command '{}'; see `elf --help`", name);
  if (command->run == nullptr) train_command(words);  // Python reads its arguments.
  Arguments arguments(command->name, command->summary, words.subspan(1));
  return command->run(arguments);
}

}  // namespace
}  // namespace elf::cli

int main(int argc, char** argv) {
  try {
    return elf::cli::run(std::span(argv, argc).subspan(1));
  } catch (const std::bad_alloc&) {
    std::fputs("elf: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "elf: %s\n", elf::printable(error.what()).c_str());
  }
  return 1;
}
