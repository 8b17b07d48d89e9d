#include "cli/commands.h"
#include "cli/viewer/site.h"
#include "cli/viewer/terminal.h"
#include "elf_core/error.h"

namespace elf::cli {

int play_command(Arguments& arguments) {
  std::string game;
  std::string player;
  std::string stand_in;
  int seat = 0;
  bool watch = false;
  bool text = false;
  std::uint64_t seed = 0;
  viewer::MindOptions options;
  arguments.game(game);
  arguments.required("PLAYER", player, "Your opponent: any player of `elf match`");
  arguments.option("--seat", seat,
                   "Yours, from 1. With 0 you have the first, or watch a game for one");
  arguments.flag("--watch", watch, "Begin by watching PLAYER in your seat too");
  arguments.option("--against", stand_in, "Begin by watching this player in your seat");
  arguments.flag("--text", text, "Play in the terminal");
  viewer::Site site(arguments);
  arguments.option("--simulations", options.simulations, "For each move");
  arguments.flag("--sample", options.sample, "In a game without turns, models draw their actions");
  arguments.searching(seed, options.search, options.run);
  if (!arguments.parse()) return 0;

  options.placement = arguments.placement();
  const GameType type(game);
  require_range("--seat", seat, 0, type.spec().players);
  watch = watch || !stand_in.empty() || (seat == 0 && type.spec().players == 1);
  require(!text || !arguments.json(), "--text has no JSON");
  viewer::Session::Minds minds;
  minds.fill(viewer::Mind::create(type, player, options));
  if (!stand_in.empty()) minds[1] = viewer::Mind::create(type, stand_in, options);
  const std::array names = {player, stand_in.empty() ? player : stand_in};
  viewer::Session session(
      std::make_unique<viewer::Sitting>(type, seed, names, std::max(seat - 1, 0), watch), minds);
  if (text) {
    viewer::play_in_terminal(session);
  } else {
    site.serve(session);
  }
  return 0;
}

}  // namespace elf::cli
