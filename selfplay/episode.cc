#include "selfplay/episode.h"

namespace elf {

std::vector<int> play_random_opening(TurnGame& game, std::uint64_t seed, int length, Rng& rng) {
  game.reset(seed);
  std::vector<int> moves;
  std::vector<Candidate> candidates;
  while (std::ssize(moves) < length) {
    game.survey(candidates);
    if (std::ranges::any_of(candidates, [](const Candidate& c) { return c.ending.has_value(); })) {
      break;
    }
    moves.push_back(candidates[rng.below(candidates.size())].move);
    game.play(moves.back());
  }
  return moves;
}

}  // namespace elf
