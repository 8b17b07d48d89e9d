#pragma once

#include <cstdint>
#include <vector>

#include "selfplay/search.h"

namespace elf {

// One finished game of self-play.
struct Episode {
  struct Decision {
    SearchResult search;
    int player = 0;
    bool full = true;  // Otherwise the search was a fast one, whose policy is no target.
  };

  std::int64_t number = 0;
  std::uint64_t seed = 0;  // What the game was reset with.
  std::vector<int> moves;
  std::vector<Decision> decisions;  // For the last moves. Those before are a random opening.
  float outcome = 0;                // For player 0.

  std::size_t opening_length() const { return moves.size() - decisions.size(); }
};

// Resets `game` and plays `length` random moves, but stops short of one that would end it.
std::vector<int> play_random_opening(TurnGame& game, std::uint64_t seed, int length, Rng& rng);

}  // namespace elf
