#include <optional>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "models/model_evaluator.h"
#include "selfplay/record_writer.h"
#include "selfplay/self_play.h"
#include "selfplay/sgf_writer.h"

namespace elf::cli {

int selfplay_command(Arguments& arguments) {
  std::string game;
  std::string model;
  std::string out;
  std::string sgf_folder;
  SelfPlayOptions options{.games = 100};
  SearchOptions search;
  RunOptions run_options;
  arguments.game(game);
  arguments.model(model);
  arguments.option("--games", options.games, "How many to play");
  arguments.option("--out", out, "A new JSON Lines file for the records");
  arguments.option("--sgf", sgf_folder, "A new folder for the games of Go");
  arguments.search(options.simulations, options.seed, search, run_options);
  arguments.option("--opening-moves", options.opening_moves, "The most random moves at the start");
  arguments.option("--fast-share", options.fast_share, "The share of moves with a short search");
  arguments.option("--fast-simulations", options.fast_simulations, "For a short search");
  if (!arguments.parse()) return 0;

  const GameType type(game);
  const Agent agent = make_agent(type, model, search, arguments.placement());
  std::optional<SgfWriter> sgf;
  if (!sgf_folder.empty()) sgf.emplace(type, sgf_folder);
  std::optional<RecordWriter> records;
  if (!out.empty()) records.emplace(type, out);

  std::atomic<std::int64_t> moves = 0;
  const Clock::time_point start = Clock::now();
  const auto run = start_self_play(type, agent, options, run_options, [&](const Episode& episode) {
    moves += std::ssize(episode.moves);
    if (records) records->add(episode);
    if (sgf) sgf->add(episode, model, model);
  });
  const int status = watch(*run, options.games);
  if (records) records->finish();

  const double seconds = seconds_since(start);
  const SearchCounts counts = run->counts();
  const Json result = {{"games", counts.jobs},
                       {"moves", moves.load()},
                       {"simulations", counts.simulations},
                       {"evaluations", counts.evaluations},
                       {"cache_hits", counts.cache_hits},
                       {"seconds", seconds}};
  print_line(arguments.json()
                 ? json_text(result)
                 : fmt::format("{} games and {} moves in {:.2f} s: {:.0f} simulations/s, {:.0f} "
                               "evaluations/s",
                               counts.jobs, moves.load(), seconds,
                               static_cast<double>(counts.simulations) / seconds,
                               static_cast<double>(counts.evaluations) / seconds));
  return status;
}

}  // namespace elf::cli
