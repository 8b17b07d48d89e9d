#include <cstdio>

#include "cli/commands.h"
#include "cli/progress.h"
#include "cli/viewer/site.h"
#include "elf_core/error.h"
#include "models/model_evaluator.h"
#include "models/model_player.h"
#include "selfplay/live_match.h"
#include "selfplay/record_writer.h"
#include "selfplay/self_play.h"

namespace elf::cli {
namespace {

// Training keeps no games, so a run's are played by its newest model: against itself or, in a game
// without turns, against the first script. Returns the exit status.
int record_games_of(const std::string& model, const std::string& out, int games,
                    std::uint64_t seed) {
  const std::string game = ModelFile::read(model).game;
  require(!game.empty(), "{} names no game", model);
  const GameType type(game);
  RecordWriter records(type, out);
  fmt::print(stderr, "Playing {} game(s) of {} with {}\n", games, type.name(), model);
  if (type.searchable()) {
    const auto run = start_self_play(type, make_agent(type, model, {}),
                                     {.games = games, .seed = seed, .opening_moves = 2}, {},
                                     [&](const Episode& episode) { records.add(episode); });
    return watch(*run, games);
  }
  const bool alone = type.spec().players == 1;  // Then a match has both play each episode.
  const bool scripted = !alone && !type.spec().scripts.empty();
  const std::string other = scripted ? first_script(type) : model;
  const PlayerFactory player = make_player(type, model, 0, true);
  LiveMatch match(type, player, scripted ? make_player(type, other, 0, true) : player,
                  {.games = games, .seed = seed, .names = {model, other}}, 0,
                  [&](const Transcript& transcript) {
                    if (!alone || transcript.number % 2 == 0) records.add(transcript);
                  });
  const int status = watch(match, games);
  records.finish();
  return status;
}

// Throws the first game's fault unless it, or one of the next few, can be read.
void require_a_game(viewer::Library& library) {
  constexpr int kTries = 20;
  for (int game = std::min(library.size(), kTries) - 1; game > 0; --game) {
    try {
      library.read(game);
      return;
    } catch (const Error&) {
      continue;
    }
  }
  library.read(0);
}

}  // namespace

int view_command(Arguments& arguments) {
  std::string path;
  int games = 8;
  std::uint64_t seed = 0;
  arguments.required("RECORDS", path,
                     "A record file, an SGF file, or a folder of those or of a run");
  viewer::Site site(arguments);
  arguments.option("--games", games, "For a run without records: how many its model plays");
  arguments.option("--seed", seed, "The source of their chance");
  if (!arguments.parse()) return 0;
  require_range("--games", games, 1, 1'000'000);

  viewer::Library library(path);
  const std::filesystem::path model = std::filesystem::path(path) / "model.safetensors";
  if (library.size() == 0 && std::filesystem::exists(model)) {
    std::FILE* const scratch = std::tmpfile();  // It goes with the process, however that ends.
    require(scratch != nullptr, "cannot make a temporary file");
    const std::string out = fmt::format("/proc/self/fd/{}", fileno(scratch));
    if (const int status = record_games_of(model, out, games, seed); status != 0) return status;
    library = viewer::Library(out);
  }
  require(library.size() > 0, "{} holds no games", path);
  require_a_game(library);
  site.serve(library, path);
  return 0;
}

}  // namespace elf::cli
