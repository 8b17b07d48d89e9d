#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "selfplay/search.h"

namespace elf {

// One finished game. That of a match has no decisions.
struct Episode {
  struct Decision {
    SearchResult search;
    int player = 0;
    bool full = true;  // Otherwise the search was a fast one, whose policy is no target.
  };

  std::int64_t number = 0;
  std::uint64_t seed = 0;  // What the game was reset with.
  std::vector<int> moves{};
  std::vector<Decision> decisions{};  // For the last moves. Those before are a random opening.
  float outcome = 0;                  // For player 0.
  bool resigned = false;              // In self-play, the bare network then made the last moves.

  std::size_t opening_length() const { return moves.size() - decisions.size(); }
};

// Called from the workers, perhaps at once, in the order in which games end.
using EpisodeSink = std::function<void(Episode)>;

// Resets `game` and plays `length` random moves, but stops short of one that would end it.
std::vector<int> play_random_opening(TurnGame& game, std::uint64_t seed, int length, Rng& rng);

}  // namespace elf
