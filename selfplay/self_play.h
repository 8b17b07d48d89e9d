#pragma once

#include <memory>

#include "selfplay/episode.h"
#include "selfplay/resignation.h"
#include "selfplay/search_run.h"

namespace elf {

struct SelfPlayOptions {
  std::int64_t games = SearchRun::kEndless;
  std::uint64_t seed = 0;  // A game's chance comes from this and its number alone.
  int simulations = 64;
  int opening_moves = 8;  // Each game opens with up to this many random moves.
  int sampled_moves = 8;  // PUCT: after the opening, this many are drawn from the visits.

  // Playout-cap randomisation: this share of moves gets a short search that teaches no policy, so
  // that more games, and so more outcomes, fit in the same time.
  float fast_share = 0;
  int fast_simulations = 8;

  // With this, a hopeless game is given up. The network then finishes it without search, at one
  // evaluation a move, so that it still has an end to learn from.
  std::shared_ptr<Resignation> resignation{};
};

std::unique_ptr<SearchRun> start_self_play(const GameType& type, const Agent& agent,
                                           const SelfPlayOptions& options, const RunOptions& run,
                                           const EpisodeSink& sink);

}  // namespace elf
