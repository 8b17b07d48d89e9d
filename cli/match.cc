#include "selfplay/match.h"

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "models/model_evaluator.h"
#include "selfplay/sgf_writer.h"

namespace elf::cli {

int match_command(Arguments& arguments) {
  std::string game;
  std::string first;
  std::string second;
  std::string sgf_folder;
  MatchOptions options;
  SearchOptions search;
  RunOptions run_options;
  arguments.game(game);
  arguments.required(
      "PLAYER", first,
      "A model file, `uniform`, `rollout`, `random`, one of the game's scripts or gtp:COMMAND");
  arguments.required("OPPONENT", second, "Likewise");
  arguments.option("--games", options.games, "How many to play; seats alternate");
  arguments.search(options.simulations, options.seed, search, run_options);
  arguments.option("--opening-moves", options.opening_moves,
                   "Random moves at the start; each opening is played from both seats");
  arguments.option("--opponent-simulations", options.opponent_simulations,
                   "For each move of OPPONENT; -1 means the same");
  arguments.option("--engine-seconds", options.engine_seconds,
                   "The most that a gtp: player may take over one command");
  arguments.option("--sgf", sgf_folder, "A new folder for the games of Go");
  if (!arguments.parse()) return 0;

  const GameType type(game);
  const Agent player = make_agent(type, first, search);
  const Agent opponent = make_agent(type, second, search);
  if (!sgf_folder.empty()) {
    options.sink = [&, writer = SgfWriter(type, sgf_folder)](const Episode& episode) {
      const bool swapped = episode.number % 2 == 1;
      writer.add(episode, swapped ? second : first, swapped ? first : second);
    };
  }
  const Clock::time_point start = Clock::now();
  Match match(type, player, opponent, options, run_options);
  int status = watch(match.run(), options.games);
  const MatchResult result = match.result();
  for (const std::string& fault : result.faults) fmt::print(stderr, "elf: {}\n", fault);
  if (!result.faults.empty()) {
    fmt::print(stderr, "elf: only {} of {} games count, since an engine failed\n", result.games(),
               options.games);
    status = std::max(status, 1);
  }
  if (result.games() == 0) return status;

  const auto [low, high] = result.elo_interval();
  const Json json = {{"games", result.games()},
                     {"wins", result.wins},
                     {"losses", result.losses},
                     {"draws", result.draws},
                     {"resignations", result.resignations},
                     {"faults", result.faults.size()},
                     {"score", result.score()},
                     {"elo", result.elo()},
                     {"elo_low", low},
                     {"elo_high", high},
                     {"mean_length", static_cast<double>(result.moves) / result.games()},
                     {"seconds", seconds_since(start)}};
  print_line(arguments.json()
                 ? json.dump()
                 : fmt::format("{} against {}: {} wins, {} losses, {} draws. Score {:.1f}%, Elo "
                               "{:+.0f} (95% interval {:+.0f} to {:+.0f})",
                               first, second, result.wins, result.losses, result.draws,
                               100 * result.score(), result.elo(), low, high));
  return status;
}

}  // namespace elf::cli
