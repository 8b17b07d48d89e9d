#include "selfplay/match.h"

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "elf_core/text.h"
#include "models/model_evaluator.h"
#include "models/model_player.h"
#include "selfplay/live_match.h"
#include "selfplay/record_writer.h"
#include "selfplay/sgf_writer.h"

namespace elf::cli {
namespace {

struct MatchCommand {
  void declare(Arguments& arguments) {
    arguments.game(game);
    arguments.required("PLAYER", names[0],
                       "A model file, `uniform`, `rollout`, `random`, one of the game's scripts, "
                       "repeat:CHOICE or gtp:COMMAND");
    arguments.required("OPPONENT", names[1], "Likewise");
    arguments.option("--games", options.games, "How many to play; seats alternate");
    arguments.search(options.simulations, options.seed, search, run);
    arguments.option("--opponent-simulations", options.opponent_simulations,
                     "For each move of OPPONENT; -1 means the same");
    arguments.option("--opening-moves", options.opening_moves,
                     "Random moves at the start of a turn-based game, played from both seats");
    arguments.flag("--sample", sample, "In a game without turns, models draw their actions");
    arguments.option("--engine-seconds", options.engine_seconds,
                     "The most that a gtp: player may take over one command");
    arguments.option("--out", out, "A new JSON Lines file for the records");
    arguments.option("--sgf", sgf_folder, "A new folder for the games of Go");
  }

  void open_files(const GameType& type) {
    if (!sgf_folder.empty()) sgf.emplace(type, sgf_folder);
    if (!out.empty()) records.emplace(type, out);
  }

  MatchResult play_turns(const GameType& type, const Placement& placement) {
    const Agent player = make_agent(type, names[0], search, placement);
    const Agent opponent = make_agent(type, names[1], search, placement);
    open_files(type);
    options.sink = [this](const Episode& episode) {
      const std::vector seated = {names[episode.number % 2], names[1 - episode.number % 2]};
      if (sgf) sgf->add(episode, seated[0], seated[1]);
      if (records) records->add(episode, seated);
    };
    start = Clock::now();
    Match match(type, player, opponent, options, run);
    status = watch(match.run(), options.games);
    return match.result();
  }

  MatchResult play_live(const GameType& type, const Placement& placement) {
    require_range("simulations", options.simulations, 0, Search::kMaxSimulations);
    require_range("simulations", options.second_simulations(), 0, Search::kMaxSimulations);
    const PlayerFactory player =
        make_player(type, names[0], options.simulations, !sample, placement);
    const PlayerFactory opponent =
        make_player(type, names[1], options.second_simulations(), !sample, placement);
    open_files(type);
    LiveMatch::Sink sink;
    if (records)
      sink = [&writer = *records](const Transcript& transcript) { writer.add(transcript); };
    for (std::string& name : names) {
      if (lower_case(name) == "rollout") name += " (sees through fog)";
    }
    options.names = names;
    start = Clock::now();
    LiveMatch match(type, player, opponent, options, run.threads, sink);
    status = watch(match, options.games);
    return match.result();
  }

  void print(const MatchResult& result, bool as_json) const {
    const auto [low, high] = result.elo_interval();
    const Json json = {{"players", names},
                       {"games", result.games()},
                       {"wins", result.wins},
                       {"losses", result.losses},
                       {"draws", result.draws},
                       {"resignations", result.resignations},
                       {"faults", result.faults.size()},
                       {"score", result.score()},
                       {"elo", result.elo()},
                       {"elo_low", low},
                       {"elo_high", high},
                       {"mean_return", result.returns[0] / result.games()},
                       {"opponent_mean_return", result.returns[1] / result.games()},
                       {"mean_length", static_cast<double>(result.moves) / result.games()},
                       {"seconds", seconds_since(start)}};
    print_line(as_json
                   ? json_text(json)
                   : fmt::format("{} against {}: {} wins, {} losses, {} draws. Score {:.1f}%, Elo "
                                 "{:+.0f} (95% interval {:+.0f} to {:+.0f})",
                                 names[0], names[1], result.wins, result.losses, result.draws,
                                 100 * result.score(), result.elo(), low, high));
  }

  std::string game;
  std::array<std::string, 2> names;
  MatchOptions options;
  SearchOptions search;
  RunOptions run;
  bool sample = false;
  std::string out;
  std::string sgf_folder;

  std::optional<RecordWriter> records;
  std::optional<SgfWriter> sgf;
  Clock::time_point start;
  int status = 0;
};

}  // namespace

int match_command(Arguments& arguments) {
  MatchCommand command;
  command.declare(arguments);
  if (!arguments.parse()) return 0;

  const GameType type(command.game);
  const MatchResult result = type.searchable() ? command.play_turns(type, arguments.placement())
                                               : command.play_live(type, arguments.placement());
  if (command.records) command.records->finish();
  for (const std::string& fault : result.faults) fmt::print(stderr, "elf: {}\n", fault);
  if (!result.faults.empty()) {
    fmt::print(stderr, "elf: only {} of {} games count, since an engine failed\n", result.games(),
               command.options.games);
  }
  if (result.games() > 0) command.print(result, arguments.json());
  return std::max(command.status, result.faults.empty() ? 0 : 1);
}

}  // namespace elf::cli
