#pragma once

#include <cstdint>

#include "elf_core/registry.h"

namespace elf {

// Plays random episodes and checks the contracts of Game and TurnGame: observations are whole and
// in bounds, masks leave a choice, seeds repeat, copies are independent, symmetries hold and
// episodes end. Throws at the first breach, naming the seed and the step that reproduce it.
void check_conformance(const GameType& type, int episodes, std::uint64_t seed = 0);

}  // namespace elf
