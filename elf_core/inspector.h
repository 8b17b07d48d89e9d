#pragma once

#include "elf_core/conformance.h"

namespace elf {

// Calls a game for the conformance suite. It keeps the trail, and checks what each call gives.
class Inspector {
 public:
  Inspector(const GameSpec& spec, Trail& trail);

  // Notes that a call of the game comes next.
  void enter(const char* call) const;

  // The row holds it until the next observation.
  Row observation(const Game& game, int player) const;
  std::string bytes_of(Row observation) const;
  std::vector<std::uint8_t> mask(const Game& game, int player) const;
  void check_targets(const Game& game) const;
  void check_pictures(const Game& game) const;
  // All that the players can tell about a state, as bytes.
  std::string appearance(const Game& game) const;

  // A random legal action for each acting player. Also checks what the scripts would do.
  void draw(const Game& game, Rng& rng, JointAction& joint) const;
  std::vector<float> step(Game& game, const JointAction& joint) const;

 private:
  Row written_row(const char* call, const Table& rows, const std::function<void(Row)>& write) const;

  const GameSpec& spec_;
  ActionSpace space_;
  Trail& trail_;
  // Scratch rows for `written_row`.
  Table observations_;
  Table masks_;
  Table targets_;
};

}  // namespace elf
