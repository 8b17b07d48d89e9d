#pragma once

#include <functional>
#include <string>
#include <vector>

#include "elf_core/registry.h"

namespace elf {

// An episode of any game, as its seed and what was decided.
struct Transcript {
  std::string game;
  std::int64_t number = 0;
  std::uint64_t seed = 0;
  std::vector<std::string> moves{};  // One for each step.
  std::vector<double> returns{};
};

// A step of a game without turns, such as "3/" or "1,0.5/2,-1": each player's choices and numbers,
// and nothing for one who does not act.
std::string step_text(const Game& game, std::span<const Action> actions);

// Plays it again, and shows `watch` the game at the start and after each step. Throws at a move
// that cannot be made, and if the returns come out otherwise.
void replay(const Transcript& transcript, const std::function<void(const Game&, int step)>& watch);

}  // namespace elf
