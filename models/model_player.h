#pragma once

#include <string>

#include "models/placement.h"
#include "selfplay/player.h"

namespace elf {

// `name` is "random", a script of the game, "repeat:CHOICE", "rollout" or the path of a model file.
// A `greedy` model takes its likeliest actions, and any other draws them.
PlayerFactory make_player(const GameType& type, const std::string& name, int simulations,
                          bool greedy, const Placement& placement = {});

}  // namespace elf
