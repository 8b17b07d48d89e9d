#pragma once

#include <string>

#include "elf_core/registry.h"

namespace elf {

// Picks actions without a model: "random", or one of the game's own scripts.
class Script {
 public:
  // Throws if the game has no script of that name.
  Script(const GameType& type, std::string_view name);

  void decide(const Game& game, int player, Rng& rng, Decision decision);

 private:
  static constexpr int kRandom = -1;

  ActionSpace space_;
  int index_ = kRandom;
  std::vector<std::uint8_t> legal_;
};

// The same game, with its players' seats rotated by an amount that each episode's seed decides.
GameType with_shuffled_seats(const GameType& type);

// A script that plays the player's side for the first moments of an episode: up to a number drawn
// from 0 to `length`, of ticks or else of steps. That shrinks by `decay` with each episode of a
// game object, which thus remembers its past.
struct Curriculum {
  std::string script = "random";
  double length = 0;
  double decay = 1;
};

// The game for one player, in a seat that each episode's seed decides. A script plays the others,
// and a step runs to the player's next decision.
GameType against_script(const GameType& type, const std::string& script,
                        const Curriculum& curriculum = {});

}  // namespace elf
