#pragma once

#include "selfplay/match.h"
#include "selfplay/player.h"
#include "selfplay/transcript.h"

namespace elf {

// A match in the background, of a game without turns: a simultaneous or a real-time one. The first
// player takes each seat in turn, unless the game draws the seats, and the second has the rest. In
// a game for one, both play each episode, and the higher return wins.
class LiveMatch {
 public:
  using Sink = std::function<void(const Transcript&)>;

  LiveMatch(const GameType& type, const PlayerFactory& first, const PlayerFactory& second,
            const MatchOptions& options, int threads, Sink sink = {});

  bool wait(Seconds timeout = Context::kForever) { return context_->wait(timeout); }
  void stop() { context_->stop(); }
  SearchCounts counts() const { return {.jobs = result().games()}; }
  MatchResult result() const;

 private:
  class Referee;

  std::atomic<std::int64_t> next_game_ = 0;
  Sink sink_;
  mutable std::mutex mutex_;
  MatchResult result_;
  std::unique_ptr<Context> context_;  // Last: its threads use all the rest.
};

}  // namespace elf
