#pragma once

#include <array>
#include <memory>
#include <mutex>

#include "selfplay/search_run.h"

namespace elf {

struct MatchOptions {
  int games = 100;
  int simulations = 400;
  int opening_moves = 4;  // Random. Each opening is played twice, once from each seat.
  std::uint64_t seed = 0;
};

// For the first agent.
struct MatchResult {
  int wins = 0;
  int losses = 0;
  int draws = 0;
  std::int64_t moves = 0;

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
  class GameJob;

  mutable std::mutex mutex_;
  MatchResult result_;
  std::unique_ptr<SearchRun> run_;
};

}  // namespace elf
