#pragma once

#include <memory>
#include <string>

#include "models/model.h"

// What the names of players have in common, in games with turns and without.
namespace elf {

// Whether it is one of the game's scripts, or "random".
bool is_script(const GameType& type, const std::string& word);

// Throws unless `path` is a model that fits the game. `other_players` are for that message.
std::shared_ptr<const Model> load_player(const GameType& type, const std::string& path,
                                         std::string_view other_players,
                                         const Placement& placement);

}  // namespace elf
