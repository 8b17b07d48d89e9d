#pragma once

#include <vector>

#include "selfplay/player.h"

namespace elf {

// UCT over a player's own choices, in a game that has no turns. It searches copies of the true
// state, and so sees all that is hidden, such as what lies in fog. It expects the game's first
// script to play the others, and to play everyone beyond the tree.
class Lookahead final : public Player {
 public:
  // Throws unless the game can be copied, and an action is one choice.
  Lookahead(const GameType& type, int simulations);

  void decide(const Game& game, int player, Rng& rng, Decision decision) override;
  Thought thought() const override;

 private:
  struct Branch {
    int choice = 0;
    int visits = 0;
    double total = 0;
    std::vector<Branch> branches{};
  };

  void simulate(Game& game, int player, Branch& root, Rng& rng);
  Branch& choose(const Game& game, int player, Branch& parent, Rng& rng);

  int players_;
  int simulations_;
  Script script_;
  JointAction joint_;
  std::vector<std::uint8_t> legal_;
  Branch root_;
};

}  // namespace elf
