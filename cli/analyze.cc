#include <cmath>
#include <iostream>

#include "cli/commands.h"
#include "cli/output.h"
#include "elf_core/notation.h"
#include "elf_core/text.h"
#include "games/go/go.h"
#include "games/go/sgf.h"
#include "models/model_evaluator.h"
#include "selfplay/analysis.h"
#include "selfplay/lines.h"

namespace elf::cli {
namespace {

constexpr std::size_t kMostPositionsAtOnce = 4096;
constexpr std::size_t kMaxPositionKibibytes = 64;

struct Positions {
  std::vector<std::string> texts;
  std::vector<std::unique_ptr<TurnGame>> games;
  std::string error;  // About the line after these.
};

class PositionReader {
 public:
  PositionReader(const GameType& type, std::uint64_t seed)
      : type_(type), notation_(type), seed_(seed) {}

  // Waits for one line and takes those that have arrived with it, so that a file fills batches and
  // a person, or a program on a pipe, gets each answer at once.
  Positions read() {
    Positions positions;
    try {
      do {
        add_line(positions);
      } while (more_ && positions.games.size() < kMostPositionsAtOnce &&
               std::cin.rdbuf()->in_avail() > 0);
    } catch (const Error& error) {
      positions.error = fmt::format("line {}: {}", line_number_, error.what());
    }
    return positions;
  }

  bool more() const { return more_; }

 private:
  void add_line(Positions& positions) {
    ++line_number_;
    std::string text;
    more_ = read_line(*std::cin.rdbuf(), text, kMaxPositionKibibytes);
    // No moves make the starting position, but later blank lines are only spacing.
    if (text.empty() && (line_number_ > 1 || !more_)) return;
    auto game = type_.create_turn_game(seed_);
    if (go::has_sgf_suffix(text)) {
      load_record(text, *game);
    } else if (lower_case(text) != "start") {
      notation_.play(text, *game);
    }
    positions.texts.push_back(std::move(text));
    positions.games.push_back(std::move(game));
  }

  // Its last position, in which play goes on even if both have passed.
  void load_record(const std::filesystem::path& path, TurnGame& game) const {
    go::require_go(type_, "SGF");
    go::Position position = go::read_first_game(path).last_position();
    require(position.size() == go::as_go(game).position().size(), "{} is a game of go:size={}",
            path.string(), position.size());
    position.resume(position.mover());
    go::as_go(game).set_position(position);
  }

  const GameType& type_;
  Notation notation_;
  std::uint64_t seed_;
  std::int64_t line_number_ = 0;
  bool more_ = true;
};

double rounded(float value) { return std::round(value * 1e7) / 1e7; }

Json describe(const std::string& position, const SearchResult& result, const Notation& notation) {
  std::vector<double> policy(result.policy.size());
  std::ranges::transform(result.policy, policy.begin(), rounded);
  return {{"position", position},
          {"legal", notation.names(result.moves)},
          {"move", result.moves.empty() ? Json() : Json(notation.name(result.move))},
          {"policy", policy},
          {"value", rounded(result.value)},
          {"proven", result.proven}};
}

}  // namespace

int analyze_command(Arguments& arguments) {
  std::string game;
  std::string model;
  int simulations = 600;
  std::uint64_t seed = 0;
  SearchOptions search;
  RunOptions run;
  arguments.game(game);
  arguments.model(model);
  arguments.search(simulations, seed, search, run);
  if (!arguments.parse()) return 0;

  const GameType type(game);
  const Notation notation(type);
  const Agent agent = make_agent(type, model, search, arguments.placement());
  std::ios::sync_with_stdio(false);  // Lets std::cin tell how much input is waiting.
  PositionReader reader(type, seed);
  while (reader.more()) {
    const Positions positions = reader.read();
    const auto results = analyze(type, agent, positions.games, simulations, seed, run);
    for (std::size_t index = 0; index < results.size(); ++index) {
      print_line(json_text(describe(positions.texts[index], results[index], notation)));
    }
    require(positions.error.empty(), "{}", positions.error);
  }
  return 0;
}

}  // namespace elf::cli
