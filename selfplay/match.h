#pragma once

#include <array>
#include <memory>
#include <mutex>

#include "selfplay/episode.h"
#include "selfplay/search_run.h"

namespace elf {

struct MatchOptions {
  int games = 100;
  int simulations = 400;
  int opening_moves = 4;  // Random. Each opening is played twice, once from each seat.
  std::uint64_t seed = 0;
  int opponent_simulations = -1;       // If not negative, the second agent has these instead.
  float engine_seconds = 60;           // The most that an outside engine may take over a command.
  EpisodeSink sink{};                  // The first agent is player 0 in the even games.
  std::array<std::string, 2> names{};  // Of the agents, for the records of a game without turns.

  int second_simulations() const {
    return opponent_simulations < 0 ? simulations : opponent_simulations;
  }
};

// For the first agent.
struct MatchResult {
  int wins = 0;
  int losses = 0;
  int draws = 0;
  std::int64_t moves = 0;           // Or ticks.
  std::array<double, 2> returns{};  // Summed, by agent.
  int resignations = 0;             // By either side.
  // What an outside engine did wrong. Each voids its game, which counts for nobody.
  std::vector<std::string> faults{};

  void add(double lead, std::int64_t length, const std::array<double, 2>& game_returns);
  int games() const { return wins + losses + draws; }
  double score() const { return (wins + 0.5 * draws) / games(); }
  // A clean sweep counts as if half a point had gone the other way, which keeps this finite.
  double elo() const;
  // Wilson's 95% interval on the score, in Elo. After a clean sweep, one end is infinite.
  std::array<double, 2> elo_interval() const;
};

// A match in the background.
class Match {
 public:
  Match(const GameType& type, const Agent& first, const Agent& second, const MatchOptions& options,
        const RunOptions& run);

  SearchRun& run() { return *run_; }
  // Of the games that have ended.
  MatchResult result() const;

 private:
  struct Side;
  class GameJob;

  mutable std::mutex mutex_;
  MatchResult result_;
  std::atomic<bool> abandoned_ = false;  // Since an engine fails more games than it finishes.
  std::unique_ptr<SearchRun> run_;
};

}  // namespace elf
